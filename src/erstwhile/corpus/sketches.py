"""Small stand-ins for texts, by which copies are found without comparing the texts themselves."""

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from erstwhile.corpus.batch import Batch, Positions, lists
from erstwhile.words import Hashes, Words

Signatures = NDArray[np.uint16]

BINS = 128
EMPTY = 0
SHORTEST_PASSAGE = 20
"""In words. Shorter lines repeat innocently: headings, oaths, "Yours faithfully"."""

_MIX = np.uint64(0x9E3779B97F4A7C15)


def sketch(batch: Batch, words: Words) -> tuple[dict[str, pa.Array], Signatures]:
    """Digests of each document's words and of its long lines, and its MinHash signature."""
    edges = np.searchsorted(words.starts, batch.offsets.astype(np.int32))
    starts, ends = passages(batch)
    firsts, lasts = (np.searchsorted(words.starts, places.astype(np.int32)) for places in (starts, ends))
    long = lasts - firsts >= SHORTEST_PASSAGE
    owners = batch.owners(starts[long])
    base = batch.offsets[owners]
    spans = pa.StructArray.from_arrays(
        [
            _digests(words.hashes, firsts[long], lasts[long]),
            (starts[long] - base).astype(np.int32),
            (ends[long] - base).astype(np.int32),
        ],
        ["digest", "start", "end"],
    )
    columns = {
        "wording": pa.array(_digests(words.hashes, edges[:-1].copy(), edges[1:].copy())),
        "passages": lists(owners, spans, len(edges) - 1),
    }
    return columns, _minhash(words.hashes, edges)


def passages(batch: Batch) -> tuple[Positions, Positions]:
    """Each line, with the blank line after it if it is a whole paragraph."""
    breaks = np.flatnonzero(batch.data == ord("\n"))
    starts = np.concatenate([[0], breaks[:-1] + 1])
    blank = starts == breaks
    alone = np.append(blank[1:], False) & np.append(True, blank[:-1])
    return starts[~blank], (breaks + 1 + alone)[~blank]


def overlap(first: Signatures, second: Signatures) -> NDArray[np.float64]:
    """For each pair of rows, the estimated Jaccard similarity of their runs of four words."""
    filled = (first != EMPTY) | (second != EMPTY)
    shares: NDArray[np.float64] = ((first == second) & filled).sum(axis=1) / np.maximum(filled.sum(axis=1), 1)
    return shares


@njit(cache=True)
def _digests(hashes: Hashes, firsts: Positions, lasts: Positions) -> Hashes:
    digests = np.zeros(len(firsts), np.uint64)
    for span in range(len(firsts)):
        digest = np.uint64(0)
        for word in hashes[firsts[span] : lasts[span]]:
            digest = (digest << np.uint64(5) | digest >> np.uint64(59)) * _MIX + word
        digests[span] = digest
    return digests


@njit(cache=True)
def _minhash(hashes: Hashes, edges: Positions) -> Signatures:
    """One hash for each run of words: its top bits choose a bin, and each bin keeps its least."""
    signatures = np.empty((len(edges) - 1, BINS), np.uint16)
    least = np.empty(BINS, np.uint64)
    unset = np.uint64(2**64 - 1)
    for document in range(len(signatures)):
        least[:] = unset
        run = np.uint64(0)
        for word in hashes[edges[document] : edges[document + 1]]:
            run = run << np.uint64(16) | word & np.uint64(0xFFFF)
            mixed = run * _MIX
            mixed = (mixed ^ mixed >> np.uint64(32)) * _MIX
            slot = mixed >> np.uint64(57)
            least[slot] = min(least[slot], mixed)
        for slot in range(BINS):
            signatures[document, slot] = max(1, np.uint16(least[slot] >> np.uint64(8))) * (
                least[slot] != unset
            )
    return signatures
