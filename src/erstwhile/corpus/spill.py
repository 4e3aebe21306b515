"""Regroups more rows than memory holds, by way of the disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erstwhile.artifacts import PARTIAL


def regroup(
    tables: Iterable[tuple[pa.Table, NDArray[np.integer]]], scratch: Path | None
) -> Iterator[pa.Table]:
    """Given tables with a bucket number for each row, yield the rows of each bucket in turn."""
    with TemporaryDirectory(PARTIAL, ".spill.", scratch) as folder:
        for table, buckets in tables:
            order = np.argsort(buckets, kind="stable")
            sizes = np.bincount(buckets)
            for bucket, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
                if len(rows):
                    _append(table.take(rows), Path(folder, f"{bucket:08}"))
        for path in sorted(Path(folder).iterdir()):
            yield _read(path)
            path.unlink()


def _append(table: pa.Table, path: Path) -> None:
    with path.open("ab") as file, pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)


def _read(path: Path) -> pa.Table:
    pieces = []
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            pieces.append(pa.ipc.open_stream(file).read_all())
    return pa.concat_tables(pieces)
