"""Chooses whole works to hold out."""

import numpy as np

from erstwhile.corpus.batch import Flags, Positions
from erstwhile.corpus.judge import Entries

MB = 1_000_000
OVERSHOOT = 1.5
LARGEST_SHARE = 0.25
"""No work is held out that is more than this share of the corpus."""


def hold_out(entries: Entries, kept: Flags, works: Positions, share: float | None) -> Flags:
    """Works are drawn in the order of a hash of their words, so more sources leave most choices alone."""
    sizes = np.bincount(works[kept], entries["bytes"][kept], len(works))
    total = sizes.sum()
    target = min(max(0.01 * total, min(0.05 * total, MB)), 100 * MB) if share is None else share * total
    draws = np.full(len(works), np.iinfo(np.uint64).max)
    np.minimum.at(draws, works[kept], entries["wording"][kept])
    present = np.flatnonzero(sizes)
    chosen = np.zeros(len(works), np.bool_)
    held = 0.0
    for work in present[np.argsort(draws[present], kind="stable")]:
        if held >= target:
            break
        if held + sizes[work] <= OVERSHOOT * target:
            chosen[work] = True
            held += sizes[work]
    if target and not held and len(present):
        smallest = present[np.argmin(sizes[present])]
        chosen[smallest] = sizes[smallest] <= LARGEST_SHARE * total
    return kept & chosen[works]
