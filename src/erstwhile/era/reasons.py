"""Puts evidence into words, and finds the weightiest term in those words again."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from erstwhile.era.evidence import TERM, WORD, YEAR
from erstwhile.era.lexicon import NEVER

MOST_NAMED = 5
WORDING = "modern wording"
_SELDOM = "words that period English seldom used: "
_LEADING = re.compile(
    rf'"(?P<term>.+?)" \((?P<year>\d+|banned)\)|the year (?P<number>\d+)'
    rf"|{_SELDOM}(?P<word>\w+)|(?P<other>[^;]+)"
)
_QUOTE = "; as in: "


class Mark(NamedTuple):
    """One piece of evidence. Its span is in bytes from the start of its document."""

    start: int
    end: int
    kind: int
    year: int
    tier: int
    term: str
    context: bytes

    def __str__(self) -> str:
        if self.kind == TERM:
            return f'"{self.term}" ({"banned" if self.year == NEVER else self.year})'
        return f"the year {self.term}" if self.kind == YEAR else self.term


def ranked(marks: Iterable[Mark]) -> list[Mark]:
    """Each term once: the firmest first, and of those the latest."""
    terms: dict[str, Mark] = {}
    for mark in sorted(marks, key=lambda mark: (mark.kind == WORD, mark.tier, -mark.year)):
        terms.setdefault(mark.term.lower(), mark)
    return list(terms.values())


def not_before(marks: Sequence[Mark]) -> int | None:
    """The first year in which a text with these ranked marks could be written, if they name one."""
    return marks[0].year if marks and marks[0].tier < 3 and marks[0].year != NEVER else None


def describe(marks: Sequence[Mark], quoting: bool = False) -> str:
    """The evidence of some ranked marks."""
    reasons = [str(mark) for mark in marks[:MOST_NAMED] if mark.kind != WORD]
    if words := [mark.term for mark in marks[:MOST_NAMED] if mark.kind == WORD]:
        reasons += [_SELDOM + ", ".join(words)] if marks[0].tier > 1 else []
    quote = _QUOTE + " ".join(marks[0].context.decode(errors="ignore").split()) if quoting and marks else ""
    return ("; ".join(reasons) or WORDING) + quote


def leading_term(description: str) -> tuple[str, int | None, str]:
    """The first term that a description names, its year, and the quotation at its end if it has one."""
    evidence, _, quote = description.partition(_QUOTE)
    found = _LEADING.match(evidence)
    if not found:
        return WORDING, None, quote
    year = found["year"] or found["number"] or ""
    term = found["term"] or found["number"] or found["word"] or found["other"]
    return term, int(year) if year.isdigit() else None, quote
