"""Finds the copies of each work, and chooses the best."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numba import njit
from numpy.typing import NDArray

from erstwhile.corpus.batch import Flags, Positions
from erstwhile.corpus.judge import Entries, hash_strings
from erstwhile.corpus.scan import Shard
from erstwhile.corpus.settings import NEAR, DuplicateSettings
from erstwhile.corpus.sketches import BINS, EMPTY, Signatures, overlap
from erstwhile.words import Hashes

RULES = ("same identifier", "exact copy", "near copy")
RELATED_FROM = 0.5
"""Texts that overlap by this much of what makes a copy are kept, but on one side of the split."""
SHORT_WORDS, SHORT_OVERLAPS = (40, 400, 20_000), (0.85, 0.5, 0.15)
"""Short texts must overlap more, since notices that follow one form differ in a few words."""
LONGER_BY = 1.6
"""A text this much longer than a better one holds more than a copy of it."""
BINS_AT_ONCE, PAIRS_AT_ONCE = 16, 200_000

COPY = np.dtype([("document", np.int64), ("keeper", np.int64), ("rule", np.uint8), ("overlap", np.float32)])
Copies = NDArray[np.void]


class Found(NamedTuple):
    copies: Copies
    """The documents to drop, in order."""
    works: Positions
    """For each document, the first one of its work."""


def find_copies(
    shards: Sequence[Shard], edges: Positions, entries: Entries, settings: DuplicateSettings
) -> Found:
    """Shard i holds documents `edges[i]` to `edges[i + 1]`. Only those that passed take part."""
    # A percent of OCR accuracy is worth a tenth more text.
    merit = entries["ocr"] + 0.1 * np.log(np.maximum(entries["words"], 1), dtype=np.float32)
    best_first = np.argsort(-merit, kind="stable")
    rank = np.empty_like(best_first)
    rank[best_first] = np.arange(len(rank))
    standing = entries["passed"].copy()
    copies, links = [], []

    def settle(pairs: Positions, rule: int, overlaps: NDArray[np.floating]) -> None:
        """Each pair is a document and a better one. It goes only for one that itself stays."""
        order = np.lexsort((rank[pairs[:, 1]], rank[pairs[:, 0]]))
        chosen = order[_drop_in_turn(pairs[order], standing)]
        found = np.zeros(len(chosen), COPY)
        found["document"], found["keeper"] = pairs[chosen].T
        found["rule"], found["overlap"] = rule, overlaps[chosen]
        copies.append(found)

    passed = np.flatnonzero(standing)
    exact = passed, entries["wording"][passed]
    for rule, (documents, keys) in enumerate((_identifiers(shards, edges), exact)):
        pairs = _with_the_best(documents[standing[documents]], keys[standing[documents]], rank)
        links.append(pairs)
        if (settings.identifiers, settings.exact)[rule]:
            settle(pairs[_no_longer(entries, pairs)], rule, np.ones(len(pairs)))

    pairs = best_first[_candidates(shards, rank, standing)]
    overlaps = _overlaps(shards, edges, pairs)
    shorter = entries["words"][pairs].min(axis=1)
    near = settings.near or NEAR
    needed = np.maximum(near, np.interp(np.log(shorter), np.log(SHORT_WORDS), SHORT_OVERLAPS))
    links.append(pairs[overlaps >= RELATED_FROM * needed])
    alike = (overlaps >= needed) & _no_longer(entries, pairs) & bool(settings.near)
    alike &= entries["wording"][pairs[:, 0]] != entries["wording"][pairs[:, 1]]
    settle(pairs[alike], 2, overlaps[alike])

    # Volumes and chapters are not copies, but they are one work.
    titled = passed[entries["title"][passed] != 0]
    links += [
        _with_the_best(titled, entries["title"][titled], rank),
        _with_the_best(passed, entries["id"][passed], rank),
    ]
    dropped = np.concatenate(copies)
    return Found(dropped[np.argsort(dropped["document"])], _components(np.concatenate(links), len(entries)))


def _no_longer(entries: Entries, pairs: Positions) -> Flags:
    lengths = entries["words"][pairs]
    return np.asarray(lengths[:, 0] <= LONGER_BY * lengths[:, 1])


def _identifiers(shards: Sequence[Shard], edges: Positions) -> tuple[Positions, Hashes]:
    documents, keys = [], []
    for shard, first in zip(shards, edges, strict=False):
        identifiers = shard.table()["identifiers"].combine_chunks()
        documents.append(pc.list_parent_indices(identifiers).to_numpy() + first)
        keys.append(hash_strings(identifiers.flatten()))
    return np.concatenate(documents), np.concatenate(keys)


def _with_the_best(documents: Positions, keys: Hashes, rank: Positions) -> Positions:
    """Pair each document with the best of the others that have its key."""
    ordered = np.sort(keys)
    shared = np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])
    documents, keys = documents[shared], keys[shared]
    order = np.lexsort((rank[documents], keys))
    documents, keys = documents[order], keys[order]
    pairs = np.stack([documents, documents[np.searchsorted(keys, keys)]], axis=1)
    return np.compress(pairs[:, 0] != pairs[:, 1], pairs, axis=0)


def _bands(shards: Sequence[Shard]) -> Iterator[Signatures]:
    for first in range(0, BINS, BINS_AT_ONCE):
        bins = np.hstack([shard.signatures()[first : first + BINS_AT_ONCE].copy() for shard in shards])
        yield from np.split(bins, BINS_AT_ONCE // 2)


def _candidates(shards: Sequence[Shard], rank: Positions, standing: Flags) -> Positions:
    """The ranks of the pairs that agree in two neighbouring bins, the worse first."""
    places = rank.astype(np.uint64)
    found = np.empty(0, np.uint64)
    for one, other in _bands(shards):
        keys = (one.astype(np.uint32) << 16 | other) * (standing & (one != EMPTY) & (other != EMPTY))
        ordered = keys.astype(np.uint64) << 32 | places
        ordered.sort()
        ordered = ordered[len(keys) - np.count_nonzero(keys) :]
        keys, members = ordered >> 32, ordered & 0xFFFFFFFF
        later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        # Each joins its bucket's best and the one just above it, so a big bucket stays linear.
        better = members[np.searchsorted(keys, keys[later])], members[later - 1]
        found = np.unique(np.concatenate([found, *(members[later] << 32 | other for other in better)]))
    return np.stack([found >> 32, found & 0xFFFFFFFF], axis=1).astype(np.int64)


def _overlaps(shards: Sequence[Shard], edges: Positions, pairs: Positions) -> NDArray[np.float64]:
    overlaps = np.empty(len(pairs))
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        documents, rows = np.unique(pairs[start : start + PAIRS_AT_ONCE].ravel(), return_inverse=True)
        signatures = _signatures(shards, edges, documents)
        overlaps[start : start + PAIRS_AT_ONCE] = overlap(signatures[rows[0::2]], signatures[rows[1::2]])
    return overlaps


def _signatures(shards: Sequence[Shard], edges: Positions, documents: Positions) -> Signatures:
    parts = zip(shards, edges, np.split(documents, np.searchsorted(documents, edges[1:-1])), strict=False)
    return np.concatenate([shard.signatures()[:, own - first].T for shard, first, own in parts if len(own)])


@njit(cache=True)
def _drop_in_turn(pairs: Positions, standing: Flags) -> Flags:
    used = np.zeros(len(pairs), np.bool_)
    for pair in range(len(pairs)):
        if standing[pairs[pair, 0]] and standing[pairs[pair, 1]]:
            used[pair], standing[pairs[pair, 0]] = True, False
    return used


@njit(cache=True)
def _components(links: Positions, count: int) -> Positions:
    roots = np.arange(count)
    for link in range(len(links)):
        one, other = links[link, 0], links[link, 1]
        while roots[one] != roots[other]:  # Rem's union, which shortens the paths that it climbs.
            if roots[one] < roots[other]:
                one, other = other, one
            above, roots[one] = roots[one], roots[other]
            one = above
    for document in range(count):
        roots[document] = roots[roots[document]]
    return roots
