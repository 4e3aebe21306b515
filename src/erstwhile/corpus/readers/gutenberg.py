"""What Project Gutenberg says of its books: in their headers, their file names and its catalogue.

Its release dates are those of the transcriptions, and are never read.
"""

import io
import re
from collections.abc import Iterator

from erstwhile.corpus.readers.record import Record, dated, language_code, last_death, tidy
from erstwhile.corpus.readers.settings import Columns, ReadSettings
from erstwhile.corpus.readers.tables import Table
from erstwhile.decoding import text_stream

CATALOGUE_NAMES = ("pg_catalog.csv", "pg_catalog.csv.gz")
_HEADER_CHARS = 20_000
_NAME = re.compile(r"(?:pg)?(\d{1,6})(?:-(?:0|8|h|utf8|images(?:-3)?))?(?:\.[a-z]\w*)+", re.IGNORECASE)
_START = re.compile(r"\*\*\* ?START OF TH[^*]{0,300}\*+|\*END\*? ?THE SMALL PRINT[^\n]*", re.IGNORECASE)
_FIELD = re.compile(r"\n *(Title|Author|Language|Original [Pp]ublication): *(.*(?:\n {2,}+(?![\w ]+:)\S.*)*)")
_COPYRIGHT = re.compile(r"Copyright\W{1,4}(?:[Cc]\W+)?(\d{4})")
_NUMBER = re.compile(r"\[E-?(?:book|text) ?#(\d+)\]", re.IGNORECASE)
_FIRST_LINE = re.compile(r"Project Gutenberg(?:'s)?(?: E-?(?:book|text))?(?: of|,)? ([^*\n]+)", re.IGNORECASE)
_LIFE = re.compile(r"(?:(\d{1,4})\??( BCE?)?)?-(?:(\d{1,4})\??( BCE?)?)?(?= *(?:\[|$))")


def ebook_number(file_name: str) -> int | None:
    """The number in a name such as 84.txt, 84-0.txt, 84-h.htm or pg84.epub."""
    found = _NAME.fullmatch(file_name)
    return int(found[1]) if found else None


def header_end(text: str) -> int:
    """Where the book begins, or 0 if no header is marked off."""
    markers = [
        found.end()
        for mark in re.finditer(r"\*(?:\*\* ?[Ss]|END)", text[:_HEADER_CHARS])
        if (found := _START.match(text, mark.start()))
    ]
    return max(markers, default=0)


def header_record(text: str) -> Record | None:
    """What the header says, or None if the text has no Gutenberg header."""
    top = text[:1500]
    if "Project Gutenberg" not in top and "PROJECT GUTENBERG" not in top:
        return None
    header = text[: header_end(text) or 3000]
    fields = {name.lower(): tidy(value) for name, value in reversed(_FIELD.findall(header))}
    title, author = fields.get("title"), fields.get("author")
    if not title and (
        named := [
            line for line in _FIRST_LINE.finditer(top) if re.search(r"(?i)(?:book|text) of|'s", line[0])
        ]
    ):
        title, _, by = (part.strip(" ,") for part in named[0][1].partition(" by "))
        author = author or by or None
    number = _NUMBER.search(header)
    dates = dated(fields.get("original publication"), "header", "Original publication")
    # Every old header claims a copyright in itself; only this line says that the book is still under one.
    if "COPYRIGHTED Project Gutenberg" in header:
        dates += dated(_COPYRIGHT.findall(header), "header", "still in copyright")
    return Record(
        title,
        author,
        language_code(fields.get("language")),
        dates=dates,
        identifiers=(f"gutenberg:{int(number[1])}",) if number else (),
    )


def catalogue_rows(stream: io.BufferedReader) -> Iterator[tuple[int, dict[str, str]]]:
    """The number and the row of each book of text in pg_catalog.csv."""
    for _, row in Table(text_stream(stream), "id", ReadSettings(), Columns(id="Text#")):
        if isinstance(row, dict) and row.get("Text#", "").isdecimal() and row.get("Type") == "Text":
            yield int(row["Text#"]), row


def catalogue_record(number: int, row: dict[str, str]) -> Record:
    people = [person.strip() for person in row.get("Authors", "").split(";") if person.strip()]
    lives = [_life(person) for person in people if "[Illustrator]" not in person]
    return Record(
        tidy(row.get("Title")),
        tidy([name for name, _, _ in lives[:1]]),
        language_code(row.get("Language")),
        tidy([row.get("Subjects"), row.get("LoCC")]),
        last_death(lives),
        (f"gutenberg:{number}",),
    )


def _life(person: str) -> tuple[str, int | None, int | None]:
    found = _LIFE.search(person)
    if not found:
        return person, None, None
    birth, death = (
        int(year) * (-1 if era else 1) if year else None
        for year, era in (found.group(1, 2), found.group(3, 4))
    )
    return person[: found.start()].strip(" ,"), birth, death
