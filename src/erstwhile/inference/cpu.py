"""A step of Qwen3's or Llama's layout on a CPU, at the speed at which memory yields the weights."""

import threading
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from erstwhile.inference.decoder import CachedDecoder, Texts
from erstwhile.inference.network import OwnNetwork
from erstwhile.model.transformer import Block

_ONE_AT_A_TIME = threading.Lock()
"""Without OpenMP, Numba's threads serve only one caller."""


class _Weights(NamedTuple):
    attention_norm: np.ndarray
    qkv: np.ndarray
    attention_out: np.ndarray
    mlp_norm: np.ndarray
    mlp_in: np.ndarray
    mlp_out: np.ndarray


def _array(weight: Tensor) -> np.ndarray:
    return weight.detach().contiguous().numpy()


def _head_norms(block: Block) -> np.ndarray:
    weights = [_array(weight) for norm in (block.query_norm, block.key_norm) for weight in norm.parameters()]
    return np.array(weights, np.float32).reshape(-1, block.config.head_width)


class CpuDecoder(CachedDecoder):
    """Prompts are read by the transformer itself. Only the step after them is done here."""

    def __init__(self, network: OwnNetwork) -> None:
        super().__init__(network)
        model, self._config = network.transformer, network.transformer.config
        self._layers = [
            (
                _Weights(*(_array(getattr(block, name).weight) for name in _Weights._fields)),
                _head_norms(block),
            )
            for block in model.blocks
        ]
        self._tokens, self._head = _array(model.embedding.tokens.weight), _array(model.output_table)
        self._final_norm = _array(model.final_norm.weight)
        pairs = np.arange(0, self._config.head_width, 2) / self._config.head_width
        self._speeds = (self._config.rope_theta**-pairs).astype(np.float32)

    def advance(self, texts: Texts) -> Tensor:
        # Imported only now, so that a first token never waits for it.
        import numba

        with _ONE_AT_A_TIME:
            threads = torch.get_num_threads()
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
            if torch.get_num_threads() != threads:
                # They share OpenMP, and as Numba starts it asks that for every core.
                torch.set_num_threads(threads)
            return torch.from_numpy(self._logits(texts))

    def _logits(self, texts: Texts) -> np.ndarray:
        from erstwhile.inference.kernels import add_and_normalise, attend, gate, project, rotate_and_store

        config, rows, eps = self._config, len(texts), self._config.norm_eps
        x, positions = self._tokens[[ids[-1] for ids in texts]], np.array([len(ids) - 1 for ids in texts])
        angles = positions.astype(np.float32)[:, None] * self._speeds
        cos, sin, change, normed = np.cos(angles), np.sin(angles), np.zeros_like(x), np.empty_like(x)
        widths = sum(config.qkv_heads) * config.head_width, config.heads * config.head_width
        qkv, seen, inner, gated, logits = (
            np.empty((rows, width), np.float32)
            for width in (*widths, 2 * config.mlp_width, config.mlp_width, config.vocab)
        )
        heads, seen_heads = (each.reshape(rows, -1, config.head_width) for each in (qkv, seen))
        for (weights, head_norms), cache in zip(self._layers, self.cache.table.numpy(), strict=True):
            add_and_normalise(x, change, weights.attention_norm, eps, normed)
            project(normed, weights.qkv, qkv)
            rotate_and_store(heads, head_norms, eps, cos, sin, cache, positions)
            attend(heads, cache, positions, seen_heads)
            project(seen, weights.attention_out, change)
            add_and_normalise(x, change, weights.mlp_norm, eps, normed)
            project(normed, weights.mlp_in, inner)
            gate(inner, gated)
            project(gated, weights.mlp_out, change)
        add_and_normalise(x, change, self._final_norm, eps, normed)
        project(normed, self._head, logits)
        return logits
