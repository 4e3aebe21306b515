"""Dates as catalogues and people spell them, read as intervals of years."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

OPEN = 9999
"""The latest year of something that has no known end, such as a journal that still appears."""
LAST_YEAR = 2099
DIGITAL_ERA = 1990
"""From this year on, a stray date on an old text is likelier that of its scan than of its printing."""
CIRCA_YEARS = 5
_LONGEST_SPELLING = 300


class Interval(NamedTuple):
    earliest: int | None
    latest: int


_UNKNOWN = re.compile(
    r"[\W_0ux]*|9999|\W*(?:n\W*[ad]|s\W*[ad]|nan|nat|null|none|nil|unknown|undated|no date|not known|tbd"
    r"|date unknown|date of publication not identified)\W*"
)
_GROUPED = re.compile(r"([12])[,.'’ ]?(\d{3})(?:[.,]0+)?")
_CLOCK = re.compile(r"(?:t|\b)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:z|[+-]\d\d:?\d\d))?")
_COMPACT = re.compile(r"(?<!\d)(1[4-9]\d\d|20\d\d)(?:0\d|1[0-2])[0-3]\d(?!\d)")
_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})([-/.])\d\d?\2\d\d?(?!\d)")
_BEFORE_CHRIST = re.compile(r"(\d{1,4})\??(?: ?- ?(\d{1,4})\??)? ?b\.? ?c\b\.?|(\d{1,4})\?? ?b\.?c\.?e")
_EARLY_YEAR = re.compile(r"(?:a\.? ?d\.? ?)(\d{1,3})|(\d{1,3}) ?(?:a\.? ?d|c\.?e)\.?|([1-9]\d\d)")
_CENTURY = re.compile(r"\b(\d\d?)(?:st|nd|rd|th)(?=(?:[ /-]+(?:or |to |and )?\w{3,4})?[ -]*c(?:ent|\b))")
_CENTURY_NAMES = {
    f"{name}teenth": f"{n}th" for n, name in enumerate(("fif", "six", "seven", "eigh", "nine"), 15)
}
_YEAR = re.compile(
    r"(?<!\d)(?:(?P<year>1\d{3}|20\d\d|9999)"
    r"(?:(?P<decade>'?s\b)|(?: ?- ?|/| or )(?P<short>\d\d?)(?![\da-z]))?"
    r"|(?P<known>[12]\d\d(?=[ux?_-])|[12]\d(?=[ux?_-]{2})|[12](?=uuu))[ux?_-]{1,3}(?![a-z]))(?!\d)"
)
_ROMAN_RUN = re.compile(r"(?<![a-z])m[mdclxvij., ]{1,30}(?![a-z])")
_ROMAN = re.compile(r"MM?(?:CM|CD|D?C{0,4})(?:XC|XL|L?X{0,4})(?:IX|IV|V?I{0,4})")
_ROMAN_VALUES = dict(zip("MDCLXVI", (1000, 500, 100, 50, 10, 5, 1), strict=True))
# "c1850", with nothing between, is a catalogue's copyright date and is exact.
_CIRCA = re.compile(r"(?:\b(?:c[. ]|ca\b|circa|about|around|approx\w*)|~)[. ]*\[?\d|\bor so\b")
_NO_END = re.compile(r"(?<!not )\b(?:after|since|post)\b|not before|\d{4}\]? ?(?:[-+]|onwards?)[\] .]*$"
                     r"|\d{4} ?(?:-|to) ?(?:present|date|now|uuuu|\?)|^>")  # fmt: skip
_NO_START = re.compile(r"(?<!not )\b(?:before|pre)\b|not after|^<")


def parse_interval(value: object) -> Interval | None:
    """The years that a value allows, or None if it names none.

    `1850`, `1850.0`, `12 May 1850`, `188u`, `1850s`, `c. 1850`, `1706 [1705]`, `1850-1915`, `1850-`,
    `MDCCLXXVI` and `19th century` are all understood. A year of two digits is not: its century is a guess.
    """
    if isinstance(value, date):
        return Interval(value.year, value.year)
    if isinstance(value, list | tuple):
        return _hull([interval for part in value if (interval := parse_interval(part))])
    spelled = str(value)
    return _parse(spelled) if len(spelled) <= _LONGEST_SPELLING else None


def says_unknown(value: object) -> bool:
    """Whether a value is one of the ways to say "no date", rather than a date that is misspelled."""
    return value is None or _UNKNOWN.fullmatch(str(value)[:_LONGEST_SPELLING].strip().lower()) is not None


def roman_year(numeral: str) -> int | None:
    """The year in `MDCCLXXVI` or `M.DCC.LXXVI.`, if it is one since printing began."""
    letters = re.sub(r"[., ]", "", numeral.upper()).replace("J", "I")
    if not _ROMAN.fullmatch(letters):
        return None
    values = [_ROMAN_VALUES[letter] for letter in letters]
    year = sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))
    return year if 1450 <= year <= LAST_YEAR and len(letters) > 2 else None


@lru_cache(maxsize=1 << 16)
def _parse(spelled: str) -> Interval | None:
    text = re.sub("[‐-―−]", "-", " ".join(spelled.lower().split())).strip("'\"=")
    if says_unknown(text):
        return None
    if grouped := _GROUPED.fullmatch(text):
        text = grouped[1] + grouped[2]
    text = _YEAR_FIRST.sub(r"\1", _COMPACT.sub(r"\1", _CLOCK.sub("", text))).strip()
    found = _hull(list(_intervals(text)))
    if found is None:
        return None
    earliest, latest = found
    if _NO_END.search(text):
        return Interval(earliest, OPEN)
    if _NO_START.search(text):
        return Interval(None, latest)
    if _CIRCA.search(text) and earliest is not None:
        return Interval(earliest - CIRCA_YEARS, min(OPEN, latest + CIRCA_YEARS))
    return found


def _intervals(text: str) -> Iterator[Interval]:
    for ancient in _BEFORE_CHRIST.finditer(text):
        yield Interval(-int(ancient[1] or ancient[3]), -int(ancient[2] or ancient[1] or ancient[3]))
    text = _BEFORE_CHRIST.sub("", text)
    if early := _EARLY_YEAR.fullmatch(text):
        year = int(early[1] or early[2] or early[3])
        yield Interval(year, year)
    if re.fullmatch(r"-\d{1,3}", text) and int(text) < -1:  # -1 is a common mark for "missing".
        yield Interval(int(text), int(text))
    for name, ordinal in _CENTURY_NAMES.items():
        text = text.replace(name, ordinal)
    for century in _CENTURY.findall(text):
        yield Interval(int(century) * 100 - 100, int(century) * 100 - 1)
    for run in _ROMAN_RUN.findall(text):
        if roman := roman_year(run):
            yield Interval(roman, roman)
    yield from map(_year_interval, _YEAR.finditer(text))


def _year_interval(found: re.Match[str]) -> Interval:
    if known := found["known"]:
        return Interval(int(known.ljust(4, "0")), int(known.ljust(4, "9")))
    year = int(found["year"])
    if found["decade"]:
        return Interval(year, year + (99 if year % 100 == 0 else 9))
    if short := found["short"]:
        end = int(found["year"][: -len(short)] + short)
        if end < year and ((year + 1) % 10 ** len(short) == int(short) or int(short) > 12):
            end += 10 ** len(short)  # 1899-00 and 1898-15 run into the next century; 1850-03 is March.
        return Interval(year, max(year, end))
    return Interval(year, year)


def _hull(intervals: list[Interval]) -> Interval | None:
    if not intervals:
        return None
    starts = [interval.earliest for interval in intervals if interval.earliest is not None]
    return Interval(min(starts, default=None), max(interval.latest for interval in intervals))
