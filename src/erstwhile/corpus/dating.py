"""Which year a document counts as: the latest credible year of this edition."""

from operator import attrgetter

from erstwhile.corpus.document import DateEvidence, Document

_latest = attrgetter("latest")


def decide(document: Document) -> DateEvidence | None:
    """The evidence that dates an uncleaned document, or None if it is undated."""
    return max(document.dates, key=_latest, default=None)
