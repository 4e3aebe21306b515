"""A finished corpus: three Parquet tables that account for every document that was read."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from erstwhile.artifacts import read_manifest

Split = Literal["train", "heldout"]
TableName = Literal["documents", "dropped", "cuts"]

FAILURES = "failures.jsonl"
EXCERPT = 1000
"""How many characters of a dropped document are stored."""

DATE = pa.struct(
    [("earliest", pa.int16()), ("latest", pa.int16()), ("basis", pa.string()), ("quote", pa.string())]
)
_DESCRIPTION = [
    *((name, pa.string()) for name in ("id", "source", "title", "author")),
    ("year", pa.int16()),
    ("date_basis", pa.string()),
    ("date_quote", pa.string()),
    ("dates", pa.list_(DATE)),
    ("identifiers", pa.list_(pa.string())),
    *((name, pa.string()) for name in ("language", "subject", "source_subject")),
    *((name, pa.float32()) for name in ("ocr", "source_ocr", "tokenizability", "alphanumeric", "log_prior")),
    *((name, pa.int32()) for name in ("words", "long_s", "raw_bytes", "bytes")),
    ("work", pa.uint64()),
]
DOCUMENTS = pa.schema(
    [
        *_DESCRIPTION,
        ("split", pa.string()),
        ("first_page", pa.int32()),
        ("page_starts", pa.list_(pa.int32())),
        ("digest", pa.uint64()),
        ("text", pa.large_string()),
    ]
)
DROPPED = pa.schema([*_DESCRIPTION, *((name, pa.string()) for name in ("rule", "evidence", "excerpt"))])
CUTS = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "rule", "evidence")),
        ("not_before", pa.int16()),
        ("page", pa.int32()),
        ("bytes", pa.int32()),
        ("text", pa.large_string()),
    ]
)
SCHEMAS = {"documents": DOCUMENTS, "dropped": DROPPED, "cuts": CUTS}


def part_path(corpus: Path, table: str, part: int) -> Path:
    return corpus / table / f"part-{part:06}.parquet"


def read_batches(corpus: Path, table: TableName, columns: Sequence[str] | None) -> Iterator[pa.Table]:
    for part in sorted((corpus / table).glob("part-*.parquet")):
        with pq.ParquetFile(part) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns, use_threads=False)


def page_at(document: Mapping[str, Any], offset: int) -> int | None:
    """The page on which a byte of a kept document's text lies, if its source has pages."""
    first: int | None = document["first_page"]
    return None if first is None else first + bisect_right(document["page_starts"], offset)


class Corpus:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path, "corpus")

    def texts(self, split: Split | None = None) -> Iterator[str]:
        for batch in self.batches("documents", ["split", "text"]):
            for side, text in zip(batch["split"].to_pylist(), batch["text"].to_pylist(), strict=True):
                if split in (None, side):
                    yield text

    def batches(
        self, table: TableName = "documents", columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """A table a few megabytes at a time, always in the same order."""
        return read_batches(self.path, table, columns)

    def table(self, table: TableName = "documents", columns: Sequence[str] | None = None) -> pa.Table:
        """Whole columns in memory."""
        empty = SCHEMAS[table].empty_table()
        return pa.concat_tables([empty.select(columns) if columns else empty, *self.batches(table, columns)])

    def failures(self) -> list[dict[str, Any]]:
        """The `source`, `line` and `cause` of each file or row that could not be read."""
        with (self.path / FAILURES).open("rb") as rows:
            return [json.loads(row) for row in rows]

    def summary(self) -> dict[str, Any]:
        """What was `read`, what was `kept` in each split, and what each of the `rules` removed."""
        return self.manifest.facts
