"""The model that fine-tuning starts from, and what it needs before it can chat."""

from dataclasses import dataclass
from pathlib import Path

import tokenizers
import torch
from torch import Tensor

from erstwhile.artifacts import (
    Manifest,
    Vintage,
    find_manifest,
    fingerprint,
    fingerprint_file,
    write_manifest,
    write_text,
)
from erstwhile.errors import UserError
from erstwhile.inference.loading import locate
from erstwhile.model import nanochat
from erstwhile.model.config import ModelConfig
from erstwhile.model.folder import find_model, read_model, weight_files
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.tokenizer.codec import CHAT_TOKENS, FILE, Tokenizer

MODERN_BASE = "the modern base model"
TOKEN_TABLES = ("embedding.tokens.weight", "head.weight", "value_embedding.weight")
ROLE_NOISE = 0.3


@dataclass(frozen=True)
class Base:
    name: str
    folder: Path
    fingerprint: str
    config: ModelConfig
    weights: dict[str, Tensor]
    tokenizer: Tokenizer
    manifest: Manifest | None

    @property
    def vintage(self) -> Vintage:
        """A model that does not say otherwise has read the web."""
        return (
            self.manifest.vintage if self.manifest else Vintage(later_inputs=(f"{MODERN_BASE} {self.name}",))
        )

    @property
    def promised_cutoff(self) -> int | None:
        """The latest date in raw text is only a fact about it, and no promise."""
        stated = self.manifest and self.manifest.settings.get("cutoff")
        return self.vintage.cutoff if self.vintage.verified or stated else None


def has_modern_base(vintage: Vintage) -> bool:
    return any(name.startswith(MODERN_BASE) for name in vintage.later_inputs)


def open_base(model: str | Path) -> Base:
    path = locate(model)
    if nanochat.is_checkpoint(path):
        raise UserError(
            f"{model} is a nanochat checkpoint, which can be run here but not tuned. Give a model that "
            "`train` made, or a Llama such as HuggingFaceTB/SmolLM2-135M."
        )
    folder, given = find_model(path), path.resolve()
    transformer, content = read_model(folder), fingerprint(*map(fingerprint_file, weight_files(folder)))
    name = (given.parent if given.name == "model" else given).name if Path(model).exists() else str(model)
    weights = transformer.state_dict()
    return Base(name, folder, content, transformer.config, weights, Tokenizer(folder), find_manifest(folder))


def save_tokenizer(base: Base, folder: Path) -> Tokenizer:
    """The base's tokenizer, with whichever role tokens it lacks."""
    backend = tokenizers.Tokenizer.from_str(base.tokenizer.backend.to_str())
    backend.add_special_tokens([token for token in CHAT_TOKENS if backend.token_to_id(token) is None])
    write_text(folder / FILE, backend.to_str())
    content = base.tokenizer.fingerprint
    write_manifest(
        folder, Manifest(kind="tokenizer", vintage=base.vintage, settings={}, inputs={}, fingerprint=content)
    )
    return Tokenizer(folder)


def first_weights(base: Base, tokenizer: Tokenizer, seed: int) -> dict[str, Tensor]:
    """The role tokens have never been read, so each starts between the end of a line and that of a text."""
    weights = {name: weight.float() for name, weight in base.weights.items()}
    if ChatTemplate.find(base.folder, base.tokenizer):
        return weights
    roles = [tokenizer.backend.token_to_id(token) for token in CHAT_TOKENS]
    ends = [tokenizer.encode(["\n"])[0][-1], tokenizer.end]
    generator = torch.Generator().manual_seed(seed)
    for name in [name for name in weights if name.endswith(TOKEN_TABLES)]:
        table = weights[name]
        added = table.mean(0).expand(max(0, tokenizer.size - len(table)), -1)
        weights[name] = table = torch.cat((table, added))
        noise = torch.randn(len(roles), table.shape[1], generator=generator)
        table[roles] = table[ends].mean(0) + ROLE_NOISE * table.std(0) * noise
    return weights
