"""Uncertainty, by resampling. A unit is what is drawn whole: a document, an item, or a question's replies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from erstwhile.intervals import wilson

RESAMPLES = 4000
MAX_UNITS = 2000

Floats = NDArray[np.float64]
Verdict = Literal["better", "worse", "equivalent", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def ratio_of_sums(above: ArrayLike, below: ArrayLike) -> Estimate:
    """A percentile bootstrap over independent units."""
    sums = _resampled_sums([above, below], np.random.default_rng(0))
    return _estimate(sums[0] / sums[1])


def share(hits: ArrayLike, trials: ArrayLike | None = None) -> Estimate:
    """Of units that are each right or wrong, or that each have `hits` in several `trials`."""
    counts = np.asarray(hits, np.float64)
    sizes = np.ones_like(counts) if trials is None else np.asarray(trials, np.float64)
    value = float(counts.sum() / sizes.sum())
    # A unit's trials resemble each other, so they count for less than as many independent ones.
    variance = ((counts - value * sizes) ** 2).sum() / sizes.sum() ** 2
    worth = min(sizes.sum(), value * (1 - value) / variance) if variance > 1e-12 else len(counts)
    low, high = wilson(value, float(worth))
    return Estimate(value, max(0.0, min(low, value)), min(1.0, max(high, value)))


def mean_of_means(groups: Sequence[ArrayLike]) -> Estimate:
    """Each group, such as a task's items, weighs the same and is resampled by itself."""
    rng = np.random.default_rng(0)
    sums = [_resampled_sums([group, np.ones(np.shape(group))], rng) for group in groups]
    return _estimate(np.mean([total / count for total, count in sums], axis=0))


def paired_difference(
    first: tuple[ArrayLike, ArrayLike], second: tuple[ArrayLike, ArrayLike], comparisons: int = 1
) -> Estimate:
    """One ratio of sums less another, drawing the same units for both. 95% holds for all `comparisons`."""
    sums = _resampled_sums([*first, *second], np.random.default_rng(0))
    return _estimate(sums[0] / sums[1] - sums[2] / sums[3], 0.05 / comparisons)


def student(freedom: int, miss: float = 0.05) -> float:
    """The two-sided point of Student's t. With t = tan(a) * sqrt(freedom), its density is simple."""
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp((1 - miss) * mass[-1], mass, edges[1:]))


def allowing_for_few(estimate: Estimate, units: int, comparisons: int = 1) -> Estimate:
    """A bootstrap takes its sample's spread for the true one, which over few units makes it far too sure."""
    if units < 2:
        return estimate
    miss, value = 0.05 / comparisons, estimate.value
    scale = student(units - 1, miss) / NormalDist().inv_cdf(1 - miss / 2) * math.sqrt(units / (units - 1))
    return Estimate(value, value - scale * (value - estimate.low), value + scale * (estimate.high - value))


def judge(difference: Estimate, margin: float, higher_is_better: bool) -> Verdict:
    """Differences within `margin` do not matter. The whole interval must be on one side of that."""
    if -margin <= difference.low and difference.high <= margin:
        return "equivalent"
    if difference.low > margin or difference.high < -margin:
        return "better" if (difference.value > 0) == higher_is_better else "worse"
    return "inconclusive"


def _resampled_sums(columns: Sequence[ArrayLike], rng: np.random.Generator) -> Floats:
    """For each column, its true sum and then its sum in each resample."""
    table = np.array(columns, np.float64)
    if table.shape[1] > MAX_UNITS:
        # Random groups of independent units are independent units too, and far fewer.
        groups = rng.permutation(table.shape[1]) % MAX_UNITS
        table = np.array([np.bincount(groups, column) for column in table])
    draws = rng.integers(table.shape[1], size=(1 + RESAMPLES, table.shape[1]), dtype=np.int16)
    draws[0] = np.arange(table.shape[1])
    return np.array([column[draws].sum(1) for column in table])


def _estimate(values: Floats, miss: float = 0.05) -> Estimate:
    value, (low, high) = float(values[0]), np.quantile(values[1:], [miss / 2, 1 - miss / 2])
    return Estimate(value, min(value, float(low)), max(value, float(high)))
