"""The one split of text into words, from which scores, duplicates, the census and dating all derive.

A word is a run of letters or a run of digits. Apostrophes and hyphens part words, so "don't" is two.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Offsets = NDArray[np.int32]

# The bits of a word's shape.
LOWER = 1
"""It has a letter that is not a capital."""
CAPITAL = 2
"""It begins with a capital."""
INNER_CAPITAL = 4
"""It has a capital after its first letter."""
NUMBER = 8
NON_ASCII = 16

_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x9E3779B97F4A7C15)
_TABLED = 0x2000  # Alphabets with capitals lie below this code point.


def _character_tables() -> tuple[Bytes, NDArray[np.uint16]]:
    characters = [chr(code) for code in range(_TABLED)]
    shapes = np.array([c.isalpha() and (CAPITAL if c.isupper() else LOWER) for c in characters], np.uint8)
    shapes[0x300:0x370] = LOWER  # Combining accents.
    shapes[0x900:0xF00] = LOWER  # Indic scripts, whose vowel signs are not letters to Unicode.
    shapes[0x80:][shapes[0x80:] > 0] |= NON_ASCII
    shapes[ord("0") : ord("9") + 1] = NUMBER
    folded = np.array([ord(c.lower()[0]) for c in characters], np.uint16)
    folded[ord("ſ")] = ord("s")
    return shapes, folded


_SHAPES, _FOLDED = _character_tables()


class Words(NamedTuple):
    """Word i is `data[starts[i]:ends[i]]`. Its hash ignores case and is never 0."""

    starts: Offsets
    ends: Offsets
    hashes: Hashes
    shapes: Bytes


def as_bytes(text: str | bytes | Bytes) -> Bytes:
    """Always read-only, since Numba compiles a function again for a writable array."""
    data = np.frombuffer(text.encode(errors="replace") if isinstance(text, str) else text, np.uint8)
    data.flags.writeable = False
    return data


def split(text: str | bytes | Bytes) -> Words:
    """The words of up to 2 GB of UTF-8."""
    data = as_bytes(text)
    # Room that is never written costs no memory.
    words = Words(*(np.empty(len(data) + 1, kind) for kind in (np.int32, np.int32, np.uint64, np.uint8)))
    count = _split(data, _SHAPES, _FOLDED, *words)
    return Words(words.starts[:count], words.ends[:count], words.hashes[:count], words.shapes[:count])


def hash_words(words: Iterable[str]) -> Hashes:
    """One hash for each string, as `split` gives it; 0 for a string that is not exactly one word."""
    encoded = [word.encode() for word in words]
    found = split(b"\n".join(encoded))
    lengths = np.array([len(word) for word in encoded], np.int64)
    starts = np.cumsum(lengths + 1) - lengths - 1
    owners = np.searchsorted(starts, found.starts, side="right") - 1
    whole = found.ends - found.starts == lengths[owners]
    hashes = np.zeros(len(encoded), np.uint64)
    hashes[owners[whole]] = found.hashes[whole]
    return hashes


@njit(cache=True, inline="always")
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """The hash of a phrase from that of its beginning and of its next word. It takes arrays too."""
    mixed = (first * _PRIME + second) * _PRIME
    return mixed ^ (mixed >> np.uint64(32))


class Index:
    """Finds hashes among `keys`. A word table is an Index and some arrays in the order of its keys."""

    def __init__(self, keys: Hashes) -> None:
        self.keys = np.array(keys, np.uint64)
        self.slots = np.full(1 << (2 * len(keys) + 1).bit_length(), -1, np.int32)
        _fill(self.slots, self.keys)

    def find(self, hashes: Hashes) -> Offsets:
        """The position of each hash among the keys, or -1."""
        return _find_all(self.slots, self.keys, hashes)


@njit(cache=True, inline="always")
def find(slots: Offsets, keys: Hashes, key: np.uint64) -> int:
    """`Index.find` for one hash, to call from compiled code."""
    mask = np.uint64(len(slots) - 1)
    slot = (key >> np.uint64(32)) & mask
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return int(slots[slot])


@njit(cache=True)
def _fill(slots: Offsets, keys: Hashes) -> None:
    mask = np.uint64(len(slots) - 1)
    for row, key in enumerate(keys):
        slot = (key >> np.uint64(32)) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            slots[slot] = row


@njit(cache=True)
def _find_all(slots: Offsets, keys: Hashes, hashes: Hashes) -> Offsets:
    rows = np.empty(len(hashes), np.int32)
    for i in range(len(hashes)):
        rows[i] = find(slots, keys, hashes[i])
    return rows


@njit(cache=True)
def _split(
    data: Bytes,
    shape_of: Bytes,
    folded: NDArray[np.uint16],
    starts: Offsets,
    ends: Offsets,
    hashes: Hashes,
    shapes: Bytes,
) -> int:
    """Writes at every character and only counts at a word's end, since branching there costs more."""
    zero, one = np.uint64(0), np.uint64(1)
    size = np.uint64(len(data))
    at = count = start = kind = shape = state = zero
    while at < size:
        code, width = np.uint64(data[at]), one
        if code >= 0xC0:
            width = min(np.uint64(2 + (code >= 0xE0) + (code >= 0xF0)), size - at)
            code &= np.uint64(0x7F) >> width
            for following in range(one, width):
                code = code << np.uint64(6) | np.uint64(data[at + following] & 0x3F)
        if code < _TABLED:
            bits, code = np.uint64(shape_of[code]), np.uint64(folded[code])
        else:
            letter = 0x3040 <= code < 0xD800 or 0xFB00 <= code < 0xFE00
            bits = np.uint64(LOWER | NON_ASCII if letter else 0)
        new_kind = np.uint64(bits != 0) + (bits & np.uint64(NUMBER))
        changed = np.uint64(new_kind != kind)
        starts[count], ends[count], hashes[count], shapes[count] = start, at, state, shape
        count += changed & np.uint64(kind != 0)
        same = changed - one  # All ones within a word, else zero.
        inner = bits + (bits & np.uint64(CAPITAL) & same)
        start = (start & same) | (at & ~same)
        shape = (shape & same) | inner
        state = ((state & same) ^ code ^ _SEED) * _PRIME
        kind = new_kind
        at += width
    starts[count], ends[count], hashes[count], shapes[count] = start, size, state, shape
    count += np.uint64(kind != 0)
    for word in range(count):
        mixed = (hashes[word] ^ (hashes[word] >> np.uint64(29))) * _PRIME
        hashes[word] = (mixed ^ (mixed >> np.uint64(32))) | np.uint64(1 << 63)
    return int(count)
