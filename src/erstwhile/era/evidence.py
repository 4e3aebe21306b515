"""What a scan stores about each document. None of it depends on the cutoff."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit
from numpy.typing import NDArray

from erstwhile.words import Bytes, Hashes, combine

Positions = NDArray[np.int64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]

combine_all = cast(Callable[[Hashes, Hashes], Hashes], combine)

ERAS = (1850, 1899, 1930)
"""Word odds are stored against the English of up to each of these years."""

# What made a mark.
TERM, YEAR, APPARATUS, WORD = range(4)

MARK = pa.struct(
    [
        ("start", pa.int64()),
        ("end", pa.int64()),
        ("kind", pa.int8()),
        ("year", pa.int16()),
        ("tier", pa.int8()),
        ("term", pa.string()),
        ("context", pa.binary()),
    ]
)
_ODDS = [
    (f"{statistic}_{era}", pa.int16()) for statistic in ("novelty", "prose", "vocabulary") for era in ERAS
]
PASSAGE = pa.struct([("size", pa.int32()), ("role", pa.int8()), *_ODDS])
EVIDENCE = pa.struct([("passages", pa.list_(PASSAGE)), ("marks", pa.list_(MARK))])
"""Passages cover their document. Positions are in bytes from its start; odds are in ODDS_UNITs."""
ODDS_UNIT = 0.25


class Marks(NamedTuple):
    """Words that bear on a text's date, as columns."""

    start: NDArray[np.integer]
    end: NDArray[np.integer]
    kind: NDArray[np.integer]
    year: NDArray[np.integer]
    tier: NDArray[np.integer]
    term: pa.Array


def excerpts(data: Bytes, starts: NDArray[np.integer], ends: NDArray[np.integer]) -> pa.LargeBinaryArray:
    """Copies of some spans, on which Arrow can run a regular expression with no Python between them."""
    offsets = np.concatenate([[0], np.cumsum(ends - starts, dtype=np.int64)])
    return slices(_gather(data, starts.astype(np.int64), offsets), offsets)


def slices(data: Bytes, offsets: Positions) -> pa.LargeBinaryArray:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """In bytes, a pattern must spell out the UTF-8 of any character beyond ASCII."""
    if not len(texts):  # Compiling the pattern would cost more than all else in a small batch.
        return np.zeros(0, np.bool_)
    found: Flags = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found


@njit(cache=True)
def _gather(data: Bytes, starts: Positions, offsets: Positions) -> Bytes:
    gathered = np.empty(offsets[-1], np.uint8)
    for row, start in enumerate(starts):
        for at in range(offsets[row + 1] - offsets[row]):
            gathered[offsets[row] + at] = data[start + at]
    return gathered
