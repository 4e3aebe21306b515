"""Reading many sequences in one pass, with the beginnings that they share read once.

Sequences that begin alike form a tree, which is laid out depth first as one row. A token then sees
an earlier one exactly if it lies before the end of that one's subtree.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from erstwhile.inference.interface import common_start
from erstwhile.inference.network import Network
from erstwhile.model.embedding import recent_ids

Indices = NDArray[np.int64]

CPU_PASS_TOKENS, GPU_PASS_TOKENS = 1024, 32_768
SPARE_TOKENS = 256
"""Attention costs the square of a row, so a tree may be this much over twice its first sequence."""


@dataclass
class Tree:
    size: int = 0
    paths: dict[int, Indices] = field(default_factory=dict)
    """Where the tokens of each sequence lie in the row, by the sequence's number."""


def pass_tokens(device: torch.device) -> int:
    return CPU_PASS_TOKENS if device.type == "cpu" else GPU_PASS_TOKENS


def plan_passes(network: Network, sequences: Sequence[list[int]]) -> Iterator[list[Tree]]:
    """Trees of about one size go together, so that little is padding."""
    budget = pass_tokens(network.device) * network.takes_attention
    # A GPU loses more by another launch than by padding.
    fill = 0.95 if network.device.type == "cpu" else 0.5
    rows: list[Tree] = []
    for tree in sorted(_grow(sequences, network.takes_attention), key=lambda tree: -tree.size):
        if rows and ((len(rows) + 1) * rows[0].size > budget or tree.size + 4 < fill * rows[0].size):
            yield rows
            rows = []
        rows.append(tree)
    if rows:
        yield rows


def _grow(sequences: Sequence[list[int]], branching: bool) -> list[Tree]:
    trees: list[Tree] = []
    before: list[int] = []
    path, most = np.arange(0), 0
    for number in sorted(range(len(sequences)), key=sequences.__getitem__):
        if not (ids := sequences[number]):
            continue
        shared = common_start(before, ids)
        fresh = len(ids) - shared
        worthwhile = 4 * shared >= fresh and (branching or shared == len(before))
        if fresh and not (shared and worthwhile and trees[-1].size + fresh <= most):
            trees.append(Tree())
            shared, fresh, most = 0, len(ids), 2 * len(ids) + SPARE_TOKENS
        tree = trees[-1]
        before, path = ids, np.concatenate((path[:shared], np.arange(tree.size, tree.size + fresh)))
        tree.paths[number] = path
        tree.size += fresh
    return trees


def flat_paths(rows: Sequence[Tree]) -> dict[int, Indices]:
    """Where each sequence's tokens lie among the states that `read` gives."""
    return {n: path + row * rows[0].size for row, tree in enumerate(rows) for n, path in tree.paths.items()}


def read(
    network: Network,
    sequences: Sequence[list[int]],
    rows: Sequence[Tree],
    keep: Callable[[int, Tensor, Tensor], None] | None = None,
) -> Tensor:
    """The final states of one pass. `keep` is shown each layer's keys and values."""
    layout = torch.from_numpy(_lay_out(sequences, rows, network.reach)).to(network.device)
    recent, positions, ends = layout[..., :-2], layout[..., -2], layout[..., -1]
    length = rows[0].size
    branches = any(tree.size > max(map(len, tree.paths.values())) for tree in rows)
    windows = [None if window is None or window >= length else window for window in network.windows]
    masks = {
        window: _mask(positions, ends, window, network.dtype) if branches or window is not None else None
        for window in set(windows)
    }

    def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if keep:
            keep(layer, keys, values)
        if queries.is_cuda and (group := queries.shape[1] // keys.shape[1]) > 1:
            # The one lean kernel that takes a mask does not take grouped heads.
            keys, values = keys.repeat_interleave(group, 1), values.repeat_interleave(group, 1)
        q, k, v = (part.unflatten(0, (-1, length)).transpose(1, 2) for part in (queries, keys, values))
        mask = masks[windows[layer]]
        seen = F.scaled_dot_product_attention(
            q, k, v, mask, is_causal=mask is None, enable_gqa=k.shape[1] < q.shape[1]
        )
        return seen.transpose(1, 2).flatten(0, 1)

    return network.states(recent.flatten(0, 1), positions.flatten(), attend)


def _lay_out(sequences: Sequence[list[int]], rows: Sequence[Tree], reach: int) -> Indices:
    """For each place: its recent ids, its position and the end of its subtree. Padding sees only itself."""
    layout = np.zeros((len(rows), rows[0].size, reach + 3), np.int64)
    layout[..., -1] = np.arange(1, rows[0].size + 1)
    for row, tree in zip(layout, rows, strict=True):
        for number, path in tree.paths.items():
            ids = sequences[number]
            if reach:
                row[path, :-2] = [recent_ids(ids, at, reach) for at in range(len(ids))]
            else:
                row[path, 0] = ids
            row[path, -2], row[path, -1] = np.arange(len(ids)), path[-1] + 1
    return layout


def _mask(positions: Tensor, ends: Tensor, window: int | None, dtype: torch.dtype) -> Tensor:
    places = torch.arange(ends.shape[1], device=ends.device)
    visible = (places <= places[:, None]) & (places[:, None] < ends[:, None, :])
    if window is not None:
        visible &= positions[:, :, None] - window <= positions[:, None, :]
    return additive(visible[:, None], dtype)


def additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """Attention would otherwise convert the mask again in every layer."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
