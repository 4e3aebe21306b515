"""Finds a few four-letter strings, in any case, at about a byte a cycle."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from erstwhile.corpus.batch import Positions
from erstwhile.words import Bytes

_SMALL_LETTERS, _SPREAD, _SHIFT = np.uint32(0x20202020), np.uint32(0x9E3779B1), np.uint32(18)


def find_triggers(data: Bytes, triggers: Sequence[bytes]) -> tuple[Positions, Positions]:
    """Where each one begins, in order, and its index among the triggers."""
    keys = np.frombuffer(b"".join(triggers), np.uint32) | _SMALL_LETTERS
    table = np.full(1 << 32 - int(_SHIFT), -1, np.int8)
    table[keys * _SPREAD >> _SHIFT] = np.arange(len(keys))
    assert (table >= 0).sum() == len(keys), "two triggers share a slot"
    found = []
    for shift in range(min(4, len(data))):
        windows = data[shift : len(data) - (len(data) - shift) % 4].view(np.uint32)
        possible = _possible(windows, table)
        values = windows[possible] | _SMALL_LETTERS
        which = table[values * _SPREAD >> _SHIFT]
        found.append((4 * possible + shift << 8 | which)[keys[which] == values])
    ordered = np.sort(np.concatenate(found))
    return ordered >> 8, ordered & 0xFF


@njit(cache=True)
def _possible(windows: NDArray[np.uint32], table: NDArray[np.int8]) -> Positions:
    places, found = np.empty(len(windows), np.int64), 0
    for place in range(len(windows)):
        if table[np.uint32((windows[place] | _SMALL_LETTERS) * _SPREAD) >> _SHIFT] >= 0:
            places[found] = place
            found += 1
    return places[:found]
