"""The decisions that need the whole corpus in view: copies, repeated passages, the split and unique ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from erstwhile.corpus import duplicates
from erstwhile.corpus.batch import Flags, Positions, bounds
from erstwhile.corpus.judge import Entries
from erstwhile.corpus.repeats import Repeats, find_repeats
from erstwhile.corpus.scan import Shard
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.split import hold_out
from erstwhile.words import Hashes


@dataclass(frozen=True)
class Selection:
    """What was decided for one shard. Rows count from the shard's first document."""

    first: int
    dropped: dict[int, tuple[str, str]]
    """The rule and the evidence."""
    heldout: Flags
    works: Hashes
    namesakes: Positions
    """How many earlier documents have the same id."""
    repeats: Repeats


def select(
    shards: Sequence[Shard], judged: Sequence[Entries], settings: CorpusSettings
) -> Iterator[Selection]:
    edges = bounds(np.array([len(entries) for entries in judged]))
    entries = np.concatenate(judged)
    low, high = _band(entries, settings.quality.log_prior_trim)
    trimmed = entries["passed"] & ((entries["log_prior"] < low) | (entries["log_prior"] > high))
    entries["passed"] &= ~trimmed
    copies, works = duplicates.find_copies(shards, edges, entries, settings.duplicates)
    kept = entries["passed"].copy()
    kept[copies["document"]] = False
    size = int(entries["bytes"][kept].sum(dtype=np.int64))
    repeats = find_repeats(shards, edges, kept, size, settings.duplicates.repeated_in)
    heldout = hold_out(entries, kept, works, settings.heldout)
    namesakes = _namesakes(entries["id"])
    names = _ids(shards, edges, np.unique(copies["keeper"]), namesakes)

    for first, last in zip(edges.tolist(), edges[1:].tolist(), strict=False):
        dropped = {
            row: (
                "log prior",
                f"it has {entries['log_prior'][first + row]:.3f}, outside {low:.3f} to {high:.3f}",
            )
            for row in np.flatnonzero(trimmed[first:last]).tolist()
        }
        own = copies[slice(*np.searchsorted(copies["document"], [first, last]))]
        for document, keeper, rule, overlap in own.tolist():
            shared = f"; {overlap:.0%} of their runs of four words are shared" * (rule == 2)
            dropped[document - first] = duplicates.RULES[rule], f"a copy of {names[keeper]}{shared}"
        own_works = entries["wording"][works[first:last]]
        yield Selection(first, dropped, heldout[first:last], own_works, namesakes[first:last], repeats)


def unique_id(stated: str, namesakes: int) -> str:
    return f"{stated}~{namesakes + 1}" if namesakes else stated


def _band(entries: Entries, trim: float) -> tuple[float, float]:
    priors = entries["log_prior"][entries["passed"]]
    low, high = np.quantile(priors, [trim, 1 - trim]) if trim and len(priors) else (-np.inf, np.inf)
    return float(low), float(high)


def _namesakes(ids: Hashes) -> Positions:
    order = np.argsort(ids, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return counts


def _ids(
    shards: Sequence[Shard], edges: Positions, documents: Positions, namesakes: Positions
) -> dict[int, str]:
    parts = zip(shards, edges, np.split(documents, np.searchsorted(documents, edges[1:-1])), strict=False)
    return {
        document: unique_id(stated, namesakes[document])
        for shard, first, own in parts
        if len(own)
        for document, stated in zip(
            own.tolist(), shard.table()["id"].take(own - first).to_pylist(), strict=True
        )
    }
