"""Which year a document counts as: the latest credible year of this edition."""

from operator import attrgetter

from erstwhile.corpus.document import DEATH, DIGITISED, FILE_NAME, FOLDER, SERIES, DateEvidence, Document
from erstwhile.corpus.readers.title_page import Statement, statements
from erstwhile.era.dates import OPEN

_FALLBACKS = frozenset((SERIES, DEATH, FOLDER, DIGITISED))
_LONGEST_CAREER = 60
"""A preface or a letter dated more years than this after the edition is part of a story set in the future."""
_MISREAD = {"38", "28", "58", "68", "08", "09", "17", "35"}
"""A digit, and the higher one that OCR takes it for."""

_latest = attrgetter("latest")


def decide(document: Document) -> DateEvidence | None:
    """The evidence that dates an uncleaned document, or None if it is undated.

    What its title page says is added to `document.dates`. The latest statement about the edition wins.
    Only where there is none does a fallback count, such as the author's death.
    """
    dates = document.dates
    if document.whole:
        dates[:] = [date for date in dates if not _is_part_of_title(date, document)]
        dates += [printed for printed in _printed_dates(document) if printed not in dates]
    if len(dates) < 2:
        return dates[0] if dates else None
    # A later volume is not dated by its series' first year, nor an edition by a year before its editor lived.
    begun = max((date.earliest or -OPEN for date in dates if date.basis in (SERIES, DEATH)), default=-OPEN)
    direct = [
        date
        for date in dates
        if date.basis not in _FALLBACKS and (date.latest > begun or date.basis == "manifest")
    ]
    return max(direct or [date for date in dates if date.basis != DIGITISED] or dates, key=_latest)


def _is_part_of_title(date: DateEvidence, document: Document) -> bool:
    """A file may be named for what it is about, or for its number in Project Gutenberg."""
    if date.basis not in (FILE_NAME, FOLDER, DIGITISED):
        return False
    year = str(date.latest)
    if f"gutenberg:{year}" in document.identifiers:
        return True
    if "Project Gutenberg" in document.text[:1500] and date.quote.partition(".")[0].partition("-")[0] == year:
        return True
    return date.basis == FILE_NAME and year in (document.title or "") and bool(document.identifiers)


def _printed_dates(document: Document) -> list[DateEvidence]:
    printed = list(statements(document.text))
    if not printed:
        return []
    stated = [date.latest for date in document.dates if date.basis not in _FALLBACKS]
    imprints = [found.year for found in printed if found.basis == "title page" and found.alone]
    bound = max(stated + imprints or [d.latest for d in document.dates if d.basis == DEATH], default=None)
    confirmed = {found.year for found in printed} & set(stated)
    years = [found.year for found in printed]

    def credible(found: Statement) -> bool:
        misread = any(_misread(year, found.year) for year in (confirmed if found.alone else stated))
        if misread and years.count(found.year) == 1 and _is_ocr(document):
            return False
        return (
            found.basis in ("title page", "masthead")
            or bound is None
            or found.year <= bound + _LONGEST_CAREER
        )

    printed = [found for found in printed if credible(found)]
    if not stated and not any(found.alone for found in printed):
        printed = [found for found in printed if bound is not None and found.year > bound]
    latest = max(printed, key=lambda found: found.year, default=None)
    return [DateEvidence(latest.year, latest.year, latest.basis, latest.quote)] if latest else []


def _misread(true: int, read: int) -> bool:
    changed = [a + b for a, b in zip(str(true), str(read), strict=False) if a != b]
    return len(changed) == 1 and changed[0] in _MISREAD


def _is_ocr(document: Document) -> bool:
    """Proofread text has next to none of the marks that OCR makes of specks."""
    front = document.text[:12_000]
    return sum(map(front.count, "^•■»«£\\")) >= 5
