"""Many documents in one buffer, so that no step pays Python's price for each word or line."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erstwhile.words import Bytes, as_bytes

Positions = NDArray[np.int64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]


class Batch(NamedTuple):
    """Document i is `data[offsets[i]:offsets[i + 1]]`, in UTF-8."""

    data: Bytes
    offsets: Positions

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Self:
        """Each text gets a blank line at its end, so that no word or paragraph runs into the next."""
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return cls(as_bytes(b"\n\n".join([*texts, b""])), bounds(lengths + 2))

    @classmethod
    def from_arrow(cls, texts: pa.LargeStringArray) -> Self:
        _, offsets, data = texts.buffers()
        ends = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
        return cls(as_bytes(data)[ends[0] : ends[-1]], ends - ends[0])

    def to_arrow(self) -> pa.LargeStringArray:
        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.data)
        return pa.LargeStringArray.from_buffers(len(self.offsets) - 1, *buffers)

    def owners(self, positions: NDArray[np.integer]) -> Positions:
        """The document in which each position lies."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def without(self, starts: Positions, ends: Positions) -> "Batch":
        """The batch less some spans, which are sorted and disjoint."""
        if not len(starts):
            return self
        view = self.data.data
        gaps = zip([0, *ends.tolist()], [*starts.tolist(), len(view)], strict=True)
        kept = b"".join([view[start:end] for start, end in gaps])
        return Batch(as_bytes(kept), moved(self.offsets, starts, ends))


def bounds(lengths: NDArray[np.integer]) -> Positions:
    """Where each of some runs begins, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def moved(positions: Positions, starts: Positions, ends: Positions) -> Positions:
    """Where positions lie once the spans are removed."""
    begun = np.searchsorted(starts, positions)
    beyond = np.maximum(np.concatenate([[0], ends])[begun] - positions, 0)
    shifted: Positions = positions - bounds(ends - starts)[begun] + beyond
    return shifted


def lists(owners: Positions, values: NDArray[np.generic] | pa.Array, documents: int) -> pa.ListArray:
    """Values that are sorted by their document, as one list for each document."""
    return pa.ListArray.from_arrays(
        np.searchsorted(owners, np.arange(documents + 1)).astype(np.int32), values
    )
