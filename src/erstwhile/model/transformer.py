"""The one transformer, configured as Qwen3 (the default), Llama or nanochat.

Outside attention, tokens are one flat list. Compiled code then depends on neither the length of
a row nor the layer, and a whole run needs two small graphs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from erstwhile.model.attention import Cache, LayerCache, attend, rotate, turns, visibility
from erstwhile.model.config import ModelConfig
from erstwhile.model.embedding import Embedding


class Inputs(NamedTuple):
    """What every layer is told of the tokens."""

    ids: Tensor
    embedded: Tensor
    cos: Tensor
    sin: Tensor


def _norm(config: ModelConfig, width: int) -> nn.RMSNorm:
    return nn.RMSNorm(width, config.norm_eps, elementwise_affine=config.learned_norms)


class Block(nn.Module):
    def __init__(self, config: ModelConfig, layer: int, dropout: float) -> None:
        super().__init__()
        self.config, self.dropout = config, dropout
        self.attention_norm = _norm(config, config.width)
        self.qkv = nn.Linear(config.width, sum(config.qkv_heads) * config.head_width, bias=False)
        self.query_norm = _norm(config, config.head_width) if config.qk_norm else nn.Identity()
        self.key_norm = _norm(config, config.head_width) if config.qk_norm else nn.Identity()
        self.attention_out = nn.Linear(config.heads * config.head_width, config.width, bias=False)
        self.mlp_norm = _norm(config, config.width)
        self.mlp_in = nn.Linear(config.width, (1 + config.gated_mlp) * config.mlp_width, bias=False)
        self.mlp_out = nn.Linear(config.mlp_width, config.width, bias=False)
        if config.residual_scalars:
            self.residual_mix = nn.Parameter(torch.tensor([1.0, 0.0]))
        self.has_value_embedding = config.has_value_embedding(layer)
        if self.has_value_embedding:
            self.value_embedding = nn.Embedding(config.vocab, config.kv_heads * config.head_width)
            self.value_gate = nn.Linear(config.value_gate, config.kv_heads, bias=False)

    def forward(self, x: Tensor, inputs: Inputs, visible: Tensor | None, cache: LayerCache | None) -> Tensor:
        if self.config.residual_scalars:
            x = self.residual_mix[0] * x + self.residual_mix[1] * inputs.embedded
        own_values = self.value_embedding(inputs.ids.flatten()) if self.has_value_embedding else None
        parts = self.before_attention(x, inputs.cos, inputs.sin, own_values)
        queries, keys, values = (part.unflatten(0, inputs.ids.shape).transpose(1, 2) for part in parts)
        if cache is not None:
            keys, values = cache.extend(keys, values)
        attended = attend(queries, keys, values, visible).transpose(1, 2)
        return self.after_attention(x, attended.reshape(len(x), -1))

    def before_attention(
        self, x: Tensor, cos: Tensor, sin: Tensor, own_values: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        config, normed = self.config, self.attention_norm(x)
        heads = self.qkv(normed).unflatten(1, (-1, config.head_width))
        queries, keys, values = heads.split(config.qkv_heads, dim=1)
        if own_values is not None:
            gate = config.value_gate_range * self.value_gate(normed[:, : config.value_gate]).sigmoid()
            values = values + gate[..., None] * own_values.view_as(values)
        if config.qk_scale != 1:
            cos, sin = cos * config.qk_scale, sin * config.qk_scale
        queries = rotate(self.query_norm(queries.type_as(x)), cos, sin)
        keys = rotate(self.key_norm(keys.type_as(x)), cos, sin)
        return queries.type_as(heads), keys.type_as(heads), values.type_as(heads)

    def after_attention(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + F.dropout(self.attention_out(attended), self.dropout, self.training)
        inner = self.mlp_in(self.mlp_norm(x))
        if self.config.gated_mlp:
            gate, value = inner.chunk(2, dim=-1)
            inner = F.silu(gate) * value
        else:
            inner = F.relu(inner).square()
        return x + F.dropout(self.mlp_out(inner), self.dropout, self.training)


class Transformer(nn.Module):
    blocks: Sequence[Block]

    def __init__(self, config: ModelConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.config, self.dropout = config, dropout
        self.embedding = Embedding(config)
        self.add_module("blocks", nn.ModuleList(Block(config, n, dropout) for n in range(config.depth)))
        if config.backout:
            self.backout = nn.Parameter(torch.tensor([0.2]))
        self.final_norm = _norm(config, config.width)
        if not config.tied:
            self.head = nn.Linear(config.width, config.vocab, bias=False)

    @property
    def output_table(self) -> Tensor:
        return self.embedding.tokens.weight if self.config.tied else self.head.weight

    def forward(self, ids: Tensor, documents: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        """The final state of each token. Tokens see each other only where their `documents` are equal."""
        config, (rows, length) = self.config, ids.shape
        so_far = cache.extend(ids) if cache else ids
        total = so_far.shape[1]
        x = self.embedding(so_far[:, -length - self.embedding.reach :])[:, -length:].flatten(0, 1)
        x = middle = F.dropout(x, self.dropout, self.training)
        positions = torch.arange(total - length, total, device=ids.device)
        inputs = Inputs(ids, x, *turns(config, positions, rows))
        masks = {window: visibility(positions, total, window, documents) for window in {None, config.window}}
        for layer, block in enumerate(self.blocks):
            x = block(x, inputs, masks[config.window_of(layer)], cache.layers[layer] if cache else None)
            if layer == config.depth // 2:
                middle = x
        states: Tensor = self.final_norm(x - self.backout * middle if config.backout else x)
        return states.view(rows, length, -1)

    def logits(self, states: Tensor) -> Tensor:
        logits, cap = F.linear(states, self.output_table).float(), self.config.logit_cap
        return cap * torch.tanh(logits / cap) if cap else logits

    def token_losses(self, states: Tensor, targets: Tensor, slice_rows: int = 256) -> Tensor:
        """Each target's cross-entropy under the full softmax; zero where the target is negative."""
        slices = zip(
            states.flatten(0, -2).split(slice_rows), targets.flatten().split(slice_rows), strict=True
        )
        losses = [
            F.cross_entropy(self.logits(part), ids.clamp_min(0), reduction="none") for part, ids in slices
        ]
        return torch.cat(losses).view_as(targets) * (targets >= 0)


def count_parameters(config: ModelConfig) -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in Transformer(config).parameters())
