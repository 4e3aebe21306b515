"""Two sources of doubt: the seeds that trained the models, and the sample of text that scored them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from erstwhile.evals.records import Record
from erstwhile.evals.statistics import Estimate, Floats, paired_difference, ratio_of_sums, student

FLOOR_IN_DEVIATIONS = 1.96 * math.sqrt(2)
"""Two runs that differ only in their seeds are further apart than this once in twenty."""


def values_of(trials: Sequence[Record], score: str) -> list[float]:
    return [trial["scores"][score]["value"] for trial in trials]


@dataclass(frozen=True)
class Noise:
    values: list[float]
    mean: float
    deviation: float
    floor: float

    @classmethod
    def of(cls, trials: Sequence[Record], score: str) -> Self:
        values = values_of(trials, score)
        deviation = float(np.std(values, ddof=1))
        return cls(values, float(np.mean(values)), deviation, FLOOR_IN_DEVIATIONS * deviation)


def mean_score(trials: Sequence[Record], score: str) -> Estimate:
    """Of two runs or more."""
    variance = np.var(values_of(trials, score), ddof=1) / len(trials)
    return _widened(ratio_of_sums(*_units(trials, score)), student(len(trials) - 1) * math.sqrt(variance))


def gain(candidate: Sequence[Record], baseline: Sequence[Record], score: str, noise: Noise) -> Estimate:
    """How much better the candidate is. Neither side is taken to be steadier than the noise study was."""
    sides = (candidate, baseline) if score == "core" else (baseline, candidate)
    variance = sum(
        max(noise.deviation**2, np.var(values_of(side, score), ddof=1) if len(side) > 1 else 0) / len(side)
        for side in sides
    )
    freedom = len(noise.values) - 1 + min(map(len, sides)) - 1
    over_text = paired_difference(_units(sides[0], score), _units(sides[1], score))
    return _widened(over_text, student(freedom) * math.sqrt(variance))


def _units(trials: Sequence[Record], score: str) -> tuple[Floats, Floats]:
    above, below = np.mean([trial["units"][score] for trial in trials], axis=0)
    return above, below


def _widened(estimate: Estimate, margin: float) -> Estimate:
    value = estimate.value
    return Estimate(
        value,
        value - math.hypot(value - estimate.low, margin),
        value + math.hypot(estimate.high - value, margin),
    )
