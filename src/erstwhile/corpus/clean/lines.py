"""The lines of a batch, with the few facts about each that decide what is cut and what is joined."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from erstwhile.words import Bytes

ERASED = 0
"""The byte that overwrites what has been cut."""
MEASURED_UP_TO = 100
"""Longer lines are prose, and their characters are not counted."""

LINE = np.dtype(
    [
        ("start", np.int32),
        ("end", np.int32),
        ("indent", np.int32),
        ("document", np.int32),
        ("page", np.int32),  # How many pages the document has turned before it.
        ("blank_before", np.bool_),
        ("cut_before", np.bool_),
        ("opens_lower", np.bool_),
        ("unfinished", np.bool_),  # It ends in a letter, a comma or a hyphen.
        ("hyphen", np.uint8),  # The bytes of the hyphen that splits its last word.
        ("gaps", np.uint8),  # Runs of three spaces, as between the columns of a table.
        ("lower", np.uint8),
        ("upper", np.uint8),
        ("digits", np.uint8),
        ("odd", np.uint8),  # Symbols that OCR makes of specks.
        ("operators", np.uint8),
        ("key", np.uint32),  # A hash of its letters.
    ],
    align=True,
)
Lines = NDArray[np.void]


def _character_counts() -> NDArray[np.uint64]:
    """Each class counts in a byte of its own, so that one sum counts them all."""
    counts = np.zeros(256, np.uint64)
    classes = (range(97, 123), range(65, 91), range(48, 58), b"^~\\<>{}%#@`", b"=+|_$")
    for place, members in enumerate(classes):
        counts[list(members)] = 1 << 8 * place
    return counts


_COUNTS = _character_counts()


def find_lines(data: Bytes, offsets: NDArray[np.int64]) -> Lines:
    """The lines that hold text, less the space around them."""
    controls = np.flatnonzero(data < 13)
    breaks = controls[data[controls] >= 10]
    lines = np.zeros(len(breaks), LINE)
    return lines[: _describe(data, offsets, breaks, _COUNTS, lines)]


@njit(cache=True, inline="always")
def is_lower(byte: int) -> bool:
    return 97 <= byte <= 122


@njit(cache=True, inline="always")
def is_letter(byte: int) -> bool:
    return is_lower(byte | 32)


@njit(cache=True)
def _describe(
    data: Bytes,
    offsets: NDArray[np.int64],
    breaks: NDArray[np.int64],
    counts: NDArray[np.uint64],
    lines: Lines,
) -> int:
    found = document = page = begin = 0
    blank, cut = True, False
    for stop in breaks:
        if begin >= offsets[document + 1]:
            document, page, blank, cut = document + 1, 0, True, False
        start, end = begin, stop
        while start < end and data[start] <= 32:
            cut |= data[start] == ERASED
            start += 1
        while end > start and data[end - 1] <= 32:
            end -= 1
        if start < end:
            line = lines[found]
            line["start"], line["end"], line["indent"] = start, end, start - begin
            line["document"], line["page"] = document, page
            line["blank_before"], line["cut_before"] = blank, cut
            _describe_ends(data[start:end], line)
            if end - start <= MEASURED_UP_TO:
                _count_characters(data[start:end], counts, line)
            found += 1
            blank = cut = False
        else:
            blank = True
        if data[stop] == 12:
            page, blank, cut = page + 1, True, True
        begin = stop + 1
    return found


@njit(cache=True, inline="always")
def _describe_ends(text: Bytes, line: np.void) -> None:
    second = text[min(1, len(text) - 1)]
    accented_or_long_s = (text[0] == 0xC3 and second >= 0x9F) or (text[0] == 0xC5 and second == 0xBF)
    line["opens_lower"] = is_lower(text[0]) or accented_or_long_s or (text[0] == 0xEF and second == 0xAC)
    width = 0
    if len(text) > 3 and text[-3] == 0xE2 and text[-2] == 0x80 and text[-1] == 0x90:
        width = 3
    elif len(text) > 2 and text[-2] == 0xC2 and 0xAC <= text[-1] <= 0xAD:  # OCR's "¬", or a soft hyphen.
        width = 2
    elif len(text) > 1 and text[-1] == 45:
        width = 1
    if width and (is_letter(text[-1 - width]) or text[-1 - width] >= 0xA0):
        line["hyphen"] = width
    line["unfinished"] = line["hyphen"] > 0 or is_lower(text[-1]) or text[-1] == 44


@njit(cache=True, inline="always")
def _count_characters(text: Bytes, counts: NDArray[np.uint64], line: np.void) -> None:
    total = np.uint64(0)
    key = spaces = gaps = 0
    for byte in text:
        total += counts[byte]
        key = key * 33 + (byte | 32) if counts[byte] & np.uint64(0xFFFF) else key
        spaces = (spaces + 1 + 2 * (byte == 9)) * ((byte == 32) | (byte == 9))
        gaps += spaces == 3
    packed = np.int64(total)
    line["lower"], line["upper"], line["digits"] = packed, packed >> 8, packed >> 16
    line["odd"], line["operators"], line["gaps"], line["key"] = packed >> 24, packed >> 32, gaps, key
