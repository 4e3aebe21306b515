"""A model on disk: an ordinary Hugging Face folder.

A model with parts that no stock architecture has gets the type "erstwhile", so that other
libraries refuse it rather than run it without them.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from erstwhile.errors import UserError, require_path
from erstwhile.model.config import ModelConfig
from erstwhile.model.transformer import Transformer

CONFIG, WEIGHTS = "config.json", "model.safetensors"
OWN_TYPE = "erstwhile"
_CLASSES = {"qwen3": "Qwen3ForCausalLM", "llama": "LlamaForCausalLM"}
_CONFIG_KEYS = {
    "vocab": "vocab_size",
    "context": "max_position_embeddings",
    "depth": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "kv_heads": "num_key_value_heads",
    "head_width": "head_dim",
    "mlp_width": "intermediate_size",
    "rope_theta": "rope_theta",
    "norm_eps": "rms_norm_eps",
    "tied": "tie_word_embeddings",
}
_STOCK_NAMES = {
    "embedding.tokens": ["model.embed_tokens"],
    "final_norm": ["model.norm"],
    "head": ["lm_head"],
    "attention_norm": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "query_norm": ["self_attn.q_norm"],
    "key_norm": ["self_attn.k_norm"],
    "attention_out": ["self_attn.o_proj"],
    "mlp_norm": ["post_attention_layernorm"],
    "mlp_in": ["mlp.gate_proj", "mlp.up_proj"],
    "mlp_out": ["mlp.down_proj"],
}


def _stored_names(name: str, config: ModelConfig) -> list[str]:
    """Where one of our parameters is stored. A fused one is stored in parts."""
    if config.special_parts:
        return [name]
    module, prefix = name.removesuffix(".weight"), ""
    if module.startswith("blocks."):
        _, layer, module = module.split(".")
        prefix = f"model.layers.{layer}."
    return [f"{prefix}{part}.weight" for part in _STOCK_NAMES[module]]


def _stored_weights(weights: Mapping[str, Tensor], config: ModelConfig) -> Iterator[tuple[str, Tensor]]:
    for name, weight in weights.items():
        names = _stored_names(name, config)
        sizes = [heads * config.head_width for heads in config.qkv_heads]
        parts = weight.split(sizes) if len(names) == len(sizes) else weight.chunk(len(names))
        yield from zip(names, (part.float().clone() for part in parts), strict=True)


def write_model(
    folder: Path,
    config: ModelConfig,
    weights: Mapping[str, Tensor],
    start: int,
    end: int,
    stops: Sequence[int] = (),
) -> None:
    """`start` opens a sequence, and `end` closes a document or a turn. `stops` are all that end a reply."""
    described: dict[str, Any] = {"model_type": OWN_TYPE, OWN_TYPE: config.model_dump()}
    if not config.special_parts:
        kind = "qwen3" if config.qk_norm else "llama"
        described = {"model_type": kind, "architectures": [_CLASSES[kind]], "hidden_act": "silu"}
        described |= {stock: getattr(config, ours) for ours, stock in _CONFIG_KEYS.items()}
    ends = {"bos_token_id": start, "eos_token_id": end}
    folder.mkdir(exist_ok=True)
    (folder / CONFIG).write_text(json.dumps(described | ends | {"dtype": "float32"}, indent=2) + "\n")
    generating = ends | {"eos_token_id": list(stops) or end}
    (folder / "generation_config.json").write_text(json.dumps(generating, indent=2) + "\n")
    save_file(dict(_stored_weights(weights, config)), folder / WEIGHTS, {"format": "pt"})
    # safetensors makes its files private, whatever the user's mask.
    (folder / WEIGHTS).chmod((folder / CONFIG).stat().st_mode)


def find_model(path: Path) -> Path:
    """The model folder that `path` is, or that it holds as a finished run."""
    require_path(path, "Give a run folder or a model folder.")
    for folder in (path, path / "model"):
        if (folder / CONFIG).is_file():
            return folder
    if (path / "checkpoints").is_dir():
        raise UserError(
            f"The run in {path} is unfinished. Resume it, or make a model now with `erstwhile anneal`."
        )
    raise UserError(f"{path} holds no model: it has no {CONFIG}. Give a run folder or a model folder.")


def _read_config(described: dict[str, Any]) -> ModelConfig:
    kind = described["model_type"]
    if kind == OWN_TYPE:
        return ModelConfig.model_validate(described[OWN_TYPE])
    rope = described.get("rope_parameters") or described.get("rope_scaling") or {}
    if kind not in _CLASSES or rope.get("rope_type", rope.get("type", "default")) != "default":
        raise ValueError(f"it is of the type {kind}, and only plain qwen3 and llama models can be read")
    if described.get("hidden_act", "silu") != "silu" or described.get("use_sliding_window"):
        raise ValueError("its activation or its attention is not that of a plain qwen3 or llama model")
    heads = described["num_attention_heads"]
    usual = {
        "head_dim": described["hidden_size"] // heads,
        "num_key_value_heads": heads,
        "rope_theta": 10_000,
    }
    stock = {**usual, **described, **rope}
    return ModelConfig(qk_norm=kind == "qwen3", **{ours: stock[key] for ours, key in _CONFIG_KEYS.items()})


def weight_files(folder: Path) -> list[Path]:
    """A large model from the hub comes in shards."""
    return [folder / WEIGHTS] if (folder / WEIGHTS).is_file() else sorted(folder.glob("model-*.safetensors"))


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def read_model(folder: Path) -> Transformer:
    try:
        config = _read_config(json.loads((folder / CONFIG).read_bytes()))
        stored = {name: part for file in weight_files(folder) for name, part in load_file(file).items()}
        with torch.device("meta"):
            model = Transformer(config)
        weights = {
            name: _joined([stored.pop(part) for part in _stored_names(name, config)]).float()
            for name in model.state_dict()
        }
        if unused := stored.keys() - {"lm_head.weight"}:
            raise ValueError(f"it has weights that this architecture lacks, such as {min(unused)}")
        model.load_state_dict(weights, assign=True)
    except (ValueError, KeyError, RuntimeError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"The model in {folder} cannot be opened: {cause}. Give a plain Llama or one that `train` made."
        ) from None
    return model.eval().requires_grad_(False)
