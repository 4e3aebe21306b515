"""What a manifest, a catalogue or a header says about a work."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from erstwhile.corpus.document import DEATH, DIGITISED, FILE_NAME, DateEvidence, Document
from erstwhile.era.dates import DIGITAL_ERA, parse_interval

_LONGEST_LIFE = 100
_LANGUAGES = {
    name: code
    for code, names in {
        "cy": "cym wel welsh",
        "da": "dan danish",
        "de": "deu ger german",
        "el": "ell gre greek",
        "en": "eng english",
        "es": "spa spanish",
        "fi": "fin finnish",
        "fr": "fra fre french",
        "hu": "hun hungarian",
        "it": "ita italian",
        "la": "lat latin",
        "nl": "nld dut dutch",
        "pl": "pol polish",
        "pt": "por portuguese",
        "ru": "rus russian",
        "sv": "swe swedish",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True, slots=True)
class Record:
    title: str | None = None
    author: str | None = None
    language: str | None = None
    subject: str | None = None
    dates: tuple[DateEvidence, ...] = ()
    identifiers: tuple[str, ...] = ()

    def __or__(self, other: "Record") -> "Record":
        """Both records as one. This one's words come first; all dates and identifiers are kept."""
        return Record(
            self.title or other.title,
            self.author or other.author,
            self.language or other.language,
            self.subject or other.subject,
            tuple(dict.fromkeys(self.dates + other.dates)),
            tuple(dict.fromkeys(self.identifiers + other.identifiers)),
        )

    def for_each_part(self) -> "Record":
        """What holds for each of many works in one file. A year in its name may be a cutoff, or a start."""
        dates = tuple(date for date in self.dates if date.basis not in (FILE_NAME, DIGITISED))
        return replace(self, dates=dates, identifiers=())


def dated(value: object, basis: str, label: str = "") -> tuple[DateEvidence, ...]:
    """The evidence in a stated date: one item, or none if it names no year."""
    interval = parse_interval(value)
    quote = tidy(f"{label}: {value}" if label else value)
    return (DateEvidence(*interval, basis, quote or ""),) if interval else ()


def dated_file(value: object, label: str) -> tuple[DateEvidence, ...]:
    """A date in the properties of a web page or an e-book. A recent one is only that of the file."""
    stated = dated(value, "header", label)
    return dated(value, DIGITISED, label) if stated and stated[0].latest >= DIGITAL_ERA else stated


def last_death(people: Iterable[tuple[str, int | None, int | None]]) -> tuple[DateEvidence, ...]:
    """An upper bound from the (name, birth, death) of all who wrote, edited or translated a work.

    One contributor with no dates may have lived at any time, and then there is no bound.
    """
    bounds, births = [], []
    for name, birth, death in people:
        if death is not None:
            bounds.append((death, f"{name} died in {death}"))
        elif birth is not None:
            bounds.append((birth + _LONGEST_LIFE, f"{name} was born in {birth}"))
        else:
            return ()
        births += [] if birth is None else [birth]
    if not bounds:
        return ()
    latest, quote = max(bounds)
    return (DateEvidence(max(births, default=None), latest, DEATH, quote),)


def tidy(value: object) -> str | None:
    """A field as one line of text. Lists are joined."""
    if isinstance(value, list):
        return "; ".join(filter(None, map(tidy, value))) or None
    return None if value is None else " ".join(str(value).split()) or None


@lru_cache(maxsize=1024)
def language_code(stated: str | None) -> str | None:
    """The first language named, as ISO 639-1 where it is a common one."""
    first = re.search(r"[^\W\d_]+", (stated or "").lower())
    if not first or first[0] in ("und", "mul", "unknown", "none", "nan", "na", "n"):
        return None
    return _LANGUAGES.get(first[0], first[0])


def describe(document: Document, record: Record) -> Document:
    """Fill in what a document does not say of itself."""
    document.title = document.title or record.title
    document.author = document.author or record.author
    document.language = document.language or record.language
    document.subject = document.subject or record.subject
    document.dates += record.dates
    document.identifiers += record.identifiers
    return document
