"""Counts the phrases of one stretch of a corpus, exactly, by sorting the places where they begin."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numba import njit

from erstwhile.artifacts import atomic
from erstwhile.corpus.batch import Batch, Flags
from erstwhile.corpus.sources import collections
from erstwhile.corpus.store import Corpus
from erstwhile.words import Bytes, Offsets, Words, split

STRETCH_BYTES = 12 << 20
PLACES = ("first", "second", "third")
CELL = ["source", "decade"]
ROW_GROUP = 1 << 16


class Stretch(NamedTuple):
    """Some row groups of one file of kept documents."""

    file: Path
    groups: list[int]

    def read(self, folder: str, *columns: str) -> pa.Table:
        """The documents, with their decades, and their sources named as the census names them."""
        with pq.ParquetFile(self.file) as file:
            table = file.read_row_groups(self.groups, ["source", "year", *columns], use_threads=False)
        sources = collections(folder, table["source"])
        table = table.drop_columns("source").append_column("source", sources)
        return table.append_column("decade", pa.array(table["year"].to_numpy() // 10 * 10))

    def within(self, decade: int) -> "Stretch":
        """The row groups that have a document of this decade."""
        with pq.ParquetFile(self.file) as file:
            years = {group: file.read_row_group(group, ["year"])["year"].to_numpy() for group in self.groups}
        return Stretch(self.file, [group for group in years if (years[group] // 10 * 10 == decade).any()])


class Text(NamedTuple):
    """The words of some documents, in one run."""

    batch: Batch
    words: Words
    owners: Offsets
    """Each word's document."""
    opens: Flags
    """Whether a word is the first of a paragraph. No phrase runs on into such a word."""

    @classmethod
    def of(cls, texts: pa.ChunkedArray) -> "Text":
        batch = Batch.of(texts.cast(pa.large_binary()).to_pylist())
        words = split(batch.data)
        counts = np.diff(np.searchsorted(words.starts, batch.offsets.astype(np.int32)))
        owners = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
        return cls(batch, words, owners, _paragraph_openers(batch.data, words.starts, words.ends))


def stretches(corpus: Corpus) -> list[Stretch]:
    found: list[Stretch] = []
    for file in sorted((corpus.path / "documents").glob("part-*.parquet")):
        metadata, size = pq.read_metadata(file), STRETCH_BYTES
        for group in range(metadata.num_row_groups):
            if size >= STRETCH_BYTES:
                found.append(Stretch(file, []))
                size = 0
            found[-1].groups.append(group)
            size += metadata.row_group(group).total_byte_size
    return found


def spell(data: Bytes, starts: Offsets, ends: Offsets) -> pa.Array:
    """Words as the census lists them."""
    edges = np.column_stack([starts, ends]).ravel()
    spans = pa.StringArray.from_buffers(max(0, len(edges) - 1), pa.py_buffer(edges), pa.py_buffer(data))
    return pc.replace_substring(pc.utf8_lower(spans.take(np.arange(0, len(edges), 2))), "ſ", "s")


def count_stretch(stretch: Stretch, folder: str, length: int, out: Path) -> None:
    """Write `words` in order, `cells` (sources and decades), and `counts`, which refers to rows of both."""
    documents = stretch.read(folder, "text").sort_by([(name, "ascending") for name in CELL])
    text = Text.of(documents["text"])
    sizes = np.bincount(text.owners, minlength=len(documents))
    cells = documents.select(CELL).append_column("words", pa.array(sizes))
    cells = cells.group_by(CELL).aggregate([("words", "sum"), ([], "count_all")])
    cells = cells.rename_columns([*CELL, "words", "documents"]).sort_by(
        [(name, "ascending") for name in CELL]
    )
    cell_of = np.repeat(np.arange(len(cells), dtype=np.int32), cells["documents"].to_numpy())

    vocabulary, ids = _number(text)
    counts = _count(text, ids, cell_of, length)
    with atomic(out) as scratch:
        scratch.mkdir()
        pq.write_table(cells, scratch / "cells.parquet")
        for name, table in (("words", pa.table({"word": vocabulary})), ("counts", counts)):
            pq.write_table(
                table,
                scratch / f"{name}.parquet",
                row_group_size=ROW_GROUP,
                compression="zstd",
                use_dictionary=False,
                column_encoding=dict.fromkeys(PLACES[:length], "DELTA_BINARY_PACKED"),
                write_statistics=["first"],
            )


def _count(text: Text, ids: Offsets, cell_of: Offsets, length: int) -> pa.Table:
    """Documents are in the order of their cells, so a stable sort by phrase leaves each cell a run."""
    whole = np.ones(max(0, len(ids) - length + 1), np.bool_)
    for step in range(1, length):
        whole &= ~text.opens[step : step + len(whole)]
    order = np.flatnonzero(whole).astype(np.int32) + np.int32(length - 1)
    for back in range(length):  # From the last word of each phrase to its first.
        order = _sort_by_word(order - min(back, 1), ids, ids.max(initial=0) + 1)
    owners = text.owners.take(order)
    keys = [*(ids[step:].take(order) for step in range(length)), cell_of.take(owners)]
    firsts, holders = _tally(np.any([key[1:] != key[:-1] for key in keys], axis=0), owners)
    columns = [*(key.take(firsts) for key in keys), np.diff(firsts, append=np.int32(len(order))), holders]
    return pa.table(columns, [*PLACES[:length], "cell", "count", "documents"])


def _number(text: Text) -> tuple[pa.Array, Offsets]:
    """The distinct words in alphabetical order, and each word's place among them."""
    encoded = pa.array(text.words.hashes).dictionary_encode()
    kinds = encoded.indices.to_numpy()
    # Kinds are numbered as they first appear.
    firsts = np.searchsorted(np.maximum.accumulate(kinds), np.arange(len(encoded.dictionary), dtype=np.int32))
    spellings = spell(text.batch.data, text.words.starts[firsts], text.words.ends[firsts])
    vocabulary = spellings.unique().sort()
    return vocabulary, pc.index_in(spellings, vocabulary).to_numpy()[kinds]


@njit(cache=True)
def _paragraph_openers(data: Bytes, starts: Offsets, ends: Offsets) -> Flags:
    opens = np.zeros(len(starts), np.bool_)
    for word in range(1, len(starts)):
        for at in range(ends[word - 1] + 1, starts[word]):
            opens[word] |= data[at] == data[at - 1] == 10
    return opens


@njit(cache=True)
def _sort_by_word(places: Offsets, ids: Offsets, kinds: int) -> Offsets:
    """A stable counting sort."""
    keys, cursors = ids[places], np.zeros(kinds + 1, np.int64)
    for key in keys:
        cursors[key + 1] += 1
    cursors = np.cumsum(cursors)
    ordered = np.empty_like(places)
    for at, key in enumerate(keys):
        ordered[cursors[key]] = places[at]
        cursors[key] += 1
    return ordered


@njit(cache=True)
def _tally(changes: Flags, owners: Offsets) -> tuple[Offsets, Offsets]:
    """Where each run of equal keys begins, and how many documents it has."""
    firsts, holders = np.zeros(len(owners) + 1, np.int32), np.zeros(len(owners) + 1, np.int32)
    row, holders[0] = 0, 1
    for at in range(1, len(owners)):
        firsts[row + 1] = at
        row += changes[at - 1]
        holders[row] += changes[at - 1] | (owners[at] != owners[at - 1])
    rows = min(row + 1, len(owners))
    return firsts[:rows], holders[:rows]
