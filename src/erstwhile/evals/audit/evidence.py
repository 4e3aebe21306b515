"""The test: does a model pair stems with their true answers more than with the other answers of their group?

A group's scores are a square table, with a row for each stem and a column for each answer. If the model knows
none of it, the true pairing is as good as any other, so shuffling the answers gives the chance of a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from erstwhile.evals.statistics import Floats

SHUFFLES = 20_000
POWERS = (1, 4)
"""The first power finds many facts that are faintly known; the fourth, a few that are well known."""
FALSE_LISTINGS = 0.1
"""The share of the facts listed as known that may be there by chance."""


@dataclass(frozen=True)
class Weighing:
    p: float
    evidence: Floats
    """For each fact, in the order of the tables' rows."""
    known: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]
    preferred: Floats
    """For each fact, the share of its false versions that have less evidence than the true one."""


def associations(scores: Floats) -> Floats:
    """How much each stem favours each answer, over and above what either does alone.

    Any other stem and answer make a rectangle with the cell, whose corners cancel a common name and a
    strange stem. The median of those is unmoved by what the model knows of the group's other facts.
    """
    size = len(scores)
    others = np.array([np.delete(np.arange(size), own) for own in range(size)])
    rows, columns = np.arange(size)[:, None, None, None], np.arange(size)[None, :, None, None]
    other_rows, other_columns = others[:, None, :, None], others[None, :, None, :]
    corners = scores[rows, columns] - scores[rows, other_columns] - scores[other_rows, columns]
    # Rounded, or arithmetic's own noise would pass for knowledge in a model that ignores its context.
    return np.asarray(np.median(corners + scores[other_rows, other_columns], axis=(2, 3)).round(3))


def weigh(tables: Sequence[Floats], shuffles: int = SHUFFLES) -> Weighing:
    """Higher scores are likelier, and the true answers lie on each table's diagonal."""
    if not tables:
        return Weighing(1.0, np.zeros(0), np.zeros(0, bool), np.zeros(0))
    linked = [associations(table) for table in tables]
    true = np.concatenate([each.diagonal() for each in linked])
    rivals = [np.delete(row, place) for each in linked for place, row in enumerate(each)]
    preferred = [np.mean(np.sign(own - others) + 1) / 2 for own, others in zip(true, rivals, strict=True)]
    return Weighing(
        _chance(linked, shuffles), true, _listed(true, np.concatenate(rivals)), np.array(preferred)
    )


def _chance(linked: Sequence[Floats], shuffles: int) -> float:
    """That of a result as strong by either power. Taking the better of the two is itself shuffled."""
    rng, totals = np.random.default_rng(0), np.zeros((len(POWERS), 1 + shuffles))
    for table in linked:
        order = np.arange(len(table), dtype=np.int8)
        pairings = rng.permuted(np.tile(order, (1 + shuffles, 1)), axis=1)
        pairings[0] = order
        for total, power in zip(totals, POWERS, strict=True):
            total += (table.clip(0) ** power)[order, pairings].sum(1)
    as_strong = np.min(
        [np.searchsorted(np.sort(-total), -total, "right") for total in totals.round(9)], axis=0
    )
    return float(np.mean(as_strong <= as_strong[0]))


def _listed(true: Floats, false: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    """The false versions show how many true ones would reach each level by chance."""
    levels = np.sort(true)[::-1]
    by_chance = (1 + len(false) - np.searchsorted(np.sort(false), levels)) * len(true) / len(false)
    passing = levels[(by_chance <= FALSE_LISTINGS * np.arange(1, len(true) + 1)) & (levels > 0)]
    return np.asarray(true >= passing.min(initial=np.inf))
