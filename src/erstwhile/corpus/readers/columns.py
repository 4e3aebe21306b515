"""Which column holds what, in manifests and in rows, and the dates that those columns give."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from erstwhile.corpus.document import DEATH, DateEvidence
from erstwhile.corpus.readers.record import dated
from erstwhile.corpus.readers.settings import Columns
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.era.dates import DIGITAL_ERA, says_unknown

# Each role's usual names, likeliest first, without case, spaces or punctuation.
_USUAL_NAMES = {
    "file": "file filename filepath path files",
    "text": "text content fulltext body article rawtext ocrtext plaintext contents markdown",
    "id": "id identifier articleid docid documentid bookid",
    "title": "title booktitle headline shorttitle",
    "author": "author authors creator authorname byline",
    "language": "language lang languages language1",
    "subject": "subject subjects topic genre category",
    "ocr_score": "ocrscore ocrconfidence meanwcocr",
    "page": "page pg pagenumber",
    "year": "year editionyear publicationyear pubyear yearpublished yearofpublication publishedyear "
    "published publicationdate pubdate datepublished dateofpublication publisheddate originalpublication",
    "date": "date rawdate",
    "first_published": "firstpublished firstedition",
    "death": "authordeath authordeathyear authoryearofdeath deathyear",
}
_DATE_ROLES = ("year", "date", "first_published", "death")
_RANKS = {
    name: (role, rank) for role, names in _USUAL_NAMES.items() for rank, name in enumerate(names.split())
}


def plain_name(column: str) -> str:
    """`Publication Year (CE)` and `publication_year` are one name."""
    return re.sub(r"\([^()]*\)|[\W_]", "", column.casefold())


class Roles:
    """The columns of one table, by what they hold."""

    def __init__(self, names: Iterable[str], chosen: Columns | None = None) -> None:
        names = list(names)
        ranked = sorted(
            (name.count("."), known[1], known[0], name)
            for name in names
            if (known := _RANKS.get(plain_name(name)) or _RANKS.get(plain_name(name.rpartition(".")[2])))
        )
        self._columns: dict[str, list[str]] = {}
        for _, _, role, name in ranked:
            self._columns.setdefault(role, []).append(name)
        for role, wanted in chosen or ():
            if not wanted:
                continue
            # The user has ruled out the usual columns, which may well hold the year of the scan.
            for usual in _DATE_ROLES[:3] if role == "year" else [role]:
                self._columns.pop(usual, None)
            if found := [name for name in names if plain_name(name) == plain_name(wanted)]:
                self._columns[role] = [wanted] if wanted in found else found[:1]
        self._dates = [(role, name) for role in _DATE_ROLES for name in self._columns.get(role, ())]

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, role: str) -> str:
        """The column for a role; an empty name if there is none."""
        return self._columns.get(role, [""])[0]

    def used(self) -> set[str]:
        return {name for names in self._columns.values() for name in names}

    def dates(self, row: Mapping[str, Any], basis: str) -> list[DateEvidence]:
        """What a row's date columns say. A value that is neither a date nor "unknown" is an error."""
        found: list[DateEvidence] = []
        for role, name in self._dates:
            value = row.get(name)
            try:
                stated = _stated(name, tuple(value) if type(value) is list else value, role, basis)
            except (UnreadableError, TypeError):
                if role == "year" or (role == "date" and not found):
                    raise _not_a_year(name, value) from None
                continue
            # Beside a year, a plain "date" is often that of the download.
            if stated and not (role == "date" and found and stated.latest >= DIGITAL_ERA):
                found.append(stated)
        return found


@lru_cache(maxsize=1 << 16, typed=True)
def _stated(name: str, value: object, role: str, basis: str) -> DateEvidence | None:
    if evidence := dated(value, DEATH if role == "death" else basis, name):
        return evidence[0]
    if says_unknown(value) or str(value) == "-1":
        return None
    raise _not_a_year(name, value)


def _not_a_year(name: str, value: object) -> UnreadableError:
    return UnreadableError(
        f"{name} is {str(value)[:60]!r}, which names no year for certain. Write all four digits, "
        "as in 1850, 1850-1859 or c. 1850, or leave it empty."
    )
