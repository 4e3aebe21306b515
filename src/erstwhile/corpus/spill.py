"""Regroups more rows than memory holds, by way of the disk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_WRITING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def regroup(
    tables: Iterable[tuple[pa.Table, NDArray[np.integer]]], scratch: Path | None
) -> Iterator[pa.Table]:
    """Given tables with a bucket number for each row, yield the rows of each bucket in turn."""
    starts: dict[int, list[int]] = defaultdict(list)
    # The file has no name, so even a killed process leaves nothing behind.
    with TemporaryFile(dir=scratch) as file:
        for table, buckets in tables:
            order = np.argsort(buckets, kind="stable")
            for bucket, rows in enumerate(np.split(order, np.cumsum(np.bincount(buckets))[:-1])):
                if len(rows):
                    starts[bucket].append(file.tell())
                    with pa.ipc.new_stream(file, table.schema, options=_WRITING) as stream:
                        stream.write_table(table.take(rows))

        def read(start: int) -> pa.Table:
            file.seek(start)
            return pa.ipc.open_stream(file).read_all()

        for bucket in sorted(starts):
            yield pa.concat_tables(map(read, starts[bucket]))
