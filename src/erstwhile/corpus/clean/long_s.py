"""Mends long s that OCR read as f, where the word counts leave no doubt."""

from functools import cache
from itertools import product

import numpy as np
from numba import njit

from erstwhile.corpus.batch import Batch, Positions, bounds
from erstwhile.era.period import period_words
from erstwhile.words import Bytes, Hashes, Index, Offsets, Words, as_bytes, hash_words

TELLTALES = (
    "fuch fome fhall fhould faid fhe fince feveral firft fent foon fmall fubject fecond fhew fpirit "
    "thefe thofe moft muft alfo becaufe houfe caufe whofe againft juft laft beft leaft"
)
LEAST_KINDS = 2
LEAST_SHARE = 0.0005
CERTAINTY = 100
"""How many times commoner the word with s must be. "Fame" and "same" are far closer, so "fame" stays."""


def mend_long_s(batch: Batch, words: Words) -> tuple[Batch, Positions]:
    """The mended batch, and how many words changed in each document. `words` is brought up to date."""
    documents = len(batch.offsets) - 1
    possible = _with_telling_f(batch.data, words.starts, words.ends)
    which = _telltales().find(words.hashes[possible])
    owners = batch.owners(words.starts[possible[which >= 0]])
    kinds = np.bincount(np.unique(owners << 8 | which[which >= 0]) >> 8, minlength=documents)
    lengths = np.diff(np.searchsorted(words.starts, batch.offsets.astype(np.int32)))
    afflicted = (kinds >= LEAST_KINDS) & (np.bincount(owners, minlength=documents) >= LEAST_SHARE * lengths)
    if not afflicted.any():
        return batch, np.zeros(documents, np.int64)

    places = np.flatnonzero(batch.data == ord("f")).astype(np.int32)
    suspects = np.unique(
        np.searchsorted(words.starts, places[afflicted[batch.owners(places)]], side="right") - 1
    )
    _, first, kind = np.unique(words.hashes[suspects], return_index=True, return_inverse=True)
    spans = zip(words.starts[suspects[first]].tolist(), words.ends[suspects[first]].tolist(), strict=True)
    hashes, masks = _best_readings([batch.data[start:end].tobytes().decode() for start, end in spans])
    mended = masks[kind] > 0
    suspects, kind = suspects[mended], kind[mended]
    data = batch.data.copy()
    for place in range(int(masks.max()).bit_length()):
        letters = words.starts[suspects[masks[kind] >> place & 1 > 0]] + place
        data[letters] += ord("s") - ord("f")
    words.hashes[suspects] = hashes[kind]
    counts = np.bincount(batch.owners(words.starts[suspects]), minlength=documents)
    return Batch(as_bytes(data), batch.offsets), counts


@njit(cache=True)
def _with_telling_f(data: Bytes, starts: Offsets, ends: Offsets) -> Offsets:
    """The words whose first or last but one letter is f."""
    words, found = np.empty(len(starts) + 1, np.int32), 0
    for word in range(len(starts)):
        words[found] = word
        found += (data[np.uint32(starts[word])] == 102) | (data[np.uint32(max(ends[word] - 2, 0))] == 102)
    return words[:found]


@cache
def _telltales() -> Index:
    return Index(hash_words(TELLTALES.split()))


def _best_readings(spellings: list[str]) -> tuple[Hashes, Positions]:
    """For each word, the hash of its true reading and a bit for each byte that becomes s."""
    options = [_readings(spelling) for spelling in spellings]
    edges = bounds(np.array([len(readings) for readings in options]))
    hashes = hash_words(reading for readings in options for reading, _ in readings)
    masks = np.array([mask for readings in options for _, mask in readings])
    table = period_words()
    rows = table.index.find(hashes)
    counts = np.where(rows >= 0, table.proofread[rows], 0).astype(np.float64)
    # As read, a word that no proofread book has needs only a reading that some do.
    counts[edges[:-1]] = np.maximum(counts[edges[:-1]] * CERTAINTY, 1.5)
    owners = np.repeat(np.arange(len(options)), np.diff(edges))
    best = np.lexsort((-counts, owners))[edges[:-1]]
    return hashes[best], masks[best]


def _readings(spelling: str) -> list[tuple[str, int]]:
    """The word as read comes first. Long s was never a capital, nor a word's last letter."""
    letters = spelling.encode()
    places = [at for at, letter in enumerate(letters[:-1]) if letter == ord("f") and at < 40][:4]
    readings = []
    for choice in product((False, True), repeat=len(places)):
        mask = sum(1 << at for at, chosen in zip(places, choice, strict=True) if chosen)
        changed = bytes(ord("s") if mask >> at & 1 else letter for at, letter in enumerate(letters))
        readings.append((changed.decode(), mask))
    return readings
