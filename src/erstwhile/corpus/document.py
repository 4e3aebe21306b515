"""What a reader hands to the build."""

from dataclasses import dataclass, field

PAGE_BREAK = "\f"
FILE_NAME = "file name"

# Bases of evidence that count only where nothing dates the edition itself.
SERIES = "start of a series"
DEATH = "author's death"
FOLDER = "folder name"
DIGITISED = "date of the file"


@dataclass(frozen=True, slots=True)
class DateEvidence:
    """One statement of when this edition was made."""

    earliest: int | None
    latest: int
    basis: str
    """Where it stands: manifest, row, catalogue, header, title page, file name, or one of the fallbacks."""
    quote: str
    """The words that it was read from."""


@dataclass(slots=True)
class Document:
    """One work, decoded but not yet cleaned."""

    id: str
    source: str
    """The file's path or address, followed by the member's name if it lies in an archive."""
    text: str
    """Pages, where the source has them, are parted by PAGE_BREAK."""
    title: str | None = None
    author: str | None = None
    dates: list[DateEvidence] = field(default_factory=list)
    first_page: int | None = None
    """The number of the first page; None where the source has no pages."""
    language: str | None = None
    subject: str | None = None
    ocr_score: float | None = None
    """The source's own confidence in its OCR, from 0 to 1."""
    identifiers: list[str] = field(default_factory=list)
    """Names that every copy of this scan or edition shares, such as `gutenberg:84`."""
    reflowed: bool = False
    """Whether the reader has joined wrapped lines already, so that each line end is the author's."""
    whole: bool = False
    """Whether the text begins where the work does, so that it may have a title page."""


@dataclass(frozen=True, slots=True)
class Failure:
    """A file or row that could not be read."""

    source: str
    line: int | None
    cause: str
    """What is wrong, and how to mend it."""

    def __str__(self) -> str:
        return (
            f"{self.source}, line {self.line}: {self.cause}" if self.line else f"{self.source}: {self.cause}"
        )
