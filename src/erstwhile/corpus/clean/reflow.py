"""Writes lines out as paragraphs. Wrapped prose is joined; verse, lists and tables keep their lines."""

import numpy as np
from numba import njit

from erstwhile.corpus.batch import Batch, Flags, Positions
from erstwhile.corpus.clean.lines import Lines, is_letter
from erstwhile.words import Bytes, as_bytes

# What parts a line from the one before it.
NOTHING, SPACE, LINE_END, BLANK_LINE = range(4)

WIDEST_WRAP = 130
"""Longer lines are paragraphs."""
NEIGHBOURS = 3

_REPLACED = {
    "ſ": "s", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st",
    "\xa0": " ", "\t": " ",
    **dict.fromkeys("\xad\u200b\u2060\ufeff\ufffd■►◄", ""),
}  # fmt: skip
# Each row is a character and then what replaces it, both padded to four bytes.
_REPLACEMENTS = np.array(
    [list(old.encode().ljust(4, b"\0") + new.encode().ljust(4, b"\0")) for old, new in _REPLACED.items()],
    np.uint8,
)
_SPECIAL = (np.arange(256) < 32) | np.isin(np.arange(256), _REPLACEMENTS[:, 0])


def choose_joints(data: Bytes, lines: Lines, wrapped: Flags) -> Bytes:
    """What parts each line from the one before. `wrapped` tells the documents that may be unwrapped."""
    joints = np.where(lines["blank_before"], BLANK_LINE, LINE_END).astype(np.uint8)
    edges = np.searchsorted(lines["document"], np.arange(len(wrapped) + 1))
    _join_documents(data, lines, edges, wrapped, joints)
    return joints


def write(data: Bytes, lines: Lines, joints: Bytes, verbatim: Flags) -> tuple[Batch, Positions]:
    """The text, and where each line begins in it. `verbatim` documents keep their spacing."""
    out = np.empty(len(data) + len(lines), np.uint8)
    offsets, placed = np.zeros(len(verbatim) + 1, np.int64), np.empty(len(lines), np.int64)
    _write(data, lines, joints, verbatim, _SPECIAL, _REPLACEMENTS, out, offsets, placed)
    return Batch(as_bytes(out[: offsets[-1]]), offsets), placed


@njit(cache=True)
def _join_documents(data: Bytes, lines: Lines, edges: Positions, wrapped: Flags, joints: Bytes) -> None:
    for document in np.flatnonzero(wrapped):
        own = lines[edges[document] : edges[document + 1]]
        # The measure of the page is that of the lines that are surely wrapped prose.
        total = count = 0
        for i in range(1, len(own)):
            width = own[i - 1]["end"] - own[i - 1]["start"]
            if own[i]["opens_lower"] and own[i - 1]["unfinished"] and width <= WIDEST_WRAP:
                total, count = total + width, count + 1
        measure = total / count if count else 72.0
        for i in range(1, len(own)):
            joints[edges[document] + i] = _joint(data, own, i, measure, 4 * count > len(own))


@njit(cache=True, inline="always")
def _joint(data: Bytes, lines: Lines, i: int, measure: float, mostly_prose: bool) -> int:
    before, line = lines[i - 1], lines[i]
    width = before["end"] - before["start"]
    if before["hyphen"] and line["opens_lower"]:
        return NOTHING
    if line["blank_before"]:
        # A page's end, or OCR that spaces its lines, can fall inside a sentence.
        broken = line["cut_before"] or (0.9 * measure <= width <= WIDEST_WRAP and not line["indent"])
        prose = width >= 0.6 * measure and not before["operators"] and not line["operators"]
        return SPACE if broken and prose and before["unfinished"] and line["opens_lower"] else BLANK_LINE
    if before["hyphen"] and width >= 0.6 * measure and is_letter(data[line["start"]]):
        return NOTHING
    if width > WIDEST_WRAP:
        return SPACE if before["unfinished"] and line["opens_lower"] else LINE_END

    first, last = i - 1, i
    while first > i - 1 - NEIGHBOURS and not lines[first]["blank_before"]:
        first -= 1
    while last < min(i + NEIGHBOURS, len(lines) - 1) and not lines[last + 1]["blank_before"]:
        last += 1
    widest = lower = tabular = 0
    for near in range(first, last + 1):
        widest = max(widest, lines[near]["end"] - lines[near]["start"])
        lower += near > first and lines[near]["opens_lower"]
        tabular += lines[near]["gaps"] > 1 or (lines[near]["gaps"] > 0 and not lines[near]["opens_lower"])
    if 2 * tabular > last - first + 1 and not before["hyphen"]:
        return LINE_END
    if line["opens_lower"]:
        return SPACE if width >= 0.45 * min(measure, widest) or before["hyphen"] else LINE_END

    next_word = 0
    while line["start"] + next_word < line["end"] and data[line["start"] + next_word] > 32:
        next_word += 1
    reach = width + 1 + next_word
    if widest > WIDEST_WRAP:
        return LINE_END
    if 3 * lower >= last - first and (lower > 1 or reach >= 0.9 * measure):
        full = reach >= 0.85 * widest
    else:  # Verse opens every line with a capital; so may a short paragraph, but it fills the measure.
        likely = last - first <= 2 or (mostly_prose and not line["indent"] and before["unfinished"])
        full = likely and reach >= max(0.95 * measure, 60) and line["indent"] <= before["indent"]
    return SPACE if full else LINE_END


@njit(cache=True)
def _write(
    data: Bytes,
    lines: Lines,
    joints: Bytes,
    verbatim: Flags,
    special: Flags,
    replacements: Bytes,
    out: Bytes,
    offsets: Positions,
    placed: Positions,
) -> None:
    at = i = 0
    for document in range(len(verbatim)):
        while i < len(lines) and lines[i]["document"] == document:
            line, joint = lines[i], joints[i]
            if at > offsets[document]:
                dashed = (out[at - 1] == 45 and out[max(at - 2, 0)] == 45) or _ends_in_dash(out, at)
                if joint == SPACE and not dashed:
                    out[at] = 32
                    at += 1
                for _ in range(joint - SPACE):
                    out[at] = 10
                    at += 1
            placed[i] = at
            start, spaces = line["start"], 1
            if verbatim[document]:
                start, spaces = start - line["indent"], 100
            elif line["gaps"] and joint >= LINE_END and (i + 1 == len(lines) or joints[i + 1] >= LINE_END):
                spaces = 2
            at += _copy(data[start : line["end"]], spaces, special, replacements, out[at:])
            i += 1
        out[at] = out[at + 1] = 10
        at += 2
        offsets[document + 1] = at


@njit(cache=True, inline="always")
def _ends_in_dash(out: Bytes, at: int) -> bool:
    """A dash that is set close to the word before it is set close to the next."""
    return bool(at > 3 and out[at - 1] == 0x94 and out[at - 2] == 0x80 and out[at - 4] != 32)


@njit(cache=True)
def _copy(text: Bytes, most_spaces: int, special: Flags, replacements: Bytes, out: Bytes) -> int:
    read = written = np.uint64(0)
    spaces = 0
    while read < np.uint64(len(text)):
        byte = text[read]
        if special[byte]:
            width, row = _replacement(text[read:], replacements)
            if row >= 0:
                for byte in replacements[row, 4:]:
                    out[written] = byte
                    spaces = (spaces + 1) * (byte == 32) if byte else spaces
                    written += np.uint64(byte > 0 and spaces <= most_spaces)
            if row >= 0 or byte < 32:
                read += np.uint64(width)
                continue
        out[written] = byte
        spaces = (spaces + 1) * (byte == 32)
        written += np.uint64(spaces <= most_spaces)
        read += np.uint64(1)
    return int(written)


@njit(cache=True, inline="always")
def _replacement(text: Bytes, replacements: Bytes) -> tuple[int, int]:
    """The width of the first character, and its row among the replacements or -1."""
    width = 1 + (text[0] >= 0xC0) + (text[0] >= 0xE0)
    for row in range(len(replacements)):
        matched = 0
        while matched < width and text[matched] == replacements[row, matched]:
            matched += 1
        if matched == width:
            return width, row
    return width, -1
