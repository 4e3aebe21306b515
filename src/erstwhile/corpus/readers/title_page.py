"""The years that a work prints about itself at its front: imprints, copyrights, mastheads, dated prefaces.

A year counts only in one of those settings. Library stamps, transcribers' notes, lives, tables of contents
and running text all hold years too, and say nothing of the edition.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from erstwhile.corpus.readers import cues
from erstwhile.corpus.readers.gutenberg import header_end
from erstwhile.era.dates import DIGITAL_ERA, roman_year

_FRONT_CHARS = 12_000
_BOOK_FRONT_CHARS = 40_000
"""A preface is dated at its foot, which in a long book may lie this far in."""
_BOOK_CHARS = 150_000
_TOP_CHARS = 1500
_SHORT_LINE = 100
_PROSE_BEFORE_TITLE = 2500
"""After this much running text an imprint is likelier a citation of some older book."""
_LETTER_CHARS = 20_000
_MOST_YEARS = 150


class Statement(NamedTuple):
    year: int
    basis: str
    quote: str
    alone: bool
    """Whether it may date a work that nothing else dates, and not merely make a stated year later."""


def statements(text: str) -> Iterator[Statement]:
    start = header_end(text)
    size = _BOOK_FRONT_CHARS if len(text) > _BOOK_CHARS else _FRONT_CHARS
    front = text[start : start + size].replace("\xa0", " ")
    if "oogle" in front and (notices := list(cues.GOOGLE_NOTICE_END.finditer(front, 0, 6000))):
        front = front[notices[-1].end() :]
    for found in islice(cues.YEAR.finditer(front), _MOST_YEARS):
        year = int(found[0]) if found[0].isdigit() else roman_year(found[0])
        if year and (setting := _setting(_Spot(front, found), year, len(text))):
            spot = front[max(front.rfind("\n", 0, found.start()) + 1, found.start() - 70) : found.end()]
            yield Statement(year, setting[0], " ".join(spot.split()), setting[1])


class _Spot:
    """The surroundings of one year."""

    def __init__(self, front: str, found: re.Match[str]) -> None:
        self.front, self.at, self.roman = front, found.start(), not found[0].isdigit()
        self.line_start = front.rfind("\n", 0, self.at) + 1
        self.line_end = end if (end := front.find("\n", found.end())) >= 0 else len(front)
        self.before = _plain(front[max(self.line_start, self.at - 300) : self.at])
        self.after = _plain(front[found.end() : min(self.line_end, found.end() + 200)]).strip()
        self.is_short = len(self.before) + len(self.after) < _SHORT_LINE
        self.ends_line = not self.after.strip(" .,;:)]|*")

    def above(self, count: int) -> list[str]:
        """The nearest lines above that hold anything, nearest first."""
        lines = self.front[max(0, self.line_start - 1200) : self.line_start].splitlines()
        return list(islice((_plain(line) for line in reversed(lines) if cues.WORD.search(line)), count))

    def below(self) -> str:
        return self.front[self.line_end : self.line_end + 200].lstrip().partition("\n")[0]

    def lead(self) -> str:
        """The paragraph so far."""
        return _plain(re.split(r"\n\s*\n", self.front[max(0, self.at - 400) : self.at])[-1])

    def follows(self, word: str) -> bool:
        """A quick test, which spares most years the slow ones."""
        return word in self.front[max(0, self.at - 270) : self.at].lower()

    def in_prose(self) -> bool:
        """Whether the line is part of running text, be it only the last word."""
        previous = self.front[max(0, self.line_start - 200) : self.line_start].rsplit("\n", 2)[-2:][0].strip()
        runs_on = bool(cues.PROSE.search(previous)) and (previous[-1].isalpha() or previous[-1] == ",")
        runs_on = runs_on or (
            len(previous) > 55 and not previous.endswith(".") and bool(cues.PROSE.search(self.lead()))
        )
        return runs_on or bool(cues.PROSE.search(self.before)) or bool(cues.PROSE.search(f" {self.after}"))

    def is_early(self) -> bool:
        lines = self.front[: self.line_start].split("\n")
        return sum(len(line) for line in lines if cues.PROSE.search(line)) < _PROSE_BEFORE_TITLE


def _plain(text: str) -> str:
    """Without the marks of emphasis, and with single spaces."""
    return " ".join(f"{text}.".replace("_", "").replace("*", "").replace("#", "").split())[:-1]


def _setting(spot: _Spot, year: int, length: int) -> tuple[str, bool] | None:
    """The kind of statement that a year stands in, if any, and whether that can date a work alone."""
    if _names_the_source(spot):
        return ("title page", True) if year < DIGITAL_ERA else None
    if _is_masthead(spot):
        return "masthead", length < _BOOK_CHARS  # A bound volume has later issues.
    if spot.at < 3 * _TOP_CHARS and spot.follows("printed ") and cues.OLD_IMPRINT.search(spot.lead()):
        return "title page", spot.is_early()
    if not spot.is_short and not spot.before.lower().startswith(("copyright", "©", "entered")):
        return None
    if _is_claim(spot):
        return "title page", spot.is_early()
    if not spot.ends_line or year >= DIGITAL_ERA or spot.in_prose():
        return None
    if cues.DATE_BEFORE.search(spot.before[-25:]):
        return _dateline(spot, length < _LETTER_CHARS)
    if _is_imprint(spot):
        return "title page", spot.is_early()
    signed = cues.PLACE.fullmatch(spot.before) and _dateline(spot, short=False)
    return signed if signed and signed[0] == "preface" else None


def _names_the_source(spot: _Spot) -> bool:
    """Such as "Transcribed from the 1919 edition", the one remark of a transcriber that dates the text."""
    named = spot.at < _TOP_CHARS and spot.follows("from") and cues.SOURCE_EDITION.search(spot.lead()[-130:])
    if not named:
        return False
    edition_follows = "edition" in spot.front[spot.at : spot.at + 90].lower()
    return edition_follows or not named[0].lower().endswith((" the ", " a ", " an "))


def _is_masthead(spot: _Spot) -> bool:
    line = spot.before[-70:]
    if spot.at >= _TOP_CHARS or not any(word in line.lower() for word in ("day", "vol")):
        return False
    return bool(cues.PERIODICAL.search(line) and cues.DATE_BEFORE.search(line)) and not spot.in_prose()


def _is_claim(spot: _Spot) -> bool:
    """Such as "Copyright, 1912, by", "Third ,, 1914" under "Second Impression", or "Reprinted 1956"."""
    before = spot.before
    if re.fullmatch(r"\W*(?:\w+(?:st|nd|rd|th)\W*)?(?:,,|\"|″)\W*|(?:\d{4}\W+)*", before):
        above = spot.above(4)
        ditto = bool(re.search(r",,|\"|″", before))
        before = next((line for line in above[: 4 if ditto else 1] if cues.CLAIM.search(line)), "")
    claim = any(cue in before.lower() for cue in cues.CLAIM_CUES) and cues.CLAIM.search(before)
    if not claim or cues.DIGITAL.search(f"{spot.lead()} {spot.after}"):
        return False
    if any("transcriber" in line.lower() for line in spot.above(1)):
        return False
    if claim[0].lower().startswith("act of"):
        return "entered" in spot.lead().lower()
    opens_line = len(before[: claim.start()].split()) <= 6 and not re.search(r"\b(?:was|were|be)\b", before)
    return (
        opens_line
        and (claim.start() < 3 or not spot.in_prose())
        and (before[:1].isupper() or not spot.in_prose())
    )


def _is_imprint(spot: _Spot) -> bool:
    """A year that ends a publisher's address, or stands by itself under the title and the author."""
    if re.search(r"\d ?[-–—]+ ?$|\bno\.? ?$|\bp\. ?$|\.{3}|\. \. ", spot.before, re.IGNORECASE):
        return False
    bare = not re.search(r"\w", re.sub(r"(?i)a\. ?d\.|anno|dom(?:ini)?", "", spot.before))
    lines = spot.above(5) if bare else [spot.before]
    if not bare and not (
        spot.before.rstrip()[-1:] in ",.:;"
        or spot.before.isupper()
        or spot.roman
        or re.search(r"(?i)street $", spot.before)
    ):
        return False
    for line in lines:
        if cues.STAMP.search(line) or cues.DIGITAL.search(line) or cues.PREFACE.match(line):
            return False
        if cues.PUBLISHER.search(line):
            return True
    nearby = " ".join([*spot.above(5), spot.below()])
    if cues.STAMP.search(nearby) or cues.PROSE.search(" ".join(lines[:1])):
        return False
    if cues.CITY.search(" ".join(lines[:3])):
        return bare or len(spot.before.split()) <= 3 or ":" in spot.before
    return bare and (spot.roman or (spot.at < _TOP_CHARS and bool(re.search(r"(?i)\bby\b", nearby))))


def _dateline(spot: _Spot, short: bool) -> tuple[str, bool] | None:
    """A place and a day: at the head of a letter or a magazine, or at the foot of a preface."""
    if cues.STAMP.search(
        " ".join([spot.before, *(line for line in spot.above(4) if not cues.PROSE.search(line))])
    ):
        return None
    if cues.DIGITAL.search(" ".join([spot.before, *spot.above(2)])):
        return None
    earlier = spot.front[: spot.line_start]
    headings = list(cues.PREFACE.finditer(earlier))
    preface = earlier[headings[-1].end() :] if headings else ""
    if cues.PROSE.search(preface) and not cues.CHAPTER.search(preface):
        return "preface", False  # Later editions keep the old prefaces.
    if spot.at < _TOP_CHARS and "," in spot.before and not cues.CHAPTER.search(earlier):
        magazine = bool(re.search(r"(?i)\b(?:vol|no)\. ?[\divxlc]", spot.front[:_TOP_CHARS]))
        return "masthead" if magazine else "dateline", magazine or (short and not cues.PROSE.search(earlier))
    return None
