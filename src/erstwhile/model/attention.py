"""Causal attention within whole rows: rotary positions, windows and document masks."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from erstwhile.model.config import ModelConfig

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number and its queries, keys and values, each [tokens, heads, width], to what they read."""
Kernel = Callable[[Tensor, Tensor, Tensor], Tensor]

_ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# cuDNN is the fastest, but takes a good part of a second to plan for each new shape.
_FIXED_SHAPES = [SDPBackend.CUDNN_ATTENTION, *_ANY_SHAPE]


def turns(config: ModelConfig, positions: Tensor) -> tuple[Tensor, Tensor]:
    """The cosines and sines that `rotate` needs."""
    pairs = torch.arange(0, config.head_width, 2, device=positions.device) / config.head_width
    angles = positions[:, None, None] * (config.rope_direction / config.rope_theta**pairs)
    return angles.cos(), angles.sin()


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), dim=-1)


def within_rows(
    config: ModelConfig, ids: Tensor, documents: Tensor | None, training: bool, block_sparse: bool
) -> Attend:
    """`block_sparse` skips what a mask hides rather than computing it, and needs the compiler."""

    @functools.cache
    def kernel(window: int | None) -> Kernel:
        first = first_visible(ids, window, documents)
        if first is not None and block_sparse:
            from erstwhile.model.flex import sparse_kernel

            return sparse_kernel(first)
        return _dense_kernel(ids.shape, first, _FIXED_SHAPES if training else _ANY_SHAPE)

    return lambda layer, queries, keys, values: kernel(config.window_of(layer))(queries, keys, values)


def first_visible(ids: Tensor, window: int | None, documents: Tensor | None) -> Tensor | None:
    """The place in its row of the earliest token that each may see. None if all see back to the start."""
    length = ids.shape[1]
    reach = length if window is None else window
    if documents is None and reach >= length - 1:
        return None
    places = torch.arange(length, device=ids.device).expand_as(ids)
    first = (places - reach).clamp_min(0)
    if documents is None:
        return first
    return first.maximum((places * (documents != documents.roll(1, 1))).cummax(1).values)


def _dense_kernel(shape: torch.Size, first: Tensor | None, backends: list[SDPBackend]) -> Kernel:
    visible = None
    if first is not None:
        places = torch.arange(shape[1], device=first.device)
        visible = ((places >= first[..., None]) & (places <= places[:, None]))[:, None]

    def kernel(*parts: Tensor) -> Tensor:
        queries, keys, values = (part.unflatten(0, shape).transpose(1, 2) for part in parts)
        group = queries.shape[1] // keys.shape[1]
        if queries.is_cuda and (visible is not None or queries.dtype == torch.float32):
            # The one lean kernel for these cases does not take grouped heads.
            keys, values, group = keys.repeat_interleave(group, 1), values.repeat_interleave(group, 1), 1
        with sdpa_kernel(backends, set_priority=True):
            attended = F.scaled_dot_product_attention(
                queries, keys, values, visible, is_causal=visible is None, enable_gqa=group > 1
            )
        return attended.transpose(1, 2).flatten(0, 1)

    return kernel
