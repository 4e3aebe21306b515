"""The shape of a transformer, and the architectures that it can take."""

from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

Architecture = Literal["qwen3", "llama", "nanochat"]


class ModelConfig(BaseModel, frozen=True, extra="forbid"):
    """The defaults are Qwen3's layout."""

    vocab: int
    context: int
    depth: int
    width: int
    heads: int
    kv_heads: int
    head_width: int
    mlp_width: int
    rope_theta: float = 10_000.0
    norm_eps: float = 1e-6
    tied: bool = False
    qk_norm: bool = True

    # No stock library runs a model that has any of what follows.
    gated_mlp: bool = True
    """SwiGLU; otherwise a squared ReLU."""
    learned_norms: bool = True
    rope_direction: Literal[1, -1] = 1
    qk_scale: float = 1.0
    logit_cap: float | None = None
    window: int | None = None
    """How many earlier tokens a short layer sees."""
    long_window: int | None = None
    """How many a long layer sees. It matters only past the context."""
    window_pattern: str = "L"
    """Short and long layers, repeated up the stack. The last layer is always long."""
    embedding_norm: bool = False
    residual_scalars: bool = False
    """Before each layer, a learnt mix of the running state with the token's embedding."""
    value_gate: int = 0
    """Channels that gate a token's own value embedding, in every other layer."""
    value_gate_range: float = 3.0
    smear_gate: int = 0
    """Channels that gate how much of the token before is added to an embedding."""
    backout: bool = False
    """Subtract part of the middle layer's state before the output."""
    ngram_rows: int = 0
    """Rows in each of the hashed tables of token pairs and triples."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.heads % self.kv_heads:
            raise ValueError(f"kv_heads ({self.kv_heads}) must divide heads ({self.heads}). Change either.")
        if self.head_width % 2 or not self.head_width:
            raise ValueError(f"width / heads is {self.head_width}, and must be even. Change either.")
        return self

    @property
    def qkv_heads(self) -> tuple[int, int, int]:
        return self.heads, self.kv_heads, self.kv_heads

    @property
    def body_parameters(self) -> int:
        """Those in the matrices between the embedding and the output layer."""
        attention = 2 * (self.heads + self.kv_heads) * self.head_width
        return self.depth * self.width * (attention + (3 if self.gated_mlp else 2) * self.mlp_width)

    @property
    def special_parts(self) -> list[str]:
        """The settings that put this model beyond Qwen3's and Llama's layouts."""
        names = list(type(self).model_fields)
        changed = self.model_dump(exclude_defaults=True)
        return [name for name in names[names.index("gated_mlp") :] if name in changed]

    def window_of(self, layer: int) -> int | None:
        short = layer < self.depth - 1 and self.window_pattern[layer % len(self.window_pattern)] == "S"
        return self.window if short else self.long_window

    def has_value_embedding(self, layer: int) -> bool:
        return self.value_gate > 0 and (self.depth - 1 - layer) % 2 == 0

    def flops_per_token(self, length: int, outputs: int) -> int:
        """For a training step on rows of `length`, scoring `outputs` of the vocabulary."""
        seen = sum(min(length, self.window_of(layer) or length) for layer in range(self.depth))
        return 6 * (self.body_parameters + 2 * self.heads * self.head_width * seen + outputs * self.width)


def next_multiple(value: float, multiple: int) -> int:
    return -(-int(value) // multiple) * multiple


def configure(architecture: Architecture, depth: int, vocab: int, context: int, **chosen: Any) -> ModelConfig:
    """The depth dial: all that is not `chosen` follows from the architecture and the depth."""
    nanochat = architecture == "nanochat"
    natural = next_multiple(64 * depth, 128) if nanochat or depth > 5 else 64 * max(min(depth, 2), depth - 1)
    width = chosen.get("width", natural)
    heads = chosen.get("heads", max(1, width // (128 if nanochat or width >= 1024 else 64)))
    values: dict[str, Any] = {"width": width, "heads": heads, "head_width": width // heads}
    if nanochat:
        values |= {
            "kv_heads": heads,
            "mlp_width": 4 * width,
            "rope_theta": 100_000.0,
            "norm_eps": 2.0**-23,
            "gated_mlp": False,
            "learned_norms": False,
            "rope_direction": -1,
            "qk_scale": 1.2,
            "logit_cap": 15.0,
            "window": next_multiple(context / 4, 128),
            "window_pattern": "SSSL",
            "embedding_norm": True,
            "residual_scalars": True,
            "value_gate": 12,
            "smear_gate": 24,
            "backout": True,
        }
    else:
        values |= {
            "kv_heads": max(count for count in range(1, max(1, heads // 3) + 1) if heads % count == 0),
            "mlp_width": 3 * width,
            "qk_norm": architecture == "qwen3",
        }
    return ModelConfig(vocab=vocab, context=context, depth=depth, **(values | chosen))
