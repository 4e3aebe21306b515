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

_PRIME = np.uint64(0x9E3779B97F4A7C15)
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
_KINDS = np.where(_SHAPES[:256] == NUMBER, 2, _SHAPES[:256] > 0).astype(np.uint8)
# For a word of each length up to 16, the bytes that it fills in two 64-bit loads.
_MASKS = np.array([[2 ** (8 * min(n, 8)) - 1, 2 ** (8 * max(n - 8, 0)) - 1] for n in range(17)], np.uint64)
_CASE_BITS, _LETTER_BITS, _HIGH_BITS = (np.uint64(0x0101010101010101 * bit) for bit in (0x20, 0x40, 0x80))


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
    starts, ends = np.empty(len(data) + 1, np.int32), np.empty(len(data) + 1, np.int32)
    count = _find_words(data, starts, ends)  # Room that is never written costs no memory.
    words = Words(starts[:count], ends[:count], np.empty(count, np.uint64), np.empty(count, np.uint8))
    # The eight bytes from each place on, as one number. A short text is read from a padded copy.
    padded = data if len(data) > 16 else as_bytes(data.tobytes().ljust(17))
    _describe_words(data, np.ndarray(len(padded) - 7, "<u8", padded.data, strides=(1,)), *words)
    return words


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


@njit(cache=True, inline="always")
def _character(data: Bytes, at: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The shape, the case-folded code point and the width of the character at a byte."""
    code, width = np.uint64(data[at]), np.uint64(1)
    if code >= 0xC0:
        width = min(np.uint64(2 + (code >= 0xE0) + (code >= 0xF0)), np.uint64(len(data)) - at)
        code &= np.uint64(0x7F) >> width
        for following in range(np.uint64(1), width):
            code = code << np.uint64(6) | np.uint64(data[at + following] & 0x3F)
    if code < _TABLED:
        return np.uint64(_SHAPES[code]), np.uint64(_FOLDED[code]), width
    letter = 0x3040 <= code < 0xD800 or 0xFB00 <= code < 0xFE00
    return np.uint64(LOWER | NON_ASCII if letter else 0), code, width


@njit(cache=True)
def _find_words(data: Bytes, starts: Offsets, ends: Offsets) -> int:
    """Writes at every character and only counts at a word's edge, since branching there costs more."""
    at = begun = ended = kind = np.uint64(0)
    while at < np.uint64(len(data)):
        new_kind, width = np.uint64(_KINDS[data[at]]), np.uint64(1)
        if data[at] >= 0x80:
            shape, _, width = _character(data, at)
            new_kind = np.uint64(shape != 0)
        starts[begun] = ends[ended] = at
        begun += np.uint64(new_kind & ~kind != 0)
        ended += np.uint64(kind & ~new_kind != 0)
        kind = new_kind
        at += width
    ends[ended] = at
    return int(begun)


@njit(cache=True)
def _describe_words(
    data: Bytes, eights: Hashes, starts: Offsets, ends: Offsets, hashes: Hashes, shapes: Bytes
) -> None:
    """Nearly every word is short and ASCII, and so is hashed from two loads, with no loop."""
    for word in range(len(starts)):
        start, length = np.uint32(starts[word]), np.uint32(ends[word] - starts[word])
        if length <= 16 and start + 8 < len(eights):
            low_mask, high_mask = _MASKS[length, 0], _MASKS[length, 1]
            low, high = eights[start] & low_mask, eights[start + np.uint32(8)] & high_mask
            if not (low | high) & _HIGH_BITS:
                folded_low, folded_high = low | _CASE_BITS & low_mask, high | _CASE_BITS & high_mask
                capitals, more_capitals = low ^ folded_low, high ^ folded_high
                shape = LOWER * ((low | high) & _CASE_BITS != 0) + CAPITAL * (capitals & np.uint64(0xFF) != 0)
                shape += INNER_CAPITAL * (capitals >> np.uint64(8) | more_capitals != 0)
                shapes[word] = shape if low & _LETTER_BITS else NUMBER
                hashes[word] = _finish(folded_low, folded_high, np.uint64(0))
                continue
        hashes[word], shapes[word] = _describe_any_word(data[starts[word] : ends[word]])


@njit(cache=True)
def _describe_any_word(word: Bytes) -> tuple[np.uint64, np.uint64]:
    at = place = low = high = rest = shape = np.uint64(0)
    while at < len(word):
        bits, code, width = _character(word, at)
        shape |= bits + (bits & np.uint64(CAPITAL if at else 0))
        if code >= 0x80 or place >= 128:
            rest = combine(rest + place, code)
        elif place < 64:
            low |= code << place
        else:
            high |= code << place - np.uint64(64)
        at, place = at + width, place + np.uint64(8)
    return _finish(low, high, rest), shape


@njit(cache=True, inline="always")
def _finish(low: np.uint64, high: np.uint64, rest: np.uint64) -> np.uint64:
    return combine(combine(low, np.uint64(0)), high + rest) | np.uint64(1 << 63)
