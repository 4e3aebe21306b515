"""The model that is to be exported, with all that its folder says of it."""

from dataclasses import dataclass
from pathlib import Path

from erstwhile.artifacts import Vintage, find_manifest
from erstwhile.errors import UserError
from erstwhile.inference.foreign_tokenizer import read_json, stored_template
from erstwhile.inference.loading import locate
from erstwhile.inference.opening import for_conversation
from erstwhile.model.folder import CONFIG, find_model, read_model
from erstwhile.model.nanochat import is_checkpoint, read_checkpoint
from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.tokenizer.codec import Tokenizer


@dataclass(frozen=True)
class Source:
    folder: Path
    transformer: Transformer
    tokenizer: Tokenizer
    vintage: Vintage
    chat: ChatTemplate | None
    jinja: str | None
    """The chat template, ours or another maker's."""
    end: int
    """The id that ends a turn, or for a base model a document."""

    @property
    def name(self) -> str:
        parts = ["erstwhile", self.vintage.cutoff, "chat" if self.jinja else None]
        return "-".join(str(part) for part in parts if part)


def model_folder(model: Path | str) -> Path:
    model = locate(for_conversation(model))
    if is_checkpoint(model):
        parts = ", ".join(read_checkpoint(model).transformer.config.special_parts)
        raise UserError(
            f"{model} is a nanochat checkpoint, and no other format holds its parts: {parts}. "
            "Use it as it is, with `erstwhile serve`."
        )
    return find_model(model)


def open_source(model: Path | str) -> Source:
    folder = model_folder(model)
    transformer, tokenizer, manifest = read_model(folder), Tokenizer(folder), find_manifest(folder)
    chat = ChatTemplate.find(folder, tokenizer)
    ends = read_json(folder / CONFIG).get("eos_token_id")
    return Source(
        folder,
        transformer,
        tokenizer,
        manifest.vintage if manifest else Vintage(),
        chat,
        chat.jinja if chat else stored_template(folder),
        ends if isinstance(ends, int) else ends[0] if ends else tokenizer.end,
    )
