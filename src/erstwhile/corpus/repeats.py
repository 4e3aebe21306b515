"""Passages that many documents share: advertisements, mastheads, forms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erstwhile.corpus.batch import Flags, Positions
from erstwhile.corpus.scan import Shard
from erstwhile.words import Hashes

BYTES_A_PASS = 1 << 30
"""The passages of this much text are counted at once, which bounds the memory."""


class Repeats(NamedTuple):
    digests: Hashes
    """Sorted."""
    keepers: Positions
    """The document in which each stays."""
    counts: Positions


def find_repeats(shards: Sequence[Shard], edges: Positions, kept: Flags, size: int, least: int) -> Repeats:
    found = [Repeats(np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.int64))]
    passes = 1 << (size // BYTES_A_PASS).bit_length()
    for part in range(passes if least else 0):
        digests, documents = [], []
        for shard, first in zip(shards, edges, strict=False):
            passages, owners = flatten(shard.table()["passages"])
            own = passages.field("digest").to_numpy()
            wanted = kept[owners + first] & (own % np.uint64(passes) == part)
            digests.append(own[wanted])
            documents.append(owners[wanted] + first)
        found.append(_count(np.concatenate(digests), np.concatenate(documents), max(least, 2)))
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = np.argsort(columns[0])
    return Repeats(*(column[order] for column in columns))


def flatten(column: pa.ChunkedArray) -> tuple[pa.Array, Positions]:
    """The values of a column of lists, and the row of each."""
    whole = column.combine_chunks()
    return whole.flatten(), pc.list_parent_indices(whole).to_numpy()


def _count(digests: Hashes, documents: Positions, least: int) -> Repeats:
    ordered = np.sort(digests)
    frequent = np.isin(digests, np.unique(ordered[least - 1 :][ordered[least - 1 :] == ordered[: 1 - least]]))
    order = np.argsort(digests[frequent], kind="stable")
    digests, documents = digests[frequent][order], documents[frequent][order]
    distinct = np.ones(len(digests), np.bool_)
    distinct[1:] = (digests[1:] != digests[:-1]) | (documents[1:] != documents[:-1])
    digests, first, counts = np.unique(digests[distinct], return_index=True, return_counts=True)
    many = counts >= least
    return Repeats(digests[many], documents[distinct][first[many]], counts[many])
