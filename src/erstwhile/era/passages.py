"""Parts documents into passages, the unit that is judged and cut: a paragraph, or a piece of a long one."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from erstwhile.era.evidence import Positions, matches, slices
from erstwhile.words import Bytes

# A passage's role.
BODY, HEADING, NOTE_HEADING, OPENS_NOTE, CLOSES_NOTE = range(5)

LONG_LINE = 160
"""No printed line is this long, so such a line is a paragraph."""
PIECE = 1200
"""A paragraph of over twice this many bytes is parted at the ends of sentences."""

_HEADING = (
    r"^\s*(#{1,6} [^\n]{1,100}|[^a-z\n\x80-\xff\"']{0,8}[A-Z][^a-z\n!?]{0,70}"
    r"|(?i:chapter|book|part|act|canto|letter|lecture) ([0-9]+|[IVXLC]+|(?i:one|first|the first))\b"
    r"[^\n]{0,80})\s*$"
)
_NOTE_HEADING = (
    r"(?i)^[\s#*_\[]*(an? |the )?([a-z]+('|\xe2\x80\x99)s? )?"
    r"(preface|foreword|introduction|afterword|postscript|bibliography|further reading|about the \w+"
    r"|(prefatory|introductory|biographical|editorial|bibliographical) \w+|notes?)"
    r"( (to|on|by) [^\n]{1,50})?[\s.:*_\]]*$"
)


class Passages(NamedTuple):
    bounds: Positions
    """Passage i is `data[bounds[i]:bounds[i + 1]]`, with the blank lines after it."""
    firsts: Positions
    """Document i has the passages from `firsts[i]` up to `firsts[i + 1]`."""
    roles: NDArray[np.int8]

    def around(self, positions: NDArray[np.integer]) -> tuple[Positions, Positions]:
        """The start and the end of the passage in which each position lies."""
        after = np.searchsorted(self.bounds, positions, side="right")
        return self.bounds[after - 1], self.bounds[after]


def split_passages(data: Bytes, offsets: Positions) -> Passages:
    bounds = _bounds(data, offsets)
    texts = slices(data, bounds)
    roles = np.full(len(texts), BODY, np.int8)
    roles[(data[np.maximum(bounds[1:] - 3, bounds[:-1])] == ord("]"))] = CLOSES_NOTE
    bracketed = np.flatnonzero(data[bounds[:-1]] == ord("["))
    roles[bracketed[matches(texts.take(bracketed), r"^[^\]]*$")]] = OPENS_NOTE
    short = np.flatnonzero(np.diff(bounds) <= 110)
    lines = texts.take(short)
    roles[short[matches(lines, _HEADING)]] = HEADING
    roles[short[matches(lines, _NOTE_HEADING)]] = NOTE_HEADING
    return Passages(bounds, np.searchsorted(bounds, offsets), roles)


@njit(cache=True)
def _bounds(data: Bytes, offsets: Positions) -> Positions:
    bounds = [offsets[0]]
    for document in range(len(offsets) - 1):
        at, end = offsets[document], offsets[document + 1]
        while at < end:
            stop = _paragraph_end(data, at, end)
            while stop - at > 2 * PIECE:
                at = _piece_end(data, at + PIECE, at + 2 * PIECE)
                bounds.append(at)
            bounds.append(stop)
            at = stop
    return np.array(bounds)


@njit(cache=True, inline="always")
def _paragraph_end(data: Bytes, at: int, end: int) -> int:
    while at < end:
        line = at
        while at < end and data[np.uint64(at)] != 10:
            at += 1
        is_long, breaks = at - line > LONG_LINE, 0
        while at < end and data[at] <= 32:
            breaks += data[at] == 10
            at += 1
        if is_long or breaks > 1:
            break
    return at


@njit(cache=True, inline="always")
def _piece_end(data: Bytes, earliest: int, latest: int) -> int:
    """After a sentence, or else after a space, or else after a character."""
    for at in range(earliest, latest):
        if data[at - 1] <= 32 and data[at - 2] in (33, 46, 63) and data[at - 5] > 96:
            return at
    for at in range(earliest, latest):
        if data[at - 1] <= 32:
            return at
    while data[latest] & 0xC0 == 0x80 and latest > earliest:
        latest -= 1
    return latest
