"""In a book that bears a scanner's watermark, the pages on which OCR made nonsense of it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from erstwhile.corpus.clean.paragraphs import Span

_LONE_LINE = re.compile(rb"(?:\n[ \t]*\n|\f)([^\n\f]{6,32})(?=\n[ \t]*\n|\f)")
_NOT_LETTERS = re.compile(rb"[^a-z]+")
_FORMS = [
    {*pairwise(form)}
    for form in (
        b"digitized",
        b"digitizedby",
        b"bygoogle",
        b"google",
        b"digitizedbygoogle",
        b"digitizedbyvjooqic",
    )
]
_ALL_PAIRS = set().union(*_FORMS)


def garbled_watermarks(text: bytes) -> Iterator[Span]:
    """Short lines that share most of their pairs of letters with some form of the watermark."""
    for line in _LONE_LINE.finditer(text):
        pairs = {*pairwise(_NOT_LETTERS.sub(b"", line[1].lower()))}
        if len(pairs & _ALL_PAIRS) >= 4 and not line[1].rstrip().endswith((b".", b"!", b"?", b'"')):
            shared = ((len(pairs & form), len(pairs) + len(form)) for form in _FORMS)
            if any(common >= 8 or 2 * common >= 0.6 * total for common, total in shared):
                yield line.span(1)
