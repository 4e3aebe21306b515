"""Uncertainty, by resampling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
MAX_UNITS = 5000


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def ratio_of_sums(above: NDArray[np.float64], below: NDArray[np.float64]) -> Estimate:
    """A percentile bootstrap over independent units."""
    rng, value = np.random.default_rng(0), float(above.sum() / below.sum())
    if len(above) > MAX_UNITS:
        # Random groups of independent units are independent units too, and far fewer.
        groups = rng.permutation(len(above)) % MAX_UNITS
        above, below = (np.bincount(groups, each).astype(np.float64) for each in (above, below))
    draws = rng.integers(len(above), size=(RESAMPLES, len(above)), dtype=np.int32)
    low, high = np.quantile(above[draws].sum(1) / below[draws].sum(1), [0.025, 0.975])
    return Estimate(value, min(value, float(low)), max(value, float(high)))
