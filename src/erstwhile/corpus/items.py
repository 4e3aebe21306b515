"""Reads every text of a data set, whatever its columns are called: chat turns, prompts, choices."""

import csv
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers.decoding import decode, text_stream
from erstwhile.corpus.readers.jsonl import parse_leniently, read_rows
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.rows import holds_lines
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.errors import UserError

LONGEST_HEADING, LABEL_WORDS = 30, 6
LABELS = frozenset(
    {"id", "uuid", "role", "from", "source", "url", "license", "licence", "model", "dataset", "file", "path"}
    | {"year", "date", "created", "created_at", "timestamp", "meta", "metadata", "provenance"}
)
"""Fields that describe a row and that no model is trained on."""


class Item(NamedTuple):
    """A document, or a row with all of its turns."""

    place: str
    fields: list[tuple[str, str]]
    """Each text, after its path in the row. A document has one, with an empty path."""
    row: Any


def read_items(path: Path) -> Iterator[Item]:
    """Rows are read whatever their columns. Anything else is read as a build would read it."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv"):
        rows = {".parquet": _parquet_rows, ".csv": _table_rows, ".tsv": _table_rows}.get(suffix, _json_rows)
        yield from (Item(place, list(_texts(row)), row) for place, row in rows(path))
        return
    settings = ReadSettings()
    for document in chain.from_iterable(read(unit, settings) for unit in list_sources([str(path)], settings)):
        if isinstance(document, Failure):
            raise UserError(str(document))
        yield Item(document.id, [("", document.text)], {"id": document.id, "text": document.text})


def _json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file:
        start = file.read(1 << 24)
    if holds_lines(start, "json" if path.suffix.lower() == ".json" else "jsonl"):
        yield from ((f"line {line}", row) for line, row in read_rows(path))
        return
    try:
        value = parse_leniently(decode(path.read_bytes()))
    except UnreadableError as error:
        raise UserError(f"{Failure(str(path), error.line, error.cause)} Mend it there.") from None
    yield from ((f"item {n}", row) for n, row in enumerate(value if isinstance(value, list) else [value], 1))


def _parquet_rows(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        rows = (row for batch in pq.ParquetFile(path).iter_batches(256) for row in batch.to_pylist())
        yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file ({error}). Fetch or write it again.") from None


def _table_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Short cells at the top are a header, or a title above one. A table need have neither."""
    csv.field_size_limit(2**31 - 1)
    with path.open("rb") as file:
        lines = text_stream(file)
        top = list(islice(lines, 5))
        separator = max(",;\t|", key=lambda mark: sum(mark in line for line in top))
        rows = csv.reader(chain(top, lines), delimiter=separator, skipinitialspace=True)
        header: list[str] = []
        line = 1
        for cells in rows:
            filled = sum(bool(cell.strip()) for cell in cells)
            if (
                line <= len(top)
                and filled > sum(map(bool, header))
                and max(map(len, cells)) <= LONGEST_HEADING
            ):
                names = [cell.strip() for cell in cells]
                header = [name if names.count(name) == 1 and name[:1] != "#" else "" for name in names]
            elif filled:
                named = zip_longest(header[: len(cells)], cells)
                yield f"line {line}", {name or f"column {n}": cell for n, (name, cell) in enumerate(named, 1)}
            line = rows.line_num + 1


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _texts(inner, f"{name}[{index}]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            # A column named "source" may as well hold the text that is translated or summed up.
            if str(key).lower() not in LABELS or (isinstance(inner, str) and inner.count(" ") >= LABEL_WORDS):
                yield from _texts(inner, f"{name}.{key}" if name else str(key))
