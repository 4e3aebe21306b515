"""Finds the line or paragraph around a place in raw text. Every search is bounded, to stay linear."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

REACH = 1500
_BLANK_LINE = re.compile(rb"\n[ \t]*\n|\f")
_TEXT = re.compile(rb"\S")


def line_at(text: bytes, at: int) -> Span:
    """A line longer than the reach is cropped to it."""
    low, high = max(0, at - REACH), min(len(text), at + REACH)
    start = max(low, text.rfind(b"\n", low, at) + 1, text.rfind(b"\f", low, at) + 1)
    ends = (text.find(b"\n", at, high), text.find(b"\f", at, high))
    return start, min(end if end >= 0 else high for end in ends)


def paragraph_at(text: bytes, at: int) -> Span:
    """Where no blank line lies within reach on one side, the line's edge stands for it."""
    line_start, line_end = line_at(text, at)
    low = max(0, at - REACH)
    start = max((gap.end() for gap in _BLANK_LINE.finditer(text, low, at)), default=line_start if low else 0)
    gap = _BLANK_LINE.search(text, at, at + REACH)
    if text.count(b"\n", start, gap.start() if gap else at + REACH) > 20 or line_end - line_start > 200:
        return line_start, line_end  # Paragraphs are not parted by blank lines here.
    return start, gap.start() if gap else line_end


def paragraphs_from(text: bytes, at: int, end: int) -> Iterator[Span]:
    while found := _TEXT.search(text, at, end):
        at = min(paragraph_at(text, found.start())[1], end)
        yield found.start(), at
