"""How often each word, pair or triple of words occurs, by source and decade."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from erstwhile.artifacts import atomic, write_text
from erstwhile.corpus.explore import counting
from erstwhile.corpus.explore.cache import derived
from erstwhile.corpus.explore.counting import CELL, PLACES, count_stretch, stretches
from erstwhile.corpus.sources import shared_folder
from erstwhile.corpus.spill import regroup
from erstwhile.corpus.store import Corpus
from erstwhile.corpus.workers import start_workers
from erstwhile.errors import UserError
from erstwhile.progress import progress
from erstwhile.words import Hashes, combine, hash_words

VERSION = 1
NAMES = {1: "words", 2: "pairs", 3: "triples"}
BUCKET_ROWS = 1 << 18
SCHEMA = pa.schema(
    {
        "phrase": pa.string(),
        "source": pa.string(),
        "decade": pa.int16(),
        "count": pa.int64(),
        "documents": pa.int64(),
    }
)
_TOTALS = ["phrase", "count", "documents"]


class Census:
    """The phrases of one length in a corpus's kept text. Each stretch of the corpus is counted apart."""

    def __init__(self, corpus: Path | str, length: int = 1, *, workers: int | None = None) -> None:
        if length not in NAMES:
            raise UserError(f"The census has phrases of 1, 2 or 3 words, not {length}. Choose one of those.")
        self.corpus, self.length, self._workers = Corpus(corpus), length, workers
        self.stretches = stretches(self.corpus)
        self._folder = derived(self.corpus, NAMES[length], (VERSION, counting.STRETCH_BYTES), self._count)
        self._parts = self._parts_in(self._folder)
        self.shared_folder = (self._folder / "shared-folder.txt").read_bytes().decode()

    def cells(self) -> pa.Table:
        """The `words` and `documents` of each `source` and `decade`."""
        return total(pa.concat_tables(_read(part, "cells") for part in self._parts), CELL)

    def find(self, words: Sequence[str]) -> Iterator[pa.Table | None]:
        """For each stretch, the rows of one phrase, if it has any. `counting.spell` spells the words."""
        for part in self._parts:
            vocabulary = _read(part, "words")["word"]
            ids = [pc.index(vocabulary, word).as_py() for word in words]
            rows = _rows_of(part, ids) if min(ids) >= 0 else ()
            yield _spelt_out(rows, vocabulary, _read(part, "cells")) if len(rows) else None

    def batches(self) -> Iterator[pa.Table]:
        """The whole census as tables of SCHEMA. All the rows of a phrase are in one table."""
        return (total(bucket, ["phrase", *CELL]) for bucket in self._buckets(SCHEMA.names))

    def totals(self) -> Iterator[pa.Table]:
        """The `count` and `documents` of each `phrase` in the whole corpus, in tables of bounded size."""
        return map(_by_phrase, self._buckets(_TOTALS))

    def _buckets(self, columns: list[str]) -> Iterator[pa.Table]:
        rows = sum(pq.read_metadata(part / "counts.parquet").num_rows for part in self._parts)
        buckets = min(rows // BUCKET_ROWS + 1, 0xFFFF)
        # The system's temporary folder may be small, or held in memory.
        scratch = self._folder if os.access(self._folder, os.W_OK) else None
        with progress("Merging the counts", 2 * rows) as bar:

            def dealt() -> Iterator[tuple[pa.Table, NDArray[np.uint16]]]:
                for table, keys in map(_keyed, self._parts):
                    yield table.select(columns), (keys % buckets).astype(np.uint16)
                    bar.advance(len(table))

            for bucket in regroup(dealt(), scratch):
                yield bucket
                bar.advance(len(bucket))

    def _parts_in(self, folder: Path) -> list[Path]:
        return [folder / f"{place:06}" for place in range(len(self.stretches))]

    def _count(self, folder: Path) -> None:
        shared = shared_folder(self.corpus)
        write_text(folder / "shared-folder.txt", shared)
        parts = zip(self.stretches, self._parts_in(folder), strict=True)
        tasks = [(stretch, shared, self.length, part) for stretch, part in parts if not part.exists()]
        whole = len(self.stretches)
        with (
            start_workers(self._workers, None, len(tasks)) as run,
            progress(f"Counting {NAMES[self.length]}", whole, whole - len(tasks)) as bar,
        ):
            for _ in run(count_stretch, tasks):
                bar.advance()


def take_census(
    corpus: Path | str,
    length: int = 1,
    *,
    top: int = 20,
    out: Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """How many phrases there are, and the commonest. With `out`, the whole census goes there as Parquet."""
    if out and (out.is_dir() or out.suffix.lower() != ".parquet"):
        raise UserError(f"The census is one Parquet file. Give --out a name such as {out.stem}.parquet.")
    if out and out.exists() and not overwrite:
        raise UserError(f"{out} already exists. Choose another --out, or pass --overwrite to replace it.")
    census = Census(corpus, length, workers=workers)
    commonest, distinct, count = _by_phrase(SCHEMA.empty_table()), 0, 0
    for phrases in map(_by_phrase, _written(census.batches(), out)) if out else census.totals():
        distinct, count = distinct + len(phrases), count + pc.sum(phrases["count"]).as_py()
        rivals = pa.concat_tables([commonest, phrases])
        commonest = rivals.take(
            pc.select_k_unstable(rivals, top, [("count", "descending"), ("phrase", "ascending")])
        )
    return {"of": NAMES[length], "count": count, "distinct": distinct, "commonest": commonest.to_pylist()}


def total(table: pa.Table, keys: list[str]) -> pa.Table:
    """The sum of every other column, for each value of the keys."""
    others = [name for name in table.column_names if name not in keys]
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in others])
    return sums.rename_columns({f"{name}_sum": name for name in others})


def _by_phrase(batch: pa.Table) -> pa.Table:
    return total(batch.select(_TOTALS), ["phrase"])


def _written(batches: Iterable[pa.Table], out: Path) -> Iterator[pa.Table]:
    options = {"compression": "zstd", "use_dictionary": SCHEMA.names[1:], "write_statistics": False}
    with atomic(out) as scratch, pq.ParquetWriter(scratch, SCHEMA, **options) as file:
        for batch in batches:
            file.write_table(batch)
            yield batch


def _read(part: Path, name: str) -> pa.Table:
    with pq.ParquetFile(part / f"{name}.parquet") as file:
        return file.read(use_threads=False)


def _keyed(part: Path) -> tuple[pa.Table, Hashes]:
    """The rows of one stretch, and a hash of each one's phrase."""
    counts, vocabulary = _read(part, "counts"), _read(part, "words")["word"]
    hashes = hash_words(vocabulary.to_pylist())
    keys: Any = np.zeros(len(counts), np.uint64)
    for place in counts.column_names[: counts.column_names.index("cell")]:
        keys = combine(keys, hashes[counts[place].to_numpy()])
    return _spelt_out(counts, vocabulary, _read(part, "cells")), keys


def _rows_of(part: Path, ids: list[int]) -> pa.Table:
    with pq.ParquetFile(part / "counts.parquet") as file:
        ranges = (file.metadata.row_group(group).column(0).statistics for group in range(file.num_row_groups))
        groups = [group for group, held in enumerate(ranges) if held and held.min <= ids[0] <= held.max]
        rows = file.read_row_groups(groups, use_threads=False)
    return rows.filter(
        np.all([rows[place].to_numpy() == id_ for place, id_ in zip(PLACES, ids, strict=False)], 0)
    )


def _spelt_out(counts: pa.Table, vocabulary: pa.ChunkedArray, cells: pa.Table) -> pa.Table:
    words = [vocabulary.take(counts[place]) for place in PLACES if place in counts.column_names]
    where = cells.select(CELL).take(counts["cell"]).columns
    columns = [pc.binary_join_element_wise(*words, " "), *where, counts["count"], counts["documents"]]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA)
