"""The rows of a JSON, JSONL, CSV or Parquet file, compressed or not, with their columns as they stand."""

import io
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import orjson

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers.jsonl import parse_leniently, parse_lines
from erstwhile.corpus.readers.names import format_of
from erstwhile.corpus.readers.rows import holds_lines
from erstwhile.corpus.readers.settings import MB, ReadSettings
from erstwhile.corpus.readers.streams import (
    Allowance,
    BombError,
    damage_explained,
    damaged,
    decompressed,
    spooled,
)
from erstwhile.corpus.readers.unit import Share, UnreadableError, read_whole
from erstwhile.decoding import decode, text_stream
from erstwhile.errors import UserError, require_path
from erstwhile.spreadsheets import SEPARATORS, Header, read_cells

Records = Iterator[tuple[str, Any]]
"""Each row after its place, such as "line 7"."""
LONGEST_HEADING = 30


def holds_records(path: Path) -> bool:
    return format_of(path.name)[0] in ("jsonl", "json", "csv", "parquet")


def read_records(
    path: Path, settings: ReadSettings, read_table: Callable[[IO[str]], Records] | None = None
) -> Records:
    """The first fault raises a UserError. A file whose name says nothing else is taken for JSONL."""
    kind, compression = format_of(require_path(path).name)
    allowance = Allowance(path.stat().st_size, settings)
    try:
        with damage_explained(), path.open("rb") as packed:
            stream = decompressed(packed, compression, allowance)
            if kind == "csv":
                yield from (read_table or _any_table)(text_stream(stream, settings.encoding))
            elif kind == "parquet" and compression:
                with spooled(stream) as (copy, _):
                    yield from _parquet(copy)
            else:
                yield from _parquet(stream) if kind == "parquet" else _json(stream, kind, settings)
    except UnreadableError as error:
        raise UserError(str(Failure(str(path), error.line, error.cause))) from None
    except BombError as error:
        raise UserError(f"{path}: {error}") from None


def _json(stream: io.BufferedReader, kind: str | None, settings: ReadSettings) -> Records:
    stream = io.BufferedReader(stream, 4 * MB)  # To see past a long first line.
    start = decode(stream.peek(), settings.encoding).encode(errors="ignore")
    if holds_lines(start, "json" if kind == "json" else "jsonl"):
        for line, row in parse_lines(stream, Share(), settings):
            if isinstance(row, UnreadableError):
                raise row
            yield f"line {line}", row
        return
    data = read_whole(stream, settings)
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            value = parse_leniently(decode(data, settings.encoding))
        except UnreadableError as error:
            raise UnreadableError(f"{error.cause} Mend it there.", error.line) from None
    yield from ((f"item {n}", row) for n, row in enumerate(value if isinstance(value, list) else [value], 1))


def _parquet(stream: IO[bytes]) -> Records:
    import pyarrow as pa

    from erstwhile.corpus.readers.parquet import coarse_times, open_parquet

    try:
        batches = map(coarse_times, open_parquet(stream).iter_batches(256))
        rows = (row for batch in batches for row in batch.to_pylist())
        yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except pa.ArrowException as error:
        raise damaged(error) from None


def _any_table(lines: IO[str]) -> Records:
    """A table need have no header. One is wider than any title above it, and holds no sentence."""
    top = list(islice(lines, 5))
    separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in top))
    header: list[str] = []
    widest = 0
    for line, cells in read_cells(chain(top, lines), Header(0, separator, [])):
        if isinstance(cells, str):
            raise UnreadableError(cells, line)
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
