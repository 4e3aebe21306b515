"""Reads every text of a data set, whatever its columns are called: chat turns, prompts, choices."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers.jsonl import parse_leniently, read_rows
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.parquet import coarse_times, open_parquet
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.rows import holds_lines
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.decoding import decode, text_stream
from erstwhile.errors import UserError
from erstwhile.spreadsheets import SEPARATORS, Header, read_cells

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
        batches = map(coarse_times, open_parquet(path).iter_batches(256))
        rows = (row for batch in batches for row in batch.to_pylist())
        yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file ({error}). Fetch or write it again.") from None


def _table_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """A table need have no header. One is wider than any title above it, and holds no sentence."""
    with path.open("rb") as file:
        lines = text_stream(file)
        top = list(islice(lines, 5))
        separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in top))
        header: list[str] = []
        widest = 0
        for line, cells in read_cells(chain(top, lines), Header(0, separator, [])):
            if isinstance(cells, str):
                raise UserError(str(Failure(str(path), line, cells)))
            names = [cell.strip() for cell in cells]
            filled = sum(map(bool, names))
            if line <= len(top) and filled > widest and all(map(_is_heading, names)):
                header = [name if names.count(name) == 1 and name[:1] != "#" else "" for name in names]
            else:
                named = zip_longest(header[: len(cells)], cells)
                yield f"line {line}", {name or f"column {n}": cell for n, (name, cell) in enumerate(named, 1)}
            widest = max(widest, filled)


def _is_heading(cell: str) -> bool:
    return len(cell) <= LONGEST_HEADING and not cell.endswith((".", "?", "!"))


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
