"""The one transformer, configured as Qwen3 (the default), Llama or nanochat.

Outside attention, tokens are one flat list. Compiled code then depends on neither the length of
a row nor the layer, and a whole run needs two small graphs.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from erstwhile.model.attention import Attend, Kernel, rotate, turns, within_rows
from erstwhile.model.config import ModelConfig
from erstwhile.model.embedding import Embedding, Table
from erstwhile.model.linear import Linear


class Inputs(NamedTuple):
    """What every layer is told of the tokens."""

    ids: Tensor
    embedded: Tensor
    cos: Tensor
    sin: Tensor


class Norm(nn.RMSNorm):
    """It keeps the type of the states, whatever that of the weights."""

    def __init__(self, config: ModelConfig, width: int) -> None:
        super().__init__(width, config.norm_eps, elementwise_affine=config.learned_norms)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.type_as(x) if self.elementwise_affine else None
        return F.rms_norm(x, self.normalized_shape, weight, self.eps).type_as(x)


class Block(nn.Module):
    fused = False
    """Whether training may use Triton kernels."""

    def __init__(self, config: ModelConfig, layer: int, dropout: float) -> None:
        super().__init__()
        self.config, self.dropout = config, dropout
        self.attention_norm = Norm(config, config.width)
        self.qkv = Linear(config.width, sum(config.qkv_heads) * config.head_width)
        self.query_norm = Norm(config, config.head_width) if config.qk_norm else nn.Identity()
        self.key_norm = Norm(config, config.head_width) if config.qk_norm else nn.Identity()
        self.attention_out = Linear(config.heads * config.head_width, config.width)
        self.mlp_norm = Norm(config, config.width)
        self.mlp_in = Linear(config.width, (1 + config.gated_mlp) * config.mlp_width)
        self.mlp_out = Linear(config.mlp_width, config.width)
        if config.residual_scalars:
            self.residual_mix = nn.Parameter(torch.tensor([1.0, 0.0]))
        self.has_value_embedding = config.has_value_embedding(layer)
        if self.has_value_embedding:
            self.value_embedding = Table(config.vocab, config.kv_heads * config.head_width)
            self.value_gate = nn.Linear(config.value_gate, config.kv_heads, bias=False)

    @property
    def matrices(self) -> tuple[Linear, ...]:
        return self.qkv, self.attention_out, self.mlp_in, self.mlp_out

    def forward(self, x: Tensor, inputs: Inputs, attend: Kernel) -> Tensor:
        x, *parts = self.before_attention(x, inputs)
        return self.after_attention(x, attend(*parts).flatten(1))

    def before_attention(self, x: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        config = self.config
        if config.residual_scalars:
            x = (self.residual_mix[:1] * x + self.residual_mix[1:] * inputs.embedded).type_as(x)
        normed = self.attention_norm(x)
        heads = self.qkv(normed).unflatten(1, (-1, config.head_width))
        queries, keys, values = heads.split(config.qkv_heads, dim=1)
        if self.has_value_embedding:
            gate = config.value_gate_range * self.value_gate(normed[:, : config.value_gate]).sigmoid()
            values = values + gate[..., None] * self.value_embedding(inputs.ids).view_as(values)
        queries, keys = (
            self._turned(queries, self.query_norm, inputs),
            self._turned(keys, self.key_norm, inputs),
        )
        return x, queries, keys, values.type_as(heads)

    def _turned(self, heads: Tensor, norm: nn.Module, inputs: Inputs) -> Tensor:
        config = self.config
        if not (self.fused and self.training):
            cos, sin, scale = inputs.cos, inputs.sin, config.qk_scale
            return rotate(norm(heads), *((cos, sin) if scale == 1 else (cos * scale, sin * scale))).type_as(
                heads
            )
        from erstwhile.model.kernels import NormAndRotate

        gains = inputs.cos.new_full((config.head_width,), config.qk_scale)
        gains = gains * norm.weight if isinstance(norm, Norm) and norm.elementwise_affine else gains
        eps = config.norm_eps if config.qk_norm else None
        turned: Tensor = NormAndRotate.apply(heads, gains, inputs.cos, inputs.sin, eps)  # type: ignore[no-untyped-call]
        return turned

    def after_attention(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + F.dropout(self.attention_out(attended), self.dropout, self.training)
        inner = self.mlp_in(self.mlp_norm(x))
        if self.config.gated_mlp:
            gate, value = inner.chunk(2, dim=-1)
            inner = F.silu(gate) * value
        else:
            inner = F.relu(inner)
            inner = inner * inner  # Autocast would take a square in fp32.
        return x + F.dropout(self.mlp_out(inner), self.dropout, self.training)


class Transformer(nn.Module):
    blocks: Sequence[Block]
    block_sparse = False
    """Whether training may use a compiled kernel for windows and document masks."""

    def __init__(self, config: ModelConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.config, self.dropout = config, dropout
        self.embedding = Embedding(config)
        self.add_module("blocks", nn.ModuleList(Block(config, n, dropout) for n in range(config.depth)))
        if config.backout:
            self.backout = nn.Parameter(torch.tensor([0.2]))
        self.final_norm = Norm(config, config.width)
        if not config.tied:
            self.head = nn.Linear(config.width, config.vocab, bias=False)

    @property
    def output_table(self) -> Tensor:
        return self.embedding.tokens.weight if self.config.tied else self.head.weight

    def forward(self, ids: Tensor, documents: Tensor | None = None) -> Tensor:
        """The final state of each token. A token sees only its own run of equal `documents`."""
        rows, length = ids.shape
        positions = torch.arange(length, device=ids.device).repeat(rows)
        attend = within_rows(self.config, ids, documents, self.training, self.training and self.block_sparse)
        embedded = self.embedding(ids).flatten(0, 1)
        return self.states(ids.flatten(), embedded, positions, attend).view(rows, length, -1)

    def states(self, ids: Tensor, embedded: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """The final states of a flat list of tokens, of whose arrangement only `attend` knows."""
        config, device = self.config, ids.device.type
        # Half the traffic to memory. fp16 has too little range to follow suit.
        if torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16:
            embedded = embedded.bfloat16()
        x = middle = F.dropout(embedded, self.dropout, self.training)
        # A view, since the compiler would make another graph for a layer whose two inputs are one tensor.
        inputs = Inputs(ids, x.view_as(x), *turns(config, positions))
        for layer, block in enumerate(self.blocks):
            x = block(x, inputs, functools.partial(attend, layer))
            if layer == config.depth // 2:
                middle = x
        states: Tensor = self.final_norm(x - self.backout.type_as(x) * middle if config.backout else x)
        return states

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
