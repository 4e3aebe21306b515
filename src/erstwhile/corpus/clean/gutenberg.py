"""Project Gutenberg's wrapping, in each of the forms that it has had since the 1990s."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice

from erstwhile.corpus.clean.paragraphs import Span, line_at, paragraph_at, paragraphs_from

HEADER_REACH = 30_000
FOOTER_REACH = 25_000
"""The licence is about 19,000 bytes long."""
SILENCE = 4000
"""No licence goes this many bytes without naming the project."""

_START = re.compile(rb"[ \t]*\*{3}\s*start of (th(e|is) )?(copyrighted )?proje[ck]t gutenberg", re.I)
_END = re.compile(
    rb"[ \t*_]*(end|ende|fin) (of|de|dieses) (th(e|is) )?(copyrighted )?proje[ck]t gutenberg", re.I
)
_TITLE_END = re.compile(rb"\*\*\*|\n[ \t]*\n")
_SMALL_PRINT_START = re.compile(rb"\*+ ?start\W{0,4}the small print", re.I)
_SMALL_PRINT_END = re.compile(rb"\*end\W{0,4}the small print.*", re.I)
_LICENCE = re.compile(rb"\W*the full project gutenberg\W{0,5}licen[cs]e\W*?\n", re.I)
_LICENCE_START = re.compile(rb"[* ]*start: full licen[cs]e", re.I)
_INSERT = re.compile(rb"<<THIS ELECTRONIC VERSION OF[^<>]{0,2000}>>")
_OWN_NAME = re.compile(rb"proje[ck]t\s+gutenberg|gutenberg\.(org|net)|gutenberg-tm", re.I)
_HEADER = re.compile(
    rb"\W*(title|author|editor|translator|illustrator|release date|posting date|last updated|language|edition"
    rb"|credits|original publication|character set encoding): |.{0,40}\[e-?(book|text) #\d"
    rb"|this file should be named|this e-?book is for the use of|copyright laws are changing"
    rb"|.{0,80}(electronic texts|etexts)",
    re.I,
)
_CREDIT = re.compile(
    rb"\W*(this \w+(-\w+)? (was |has been )?|e-?text |e-?book |html version |text file )?"
    rb"(produced|prepared|transcribed|scanned|typed|created|proofed|proofread|digitized|contributed|provided)"
    rb"( (and|&) \w+)? (by|from|for|at|with)\b|\W*credits:|.{0,400}(https?://|www\.|\w@\w)",
    re.I | re.S,
)


def wrapping(text: bytes, mentions: list[int]) -> list[Span]:
    """The spans to cut from one document, given where it says "Gutenberg". They may overlap."""
    named = [at for at in mentions if _OWN_NAME.search(text, max(0, at - 12), at + 14)]
    if not named:
        return []
    spans = sorted([*_marked(text, named), *(found.span() for found in _INSERT.finditer(text))])
    # Any other paragraph that names the project is the project's.
    starts, reached = [start for start, _ in spans], [0, *accumulate((end for _, end in spans), max)]
    strays = {paragraph_at(text, at) for at in named if at >= reached[bisect_right(starts, at)]}
    return sorted([*spans, *strays])


def _marked(text: bytes, named: list[int]) -> Iterator[Span]:
    """A file may hold several books, or a licence in its middle."""
    done = 0
    started = False
    for line in sorted({line_at(text, at)[0] for at in named}):
        if _START.match(text, line):
            header = 0 if not started and line < HEADER_REACH else _header_start(text, named, line, done)
            done, started = _after_credits(text, _after_marker(text, line)), True
            yield header, done
        elif line >= done and (_END.match(text, line) or _LICENCE.match(text, line)):
            opening = _LICENCE_START.search(text, max(0, line - 60), line)
            done = _end_of_licence(text, named, line)
            yield opening.start() if opening else line, done
    if not started:
        yield from _old_notices(text, named)


def _header_start(text: bytes, named: list[int], marker: int, done: int) -> int:
    """A later book's header opens by naming the project, a little above its marker."""
    return line_at(text, named[bisect_right(named, max(marker - 1200, min(done, marker)))])[0]


def _end_of_licence(text: bytes, named: list[int], at: int) -> int:
    """The licence lasts for as long as it keeps naming the project, or until another book starts."""
    for following in range(bisect_right(named, at), len(named)):
        if named[following] - at > SILENCE:
            break
        at = named[following]
        if _START.match(text, line := line_at(text, at)[0]):
            return line
    return len(text) if len(text) - at < SILENCE else paragraph_at(text, at)[1]


def _after_marker(text: bytes, start: int) -> int:
    """A long title wraps over several lines."""
    closing = _TITLE_END.search(text, text.index(b"***", start) + 6, start + 400)
    return line_at(text, closing.start() if closing else start)[1]


def _after_credits(text: bytes, at: int) -> int:
    for start, end in islice(paragraphs_from(text, at, len(text)), 6):
        if end - start > 800 or not (_CREDIT.match(text, start, end) or _OWN_NAME.search(text, start, end)):
            break
        at = end
    return at


def _old_notices(text: bytes, named: list[int]) -> Iterator[Span]:
    """Before there were start markers, a header ran up to the small print, or that stood at the end."""
    tail = max(0, len(text) - FOOTER_REACH)
    closing = _SMALL_PRINT_END.search(text, 0, HEADER_REACH)
    if closing and len(text[closing.end() : closing.end() + 2000].strip()) > 100:
        yield 0, _after_credits(text, closing.end())
        return
    header = 0
    if named[0] < 500:
        for start, end in paragraphs_from(text, 0, min(len(text), HEADER_REACH)):
            if _HEADER.match(text, start, end) or _OWN_NAME.search(text, start, end):
                header = end
            elif start - header > 600 or end - start > 200:
                break
        yield 0, _after_credits(text, header)
    if opening := _SMALL_PRINT_START.search(text, tail):
        # The appeal for donations comes first, and names the project every few lines.
        start = opening.start()
        for at in reversed(named):
            if 0 < start - at < 1200 and at > max(header, len(text) // 4):
                start = at
        yield paragraph_at(text, start)[0], len(text)
