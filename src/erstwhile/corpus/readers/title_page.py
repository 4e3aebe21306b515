"""The years that a work prints about itself at its front: imprints, copyrights, mastheads, dated prefaces.

A year counts only in one of those settings. Library stamps, transcribers' notes, lives, tables of contents
and running text all hold years too, and say nothing of the edition.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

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


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTH = rf"(?:{_MONTHS}|(?:jan|feb|mar|apr|aug|sept?|oct|nov|dec)\.)"
_DAY = r"(?:\d\d? ?(?:st|nd|rd|th|d)?)"
_FILLER = rf"(?:\W|\d{{4}}|{_DAY}(?!\d)|{_MONTH}|in|the|year|of|our|lord|and|for|a\.? ?d|c)"
_YEAR = re.compile(
    r"[12M](?<![^\W_].|[$£#/].)(?:(?<=1)[4-9]\d\d|(?<=2)0[0-3]\d|(?<=M)[., ]{0,2}[DCM][MDCLXVIJ., ]{1,22})"
    r"(?![^\W_]|%|[,.]\d{3}\b)"
)
_CLAIM = re.compile(
    r"(?:(?<![a-z])(?:[co][o0][pf]y ?r\w{3,6}|copr\.|published|reprinted|printed|printing|impression"
    r"|edition|issued|reissued"
    rf"|revised|imprinted|act of (?:the )?(?:congress|parliament of canada))|©|\(c\)){_FILLER}{{0,40}}+$",
    re.IGNORECASE,
)
_SOURCE_EDITION = re.compile(
    r"(?:transcribed|scanned|taken|produced|prepared|reprinted|^\W*)\s*from (?:the|an?) "
    r"(?:[^.\d]{0,40}edition\W+(?:of )?$|$)"
    r"|e-?(?:text|book) was produced from (?!images|scans|page)[^.]{0,80}$",
    re.IGNORECASE,
)
_OLD_IMPRINT = re.compile(r"(?:[A-Z]{4}|London)[,:] *Printed (?:for|by) [^\n]{0,250}$")
_DATE_BEFORE = re.compile(
    rf"(?:{_MONTH}|spring|summer|autumn|christmas|easter)[\W_]{{0,3}}(?:{_DAY}[\W_]{{1,3}})?$", re.I
)
_PUBLISHER = _words(
    r"co\.|& ?co|company|sons?|brothers|bros|press|printed|printers?|publishe(?:d|rs?)|publishing"
    r"|booksellers?|sold by|ltd"
    r"|limited|street|row|square|broadway|avenue|printing office|verlag|libraire|librairie|[ée]diteurs?"
)
_CITY = _words(
    "london|new[ -]york|boston|philadelphia|chicago|edinburgh|glasgow|dublin|oxford|cambridge|paris"
    "|washington|cincinnati|baltimore|toronto|leipzig|berlin|calcutta|melbourne|sydney|san francisco"
    "|hartford|albany|indianapolis"
)
_STAMP = _words(
    r"librar(?:y|ies)|gift|bequest|bequeathed|presented|donated|class of|fund|foundations?|received|rec'd"
    r"|accession\w*|purchased?|bought|due|deposited|withdrawn|transferred|libris|born|died|founded"
    r"|established|incorporated|memory|medal|exposition|exhibition"
)
_DIGITAL = _words(
    r"transcriber\W?s?|e-?texts?|e-?books?|gutenberg|digiti[sz]\w+|electronic|scanned|proofread\w*|html|https?|www"
    r"|microfilm\w*|jstor|google|internet|online|posted|release date|not copied|cover (?:art|image)"
)
_PERIODICAL = _words(r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|vol(?:ume)?\.? ?[\divxlc]+\W+no\.? ?\d+")
_PREFACE = re.compile(
    r"^[^\w\n]*+_?(?:[\w'’]++ ){0,3}"
    r"(?:preface|foreword|introduction|note|dedication|advertisement|postscript)\b[^\n]{0,50}$",
    re.I | re.M,
)
_CHAPTER = re.compile(r"^[^\w\n]*+_?(?:chapter|letter) \w+", re.IGNORECASE | re.MULTILINE)
_PROSE = re.compile(r"(?: [a-z]+,?){5}")
_GOOGLE_NOTICE_END = re.compile(r"books ?\. *google *\. *com")


def statements(text: str) -> Iterator[Statement]:
    start = header_end(text)
    size = _BOOK_FRONT_CHARS if len(text) > _BOOK_CHARS else _FRONT_CHARS
    front = text[start : start + size]
    if "oogle" in front and (notices := list(_GOOGLE_NOTICE_END.finditer(front, 0, 6000))):
        front = front[notices[-1].end() :]
    for found, _ in zip(_YEAR.finditer(front), range(_MOST_YEARS), strict=False):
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
        return [_plain(line) for line in reversed(lines) if re.search(r"\w\w", line)][:count]

    def below(self) -> str:
        return self.front[self.line_end : self.line_end + 200].lstrip().partition("\n")[0]

    def lead(self) -> str:
        """The paragraph so far."""
        return _plain(re.split(r"\n\s*\n", self.front[max(0, self.at - 400) : self.at])[-1])

    def in_prose(self) -> bool:
        """Whether the line is part of running text, be it only the last word."""
        previous = self.front[max(0, self.line_start - 200) : self.line_start].rsplit("\n", 2)[-2:][0].strip()
        runs_on = bool(_PROSE.search(previous)) and (previous[-1].isalpha() or previous[-1] == ",")
        runs_on = runs_on or (
            len(previous) > 55 and not previous.endswith(".") and bool(_PROSE.search(self.lead()))
        )
        return runs_on or bool(_PROSE.search(self.before)) or bool(_PROSE.search(f" {self.after}"))

    def is_early(self) -> bool:
        lines = self.front[: self.line_start].split("\n")
        return sum(len(line) for line in lines if _PROSE.search(line)) < _PROSE_BEFORE_TITLE


def _plain(text: str) -> str:
    """Without the marks of emphasis, and with single spaces."""
    return " ".join(f"{text}.".replace("_", "").replace("*", "").replace("#", "").split())[:-1]


def _setting(spot: _Spot, year: int, length: int) -> tuple[str, bool] | None:
    """The kind of statement that a year stands in, if any, and whether that can date a work alone."""
    if spot.at < _TOP_CHARS:
        named = _SOURCE_EDITION.search(spot.lead()[-130:])
        if named and (
            not named[0].lower().endswith((" the ", " a ", " an "))
            or "edition" in spot.front[spot.at : spot.at + 90].lower()
        ):
            return ("title page", True) if year < DIGITAL_ERA else None
        if (
            _DATE_BEFORE.search(spot.before[-40:])
            and _PERIODICAL.search(spot.before[-70:])
            and not spot.in_prose()
        ):
            return "masthead", length < _BOOK_CHARS  # A bound volume has later issues.
    if spot.at < 3 * _TOP_CHARS and _OLD_IMPRINT.search(spot.lead()):
        return "title page", spot.is_early()
    if not spot.is_short:
        return None
    if _is_claim(spot):
        return "title page", spot.is_early()
    if not spot.ends_line or year >= DIGITAL_ERA or spot.in_prose():
        return None
    if _DATE_BEFORE.search(spot.before):
        return _dateline(spot, length < _LETTER_CHARS)
    return ("title page", spot.is_early()) if _is_imprint(spot) else None


def _is_claim(spot: _Spot) -> bool:
    """Such as "Copyright, 1912, by", "Third ,, 1914" under "Second Impression", or "Reprinted 1956"."""
    before = spot.before
    if re.fullmatch(r"\W*(?:\w+(?:st|nd|rd|th)\W*)?(?:,,|\"|″)\W*|(?:\d{4}\W+)*", before):
        above = spot.above(4)
        ditto = bool(re.search(r",,|\"|″", before))
        before = next((line for line in above[: 4 if ditto else 1] if _CLAIM.search(line)), "")
    claim = _CLAIM.search(before)
    if not claim or _DIGITAL.search(f"{spot.lead()} {spot.after}"):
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
        if _STAMP.search(line) or _DIGITAL.search(line) or _PREFACE.match(line):
            return False
        if _PUBLISHER.search(line):
            return True
    nearby = " ".join([*spot.above(5), spot.below()])
    if _STAMP.search(nearby) or _PROSE.search(" ".join(lines[:1])):
        return False
    if _CITY.search(" ".join(lines[:3])):
        return bare or len(spot.before.split()) <= 3 or ":" in spot.before
    return bare and (spot.roman or (spot.at < _TOP_CHARS and bool(re.search(r"(?i)\bby\b", nearby))))


def _dateline(spot: _Spot, short: bool) -> tuple[str, bool] | None:
    """A place and a day: at the head of a letter or a magazine, or at the foot of a preface."""
    if _STAMP.search(" ".join([spot.before, *(line for line in spot.above(4) if not _PROSE.search(line))])):
        return None
    if _DIGITAL.search(" ".join([spot.before, *spot.above(2)])):
        return None
    earlier = spot.front[: spot.line_start]
    headings = list(_PREFACE.finditer(earlier))
    preface = earlier[headings[-1].end() :] if headings else ""
    if _PROSE.search(preface) and not _CHAPTER.search(preface):
        return "preface", False  # Later editions keep the old prefaces.
    if spot.at < _TOP_CHARS and "," in spot.before and not _CHAPTER.search(earlier):
        magazine = bool(re.search(r"(?i)\b(?:vol|no)\. ?[\divxlc]", spot.front[:_TOP_CHARS]))
        return "masthead" if magazine else "dateline", magazine or (short and not _PROSE.search(earlier))
    return None
