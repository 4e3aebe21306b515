"""How sources are read."""

import codecs

from pydantic import Field, field_validator

from erstwhile.settings import Settings

MB = 1 << 20


class Columns(Settings):
    """Names of the columns in JSON, JSONL, CSV and Parquet rows, where they are not the usual ones."""

    text: str | None = None
    """The column of text. A dot reaches into a nested object, as in "record.body"."""
    year: str | None = None
    """The column that dates this edition, in any usual spelling."""
    id: str | None = None
    """The column that names each row."""
    title: str | None = None
    """The column of titles."""
    author: str | None = None
    """The column of authors."""
    language: str | None = None
    """The column of languages, as codes or names."""
    subject: str | None = None
    """The column of subjects."""
    ocr_score: str | None = None
    """The column of the source's confidence in its OCR, from 0 to 1 or to 100."""
    page: str | None = None
    """The column of page numbers."""


class ReadSettings(Settings):
    columns: Columns = Columns()
    trust_manifest: bool = False
    """Let a year in manifest.csv stand even where the text or its catalogue record names a later one."""
    encoding: str | None = None
    """The encoding of text files, if it is none of UTF-8, UTF-16, Latin-1 and Windows-1252."""
    unit_mb: float = Field(16, gt=0)
    """Larger files are shared among the workers in pieces of about this many megabytes."""
    max_document_mb: float = Field(200, gt=0)
    """The largest row, or file that must be read whole, in megabytes."""
    max_expansion: float = Field(100, ge=1)
    """How many times its own size a compressed file may unpack to, beyond its first 64 megabytes."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(
                f"there is no encoding {name!r}. Use a name such as cp1251 or mac_roman."
            ) from None

    @property
    def unit_bytes(self) -> int:
        return max(1, int(self.unit_mb * MB))

    @property
    def max_document_bytes(self) -> int:
        return int(self.max_document_mb * MB)
