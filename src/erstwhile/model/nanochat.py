"""nanochat's checkpoints, and those of its forks, read as they are.

A checkpoint has no version, and much of its behaviour was fixed in the code of its day. Its tensors
tell which day that was.
"""

import json
import math
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from erstwhile.errors import UserError, require_path
from erstwhile.model.config import ModelConfig, configure
from erstwhile.model.nanochat_tokenizer import FILE, NanochatTokenizer
from erstwhile.model.transformer import Transformer

_WEIGHTS, _META = re.compile(r"model_(\d+)\.pt"), re.compile(r"meta_(\d+)\.json")
_THEIR_NAMES = {
    "embedding.tokens.weight": ["transformer.wte.weight"],
    "embedding.smear_gate.weight": ["smear_gate.weight"],
    "embedding.smear": ["smear_lambda"],
    "backout": ["backout_lambda"],
    "head.weight": ["lm_head.weight"],
    "qkv.weight": [f"transformer.h.{{}}.attn.c_{part}.weight" for part in "qkv"],
    "attention_out.weight": ["transformer.h.{}.attn.c_proj.weight"],
    "value_gate.weight": ["transformer.h.{}.attn.ve_gate.weight"],
    "value_embedding.weight": ["value_embeds.{}.weight"],
    "mlp_in.weight": ["transformer.h.{}.mlp.c_fc.weight"],
    "mlp_out.weight": ["transformer.h.{}.mlp.c_proj.weight"],
    "residual_mix": ["resid_lambdas.{}", "x0_lambdas.{}"],
}
_PADDED = ("embedding.tokens.weight", "head.weight", "value_embedding.weight")
_EVAL_TOKENS_FROM_4_MARCH = 80 * 2**19


class Checkpoint(NamedTuple):
    transformer: Transformer
    tokenizer: NanochatTokenizer
    weights: Path
    is_chat: bool


def is_checkpoint(path: Path) -> bool:
    return _latest(path, _WEIGHTS) is not None


def hub_files(folder: Path) -> list[str]:
    """Patterns of what else to download, given a repository's meta files. Each step may take gigabytes."""
    meta = _latest(folder, _META)
    return [f"model_{meta.stem.removeprefix('meta_')}.pt", f"*{FILE}"] if meta else []


def read_checkpoint(path: Path) -> Checkpoint:
    """`path` is a model_NNNNNN.pt, or a folder, of which the latest step is taken."""
    weights = _latest(require_path(path), _WEIGHTS)
    if weights is None:
        raise UserError(f"{path} holds no model_NNNNNN.pt. Give a folder such as base_checkpoints/d20.")
    described = weights.with_name(weights.name.replace("model_", "meta_")).with_suffix(".json")
    require_path(described, f"nanochat writes it beside {weights.name}; copy it there.")
    tokenizer, stored = NanochatTokenizer(_find_tokenizer(weights)), _read_tensors(weights)
    try:
        meta = json.loads(described.read_bytes())
        config = _config_of(meta, stored)
    except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{described} cannot be read: {cause}. Restore the file that nanochat wrote."
        ) from None
    if tokenizer.size != config.vocab:
        raise UserError(
            f"{weights} has {config.vocab:,} tokens, and {_find_tokenizer(weights)} has {tokenizer.size:,}. "
            f"Put the model's own {FILE} beside its weights."
        )
    return Checkpoint(_assemble(config, stored, weights), tokenizer, weights, _is_chat(meta))


def their_names(name: str) -> list[str]:
    """nanochat's tensors that make up one of our parameters."""
    _, layer, part = name.split(".", 2) if name.startswith("blocks.") else ("", "", name)
    return [pattern.format(layer) for pattern in _THEIR_NAMES[part]]


def _latest(path: Path, pattern: re.Pattern[str]) -> Path | None:
    files = path.iterdir() if path.is_dir() else [path]
    steps = {int(found[1]): file for file in files if (found := pattern.fullmatch(file.name))}
    return steps[max(steps)] if steps else None


def _find_tokenizer(weights: Path) -> Path:
    """Hub repositories keep it with the weights, and nanochat two folders above."""
    folders = weights.absolute().parents[:3]
    for file in (folders[0] / FILE, *(folder / "tokenizer" / FILE for folder in folders)):
        if file.is_file():
            return file
    raise UserError(f"{weights} has no tokenizer. Copy nanochat's {FILE} into {weights.parent}.")


def _read_tensors(file: Path) -> dict[str, Tensor]:
    try:
        loaded = torch.load(file, "cpu", weights_only=True, mmap=True)
        stored = {name.removeprefix("_orig_mod."): tensor.detach() for name, tensor in loaded.items()}
        for name in stored.keys() & {"resid_lambdas", "x0_lambdas"}:
            stored |= {f"{name}.{layer}": one for layer, one in enumerate(stored.pop(name).split(1))}
    except pickle.UnpicklingError:
        raise UserError(
            f"{file} holds more than tensors, and would run code, so it is refused. "
            "Give weights as nanochat saves them."
        ) from None
    except (RuntimeError, AttributeError, EOFError):
        raise UserError(f"{file} is cut short, or is not a model's weights. Download it again.") from None
    return stored


def _config_of(meta: Mapping[str, Any], stored: Mapping[str, Tensor]) -> ModelConfig:
    shape = meta["model_config"]
    context, pattern = shape["sequence_len"], shape.get("window_pattern")
    gate = next((tensor.shape[1] for name, tensor in stored.items() if "ve_gate" in name), 0)
    era: dict[str, Any]
    if "smear_lambda" in stored:  # From 14 March 2026.
        era = {}
    elif gate == 12:  # 9 March.
        era = {"qk_scale": 1.15, "window": 128 * math.ceil(context / 3 / 128)}
    else:
        era = {"qk_scale": 1.0, "window": context // 2, "rope_theta": 10_000.0, "value_gate_range": 2.0}
        # The cap was 20 from 2 to 9 March. No tensor shows it, but a default changed in that week.
        if gate and meta.get("user_config", {}).get("eval_tokens") == _EVAL_TOKENS_FROM_4_MARCH:
            era["logit_cap"] = 20.0
    if "smear_lambda" not in stored:
        era |= {"smear_gate": 0, "backout": False}
    return configure(
        "nanochat",
        shape["n_layer"],
        shape["vocab_size"],
        context,
        width=shape["n_embd"],
        heads=shape["n_head"],
        kv_heads=shape["n_kv_head"],
        window_pattern=(pattern or "L").upper(),
        long_window=context if pattern else None,
        residual_scalars="x0_lambdas.0" in stored,
        value_gate=gate,
        **era | {key: meta[key] for key in meta.keys() & {"logit_cap"}},
    )


def _assemble(config: ModelConfig, stored: dict[str, Tensor], file: Path) -> Transformer:
    with torch.device("meta"):
        model = Transformer(config)
    sources = {name: their_names(name) for name in model.state_dict()}
    if strange := sorted(stored.keys() ^ {part for parts in sources.values() for part in parts}):
        raise UserError(
            f"{file} differs from every era of nanochat in {', '.join(strange[:4])}. "
            "Run it with the code that trained it, and give that server's address as the model."
        )
    try:
        weights = {}
        for name, parts in sources.items():
            weight = torch.cat([stored[part] for part in parts]) if parts[1:] else stored[parts[0]]
            weights[name] = (weight[: config.vocab] if name.endswith(_PADDED) else weight).float()
        model.load_state_dict(weights, assign=True)
    except RuntimeError:
        raise UserError(f"{file} is not of the shape that its meta file gives. Restore both.") from None
    return model.eval().requires_grad_(False)


def _is_chat(meta: Mapping[str, Any]) -> bool:
    """Only pretraining has the length of its rows at the top. GPT-1900's later kind names a text."""
    is_base = "max_seq_len" in meta or "data_dir" in meta.get("user_config", {})
    return bool(meta.get("chat", not is_base))
