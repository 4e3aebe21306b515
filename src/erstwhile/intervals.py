"""The uncertainty of a share."""

import math


def wilson(share: float, trials: float) -> tuple[float, float]:
    """A 95% interval that stays honest at none and at all."""
    prior = 1.96**2 / trials
    spread = math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    return (share + prior / 2 - spread) / (1 + prior), (share + prior / 2 + spread) / (1 + prior)
