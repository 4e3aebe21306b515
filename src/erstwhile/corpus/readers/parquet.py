"""Parquet rows, read a few megabytes at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from erstwhile.corpus.readers.jsonl import Row
from erstwhile.corpus.readers.rows import documents
from erstwhile.corpus.readers.settings import MB
from erstwhile.corpus.readers.streams import damaged
from erstwhile.corpus.readers.unit import Item, Results, UnreadableError

_BATCH_BYTES = 4 * MB
_BATCH_ROWS = 4096


def read_parquet(item: Item) -> Results:
    try:
        yield from documents(item, _rows(item), place="row")
    except (pa.ArrowException, OverflowError) as error:
        raise damaged(error) from None


def open_parquet(source: Path | IO[bytes]) -> pq.ParquetFile:
    # Without buffer_size, Arrow loads a row group's whole column, which may be gigabytes.
    # In nanoseconds, Spark's timestamps from before 1677 would wrap round to other years.
    return pq.ParquetFile(source, buffer_size=MB, pre_buffer=False, coerce_int96_timestamp_unit="us")


def coarse_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Python's datetime cannot hold nanoseconds."""
    for place, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            coarse = batch.column(place).cast(pa.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(place, field.name, coarse)
    return batch


def _rows(item: Item) -> Iterator[Row]:
    file = open_parquet(item.stream)
    part, parts, _ = item.share
    start, stop = (file.metadata.num_rows * edge // parts for edge in (part, part + 1))
    end = 0
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        position, end = end, end + group.num_rows
        if end <= start or position >= stop:
            continue
        row_bytes = max(1, group.total_byte_size // group.num_rows)
        if row_bytes > item.settings.max_document_bytes:
            raise UnreadableError("its rows are larger than read.max_document_mb. Split them, or raise that.")
        size = min(_BATCH_ROWS, max(1, _BATCH_BYTES // row_bytes))
        for batch in map(coarse_times, file.iter_batches(size, [index], use_threads=False)):
            first = max(start, position)
            wanted = batch.slice(min(first - position, len(batch)), max(0, stop - first))
            names, columns = wanted.schema.names, [column.to_pylist() for column in wanted.columns]
            for number, values in enumerate(zip(*columns, strict=True), first + 1):
                yield number, dict(zip(names, values, strict=True))
            position += len(batch)
            if position >= stop:
                return
