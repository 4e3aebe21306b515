"""The settings of a corpus build."""

from typing import Annotated, Literal

from pydantic import Field

from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.era.settings import EraSettings
from erstwhile.settings import Settings

NEAR = 0.33

Share = Annotated[float, Field(ge=0, le=1)]
Subject = Literal[
    "science", "mathematics", "technology", "medicine", "agriculture", "law", "religion",
    "philosophy", "history", "society", "geography", "arts", "literature", "general",
]  # fmt: skip


class CleanSettings(Settings):
    """Changing one of these reads the sources again."""

    notices: bool = True
    """Cut licences, scanning notices, library stamps and transcribers' notes."""
    furniture: bool = True
    """Cut running heads, page numbers and lines of symbol debris."""
    unwrap: bool = True
    """Join wrapped lines and the words split at their ends. Verse and tables keep their lines."""
    long_s: bool = True
    """Mend long s misread as f ("fuch" for "such"), in documents that show the fault."""


class QualitySettings(Settings):
    """The defaults drop only what is unreadable or not English, so a clean corpus loses nothing."""

    languages: tuple[str, ...] = ("en",)
    """Languages to keep, as ISO 639-1 codes; [] keeps all. Anachronisms are found in English only."""
    subjects: tuple[Subject, ...] = ()
    """Subjects to keep; [] keeps all."""
    min_words: int = Field(1, ge=1)
    """The fewest words in a document."""
    max_words: int | None = Field(None, ge=1)
    """The most words in a document."""
    min_ocr: Share = 0.5
    """The lowest OCR score: our estimate of the share of words that were read rightly."""
    min_source_ocr: Share | None = None
    """The lowest OCR score by the source's own account, where it gives one."""
    max_ocr_disagreement: Share | None = None
    """The furthest that our OCR score may lie from the source's."""
    min_tokenizability: Share | None = None
    """The lowest tokenizability: 1.25 words for each estimated token, capped at 1."""
    min_alphanumeric: Share | None = None
    """The lowest share of letters and digits among the characters that are not spaces."""
    min_log_prior: float | None = Field(None, le=0)
    """The lowest mean log2 probability of a word in period English. Ordinary prose is near -10."""
    max_log_prior: float | None = Field(None, le=0)
    """The highest such mean."""
    log_prior_trim: float = Field(0, ge=0, lt=0.5)
    """The share of documents to drop at each end of the log prior's range, however good they are."""


class DuplicateSettings(Settings):
    identifiers: bool = True
    """Keep one of the documents that share an identifier, such as a barcode or an e-book number."""
    exact: bool = True
    """Keep one of the documents that have the same words."""
    near: Share = NEAR
    """Keep one of two books whose runs of four words overlap this much; more, if short. 0 keeps both."""
    repeated_in: int = Field(10, ge=0)
    """A paragraph found in this many documents stays only in the first. 0 keeps them all."""


class CorpusSettings(Settings):
    cutoff: int = Field(ge=1, le=2200)
    """Nothing written after this year is kept."""
    earliest: int | None = None
    """Nothing written before this year is kept."""
    heldout: float | None = Field(None, ge=0, le=0.5)
    """The share of text held out, in whole works. Unset: 5% of a small corpus, 1% of a large one."""
    max_failed_files: Share = 0.34
    """The build stops when more than this share of the files cannot be read."""
    max_failed_rows: Share = 0.01
    """A file counts as unreadable when more than this share of its rows are."""
    ray: str | None = None
    """Run on Ray: a running cluster's address, or "auto" on one of its nodes."""
    read: ReadSettings = ReadSettings()
    clean: CleanSettings = CleanSettings()
    quality: QualitySettings = QualitySettings()
    duplicates: DuplicateSettings = DuplicateSettings()
    anachronisms: EraSettings = EraSettings()
