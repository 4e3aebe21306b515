"""Causal attention: rotary positions, windows, document masks and the key-value cache."""

import torch
import torch.nn.functional as F
from torch import Tensor

from erstwhile.model.config import ModelConfig


class LayerCache:
    """The keys and values of the tokens that one layer has seen."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._length = capacity, 0

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        rows, heads, added, width = keys.shape
        if self._length == 0:
            self._keys, self._values = keys.new_empty(2, rows, heads, self._capacity, width)
        start, self._length = self._length, self._length + added
        self._keys[:, :, start : self._length] = keys
        self._values[:, :, start : self._length] = values
        return self._keys[:, :, : self._length], self._values[:, :, : self._length]


class Cache:
    """What a model keeps of the tokens so far, so that each new one costs a single step."""

    def __init__(self, config: ModelConfig) -> None:
        self.layers = [LayerCache(config.context) for _ in range(config.depth)]
        self._ids: Tensor | None = None

    def extend(self, ids: Tensor) -> Tensor:
        """Note the new ids, and return all so far."""
        self._ids = ids if self._ids is None else torch.cat((self._ids, ids), dim=1)
        return self._ids


def turns(config: ModelConfig, positions: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """The cosines and sines that `rotate` needs, for each token of each row."""
    pairs = torch.arange(0, config.head_width, 2, device=positions.device) / config.head_width
    angles = positions[:, None, None] * (config.rope_direction / config.rope_theta**pairs)
    return angles.cos().repeat(rows, 1, 1), angles.sin().repeat(rows, 1, 1)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), dim=-1)


def visibility(positions: Tensor, total: int, window: int | None, documents: Tensor | None) -> Tensor | None:
    """Which of `total` tokens each query may see. None where plain causal attention says the same."""
    windowed = window is not None and window < total - 1
    if not windowed and documents is None and len(positions) in (1, total):
        return None
    behind = positions[:, None] - torch.arange(total, device=positions.device)
    visible = (behind >= 0) & (behind <= (total if window is None else window))
    if documents is None:
        return visible
    return visible & (documents[:, None, :, None] == documents[:, None, None, :])


def attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
    causal = visible is None and queries.shape[2] > 1
    if queries.is_cuda and (visible is not None or queries.dtype == torch.float32):
        # The one lean kernel for these cases does not take grouped heads.
        keys, values = (
            each.repeat_interleave(queries.shape[1] // each.shape[1], 1) for each in (keys, values)
        )
    return F.scaled_dot_product_attention(
        queries, keys, values, visible, is_causal=causal, enable_gqa=keys.shape[1] < queries.shape[1]
    )
