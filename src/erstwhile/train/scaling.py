"""A scaling curve: bits per byte as a function of a model's size and of the tokens that it reads."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field, ValidationError

from erstwhile.errors import UserError, require_path

FILE = "scaling.json"
EXPONENTS = np.geomspace(0.05, 1.5, 40)
RESAMPLES = 200
FAR = 10
"""Past this many times the largest run, a curve is little more than a guess."""


class Point(BaseModel):
    depth: int
    length: float
    parameters: int = Field(gt=0)
    """Of the body, between the embedding and the output layer."""
    tokens: int = Field(gt=0)
    bpb: float


class Law(BaseModel):
    """bpb = least + a / (parameters / 1e6) ** alpha + b / (tokens / 1e6) ** beta"""

    least: float
    a: float
    alpha: float
    b: float
    beta: float

    def at(self, parameters: ArrayLike, tokens: ArrayLike) -> NDArray[np.float64]:
        size, read = np.divide(parameters, 1e6), np.divide(tokens, 1e6)
        return np.asarray(self.least + self.a / size**self.alpha + self.b / read**self.beta)

    def describe(self) -> str:
        return (
            f"bpb = {self.least:.3f} + {self.a:.3g} / N^{self.alpha:.2f} + {self.b:.3g} / D^{self.beta:.2f}, "
            "for N million parameters in the body and D million tokens"
        )


class Curve(BaseModel):
    format: Literal[1] = 1
    law: Law
    misfit: float
    """The deviation of the runs from the curve."""
    check: float
    """The largest run's score, less what a curve fitted without it foretells."""
    points: list[Point] = Field(min_length=1)
    resampled: list[Law] = Field(min_length=1)

    def estimate(self, parameters: int, tokens: float) -> dict[str, float]:
        """With a 95% interval, which holds only as far as the law's form does."""
        value = float(self.law.at(parameters, tokens))
        low, high = np.quantile([law.at(parameters, tokens) for law in self.resampled], [0.025, 0.975])
        below, above = np.hypot([max(0, value - low), max(0, high - value)], 2 * self.misfit)
        return {"value": value, "low": float(value - below), "high": float(value + above)}


def _fit(points: Sequence[Point], scores: NDArray[np.float64]) -> list[Law]:
    """A law for each row of scores. Given the exponents it is linear, and no term may be negative."""
    size, read = np.array([(p.parameters / 1e6, p.tokens / 1e6) for p in points]).T
    exponents = np.array([*product(EXPONENTS, repeat=2)])
    terms = np.stack(
        [size ** np.zeros((len(exponents), 1)), size ** -exponents[:, :1], read ** -exponents[:, 1:]], 2
    )
    errors, best, rows = np.full(len(scores), np.inf), np.zeros((len(scores), 5)), np.arange(len(scores))
    for used in np.array([[1, 1, 1], [0, 1, 1], [1, 0, 1], [1, 1, 0], [1, 0, 0]]):
        weights = np.linalg.pinv(terms * used) @ scores.T * used[:, None]
        error = np.where((weights >= 0).all(1), ((terms @ weights - scores.T) ** 2).sum(1), np.inf)
        chosen, better = error.argmin(0), error.min(0) < errors
        best[better] = np.hstack([weights[chosen, :, rows], exponents[chosen]])[better]
        errors = np.minimum(errors, error.min(0))
    return [Law(least=least, a=a, b=b, alpha=alpha, beta=beta) for least, a, b, alpha, beta in best.tolist()]


def fit_curve(points: Sequence[Point]) -> Curve:
    *others, largest = points = sorted(points, key=lambda point: point.parameters * point.tokens)
    scores = np.array([point.bpb for point in points])
    [law], [blind] = _fit(points, scores[None]), _fit(others, scores[None, :-1])
    fitted = law.at([p.parameters for p in points], [p.tokens for p in points])
    freedom = len(points) - len(Law.model_fields)
    misfit = float(np.sqrt(((scores - fitted) ** 2).sum() / freedom))
    noise = misfit * np.random.default_rng(0).standard_t(freedom, (RESAMPLES, len(points)))
    check = largest.bpb - float(blind.at(largest.parameters, largest.tokens))
    return Curve(law=law, misfit=misfit, check=check, points=points, resampled=_fit(points, fitted + noise))


def read_curve(path: Path) -> Curve:
    cure = "Give the folder that `research sweep --out` named."
    file = require_path(path / FILE if path.is_dir() else path, cure)
    try:
        return Curve.model_validate_json(file.read_bytes())
    except ValidationError:
        raise UserError(f"{file} is not a scaling curve that this Erstwhile can read. {cure}") from None


def advise(curve: Curve, depth: int, choices: Mapping[int, tuple[int, float]]) -> dict[str, Any]:
    """`choices` are the parameters and the tokens that the same compute buys at each depth."""
    best = min(choices, key=lambda each: float(curve.law.at(*choices[each])))
    largest = max(p.parameters for p in curve.points), max(p.tokens for p in curve.points)
    return {
        "bpb": curve.estimate(*choices[depth]),
        "best_depth": best,
        "best_tokens": round(choices[best][1]),
        "best_bpb": curve.estimate(*choices[best]),
        "beyond": float(np.max(np.divide([choices[depth], choices[best]], largest))),
    }


def describe_advice(advice: Mapping[str, Any], depth: int) -> list[str]:
    own, best = ("{value:.3f} ({low:.3f} to {high:.3f})".format(**advice[key]) for key in ("bpb", "best_bpb"))
    lines = [f"Curve     {own} bits per byte on the sweep's held-out text"]
    if advice["best_depth"] == depth:
        lines.append("          No other depth does better with the same compute.")
    else:
        lines.append(
            f"          The same compute gives {best} with train.model.depth = {advice['best_depth']} and "
            f"{advice['best_tokens']:,} tokens."
        )
    if advice["beyond"] > FAR:
        lines.append(f"          That is {advice['beyond']:,.0f} times the sweep's largest run: a guess.")
    return lines
