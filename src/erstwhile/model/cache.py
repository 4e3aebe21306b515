"""The keys and values of the texts being written, so that each new token costs a single step."""

import numpy as np
import psutil
import torch
from torch import Tensor

SHORTEST = 128
MEMORY_SHARE = 0.4
"""Of what is free at first. While the cache grows, the old one and the new are both held."""


def round_up(count: int, least: int = 1) -> int:
    """To a power of two, so that few shapes ever occur."""
    return max(least, 1 << (count - 1).bit_length())


class Cache:
    """`table` is [layer, keys or values, slot, head, position, width]. It grows with what is asked of it."""

    def __init__(self, layers: int, heads: int, width: int, dtype: torch.dtype, device: torch.device) -> None:
        self.table = torch.zeros(layers, 2, 0, heads, 0, width, dtype=dtype, device=device)
        free = torch.cuda.mem_get_info(device)[0] if self.table.is_cuda else psutil.virtual_memory().available
        self.most_tokens = int(MEMORY_SHARE * free) // (2 * layers * heads * width * dtype.itemsize)

    @property
    def slots(self) -> int:
        return self.table.shape[2]

    @property
    def length(self) -> int:
        return self.table.shape[4]

    def has_room(self, slots: int, length: int) -> bool:
        """A lone text is always let in."""
        return slots == 1 or round_up(slots) * max(self.length, round_up(length)) <= self.most_tokens

    def reserve(self, slots: int, length: int) -> None:
        """Make room for a text in the last of `slots`, and keep those before it."""
        old, kept = self.table, slots - 1
        slots, length = round_up(slots), round_up(length, SHORTEST)
        # One long text must not cramp every batch after it.
        cramped = not kept and self.length > length and 2 * self.slots * self.length > self.most_tokens
        if slots <= self.slots and length <= self.length and not cramped:
            return
        if not cramped:
            length = max(length, self.length)
        if self.slots * length <= self.most_tokens:
            slots = max(slots, self.slots)
        self.table = _zeros((*old.shape[:2], slots, old.shape[3], length, old.shape[5]), old)
        if kept:
            self.table[:, :, :kept, :, : old.shape[4]] = old[:, :, :kept]

    def write(self, layer: int, slots: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> None:
        """`keys` and `values` are [token, head, width]."""
        self.table[layer, 0][slots, :, positions] = keys.to(self.table.dtype)
        self.table[layer, 1][slots, :, positions] = values.to(self.table.dtype)

    def move(self, source: int, target: int, length: int) -> None:
        self.table[:, :, target, :, :length] = self.table[:, :, source, :, :length]


def _zeros(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """Masked places are still multiplied, so they must be finite. NumPy's take no memory until used."""
    if like.is_cpu and like.dtype == torch.float32:
        return torch.from_numpy(np.zeros(shape, np.float32))
    return like.new_zeros(shape)
