"""A corpus's documents, as the makers of rows read them."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow.parquet as pq

from erstwhile.corpus.store import Corpus
from erstwhile.synth.rows import Source

_COLUMNS = ("id", "title", "author", "year", "subject", "split", "first_page", "page_starts", "text")


@dataclass(frozen=True, slots=True)
class Book:
    id: str
    title: str | None
    author: str | None
    year: int | None
    subject: str | None
    heldout: bool
    first_page: int | None
    page_starts: list[int]
    """In characters."""
    text: str

    def source(self, at: int, passage: str) -> Source:
        page = None if self.first_page is None else self.first_page + bisect_right(self.page_starts, at)
        return Source(self.id, self.title, page, passage)


def parts_of(corpus: Corpus) -> list[Path]:
    return sorted((corpus.path / "documents").glob("part-*.parquet"))


def read_books(part: Path) -> Iterator[Book]:
    with pq.ParquetFile(part) as file:
        for group in range(file.num_row_groups):
            for row in file.read_row_group(group, _COLUMNS, use_threads=False).to_pylist():
                data = row["text"].encode() if row["page_starts"] else b""
                pages = (data[start:end] for start, end in pairwise([0, *(row["page_starts"] or ())]))
                row["page_starts"] = list(accumulate(len(page.decode(errors="ignore")) for page in pages))
                yield Book(heldout=row.pop("split") == "heldout", **row)
