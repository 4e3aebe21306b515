"""Dated terms: the shipped lexicon and the user's own.

A line of the shipped lexicon is `YEAR: term; term? (older sense); term??`. The year is the first in which
the term could be printed in its later sense. No question mark is tier 1: it had no earlier use. One is
tier 2: earlier uses are rare. Two are tier 3: an older sense is common. A tier 2 term falls to tier 3
where a word of its older sense stands near it.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from erstwhile.decoding import text_stream
from erstwhile.era.settings import EraSettings
from erstwhile.errors import UserError
from erstwhile.spreadsheets import Header, find_header, read_cells
from erstwhile.words import split

ALLOWED = 0
"""The tier of a term that is never evidence."""
NEVER = 9999
"""The year of a banned term."""
MAX_WORDS = 12
LEXICON_FILES = sorted((Path(__file__).parent / "lexicon").glob("*.txt"))

_ENTRY = re.compile(r"(?P<term>[^?(]+?)(?P<doubts>\?{0,2})(?: \((?P<sense>.+)\))?")
_COLUMNS = {
    "term": ("term", "terms", "word", "words", "phrase"),
    "year": ("year", "first year", "first_year", "date"),
    "tier": ("tier",),
}


class Term(NamedTuple):
    text: str
    year: int
    tier: int = 1
    older_sense: str = ""


@cache
def shipped_terms() -> tuple[Term, ...]:
    terms = []
    for path in LEXICON_FILES:
        for line in path.read_text(encoding="utf-8").splitlines():
            if not line.startswith("#"):
                year, _, entries = line.partition(": ")
                for entry in filter(None, map(_ENTRY.fullmatch, entries.split("; "))):
                    tier = 1 + len(entry["doubts"])
                    terms.append(Term(entry["term"], int(year), tier, entry["sense"] or ""))
    return tuple(terms)


def own_terms(settings: EraSettings) -> list[Term]:
    """The user's terms. Of two with the same words, the first counts, so the allowed come first."""
    terms = [_checked(Term(str(text), 0, ALLOWED), "anachronisms.allow") for text in settings.allow]
    terms += [_checked(Term(text, year), "anachronisms.terms") for text, year in settings.terms.items()]
    terms += [_checked(Term(text, NEVER), "anachronisms.banned") for text in settings.banned]
    return terms + [term for path in settings.term_files for term in read_terms(path)]


def read_terms(path: Path) -> Iterator[Term]:
    """A term on each line, or a table whose header names `term`, and perhaps `year` and `tier`."""
    with path.open("rb") as file:
        lines = list(text_stream(file))
    if any("\0" in line for line in lines):
        raise UserError(f"{path} is not text. Save it as CSV or plain text, in UTF-8.")
    header = _header(lines)
    columns = _columns(header.names) or {"term": 0}
    body = ("\n" if line.lstrip().startswith("#") else line for line in lines[header.line :])
    for line, row in read_cells(body, header):
        if isinstance(row, str):
            raise UserError(f"{path}, line {line}: {row}")
        cells = {name: row[at].strip() for name, at in columns.items() if at < len(row)}
        if any(cells.values()):
            yield _parse_row(cells, f"{path}, line {line}")


def _header(lines: list[str]) -> Header:
    """A plain list is a table of one column, in which nothing is a separator."""
    header = find_header(lines, lambda names: len(_columns(names)))
    # Below the first line, a lone "word" is one of the terms.
    if not header or (header.line > 1 and len(_columns(header.names)) == 1):
        return Header(0, "\0", [])
    return header if len(header.names) > 1 else header._replace(separator="\0")


def _columns(names: list[str]) -> dict[str, int]:
    """Where each column is, provided that one holds the terms."""
    plain = [name.strip("'").lower() for name in names]
    columns = {key: at for key, known in _COLUMNS.items() for at, name in enumerate(plain) if name in known}
    return columns if "term" in columns else {}


def _parse_row(cells: dict[str, str], place: str) -> Term:
    from erstwhile.era.dates import parse_interval

    text, year, tier = cells.get("term", ""), cells.get("year"), cells.get("tier") or "1"
    if len(cells) == 1 and re.search(r"[,;\t|]\s*\d{4}\b|^\d{4}\s*[,;\t|]", text):
        raise UserError(f"{place}: {text!r} looks like a row of a table. Begin the file with `term,year`.")
    interval = parse_interval(year) if year else None
    if year and interval is None:
        raise UserError(f"{place}: {year!r} is not a year. Write one such as 1954, or leave it empty.")
    if not (found := re.fullmatch(r"(?i)(?:tier\s*)?([123])(?:[.,]0+)?", tier)):
        raise UserError(f"{place}: {tier!r} is not a tier. Write 1, 2 or 3, or leave it empty.")
    return _checked(Term(text, interval.latest if interval else NEVER, int(found[1])), place)


def _checked(term: Term, place: str) -> Term:
    term = term._replace(text=" ".join(unicodedata.normalize("NFC", term.text).split()))
    words = split(term.text)
    if not 1 <= len(words.hashes) <= MAX_WORDS:
        raise UserError(f"{place}: {term.text[:80]!r} is not a term. Give 1 to {MAX_WORDS} words.")
    if words.ends[-1] - words.starts[0] == 1 < len(term.text.strip()):
        raise UserError(
            f"{place}: {term.text!r} would match one letter, since symbols are ignored. Remove it."
        )
    return term
