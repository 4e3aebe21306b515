"""The tokenizer and chat template of a model that was made elsewhere."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from erstwhile.errors import UserError
from erstwhile.inference.conversation import fitting
from erstwhile.inference.interface import Chat, Message
from erstwhile.tokenizer.codec import BYTE_OF, END, FILE

_SPELT_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_WORD_JOINER = "\u2060"


class ForeignTokenizer:
    """Of GPT-2's kind or SentencePiece's. Text that spells a special token is encoded as text."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._settings = folder, read_json(folder / "tokenizer_config.json")
        self.backend = _read_backend(folder)
        self.backend.encode_special_tokens = True
        added = self.backend.get_added_tokens_decoder()
        self._special = {index: token.content for index, token in added.items() if token.special}
        self.size: int = max(self.backend.get_vocab().values()) + 1
        stated = [read_json(folder / name) for name in ("config.json", "generation_config.json")]
        ends = [index for each in stated for index in _listed(each.get("eos_token_id"))]
        ends += _listed(self.backend.token_to_id(self._named("eos_token")))
        openers = [
            *self.backend.encode("").ids[:1],
            *(index for name in ("<|bos|>", END) for index in _listed(self.backend.token_to_id(name))),
            *_listed(stated[0].get("bos_token_id")),
            *ends,
        ]
        if not openers:
            raise UserError(f"{folder} names no token that opens or ends a text. Give a causal model.")
        self.start: int = openers[0]
        self.end, self.ends = self.start, frozenset(ends)

    def _named(self, key: str) -> str:
        token = self._settings.get(key) or ""
        return str(token["content"] if isinstance(token, dict) else token)

    @cached_property
    def pieces(self) -> list[bytes]:
        decoder = self.backend.decoder
        byte_level = decoder is not None and b"ByteLevel" in decoder.__getstate__()
        pieces, added = [b""] * self.size, self.backend.get_added_tokens_decoder()
        for token, index in self.backend.get_vocab().items():
            if byte_level and index not in added:
                pieces[index] = bytes(BYTE_OF.get(letter, 0x3F) for letter in token)
            elif spelt := _SPELT_BYTE.fullmatch(token):
                pieces[index] = bytes.fromhex(spelt[1])
            elif index not in self._special:
                pieces[index] = token.replace("▁", " ").encode()
        return pieces

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [row.ids for row in self.backend.encode_batch_fast(texts, add_special_tokens=False)]

    def chat(self) -> Chat | None:
        template = stored_template(self.folder)
        return fitting(lambda messages: self._render(template, messages), self.ends) if template else None

    @cached_property
    def _marked(self) -> tokenizers.Tokenizer:
        """One that does look for special tokens."""
        return _read_backend(self.folder)

    def _render(self, template: str, messages: Sequence[Message]) -> list[int]:
        from jinja2 import TemplateError
        from transformers.utils.chat_template_utils import render_jinja_template

        said = [
            {"role": each["role"].replace("developer", "system"), "content": self._defused(each["content"])}
            for each in messages
        ]
        named: dict[str, Any] = {key: self._named(key) for key in ("bos_token", "eos_token", "pad_token")}
        try:
            rendered: Any = render_jinja_template(
                [said], chat_template=template, add_generation_prompt=True, **named
            )
        except TemplateError as error:
            raise UserError(f"The model's chat template refuses these messages: {error}") from None
        ids: list[int] = self._marked.encode(rendered[0][0], add_special_tokens=False).ids
        return ids

    def _defused(self, text: str) -> str:
        for token in self._special.values():
            text = text.replace(token, token[0] + _WORD_JOINER + token[1:])
        return text


def stored_template(folder: Path) -> str | None:
    """A model's chat template, as Jinja."""
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text("utf-8")
    stored = read_json(folder / "tokenizer_config.json").get("chat_template")
    if isinstance(stored, list):
        return next((each["template"] for each in stored if each["name"] == "default"), None)
    return stored if isinstance(stored, str) else None


def _listed(ids: int | list[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else list(ids or ())


def _read_backend(folder: Path) -> tokenizers.Tokenizer:
    try:
        if (folder / FILE).is_file():
            backend = tokenizers.Tokenizer.from_file(str(folder / FILE))
        else:
            from transformers import AutoTokenizer

            backend = AutoTokenizer.from_pretrained(folder, trust_remote_code=False).backend_tokenizer
        if len(backend.get_vocab(with_added_tokens=False)) < 16:
            raise ValueError("it has no vocabulary")
    except Exception as error:  # The libraries raise nothing narrower.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"The tokenizer in {folder} cannot be opened ({cause}). Add its {FILE}.") from None
    backend.no_truncation()
    backend.no_padding()
    return backend


def read_json(file: Path) -> dict[str, Any]:
    """An absent file counts as empty."""
    try:
        return dict(json.loads(file.read_bytes())) if file.is_file() else {}
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is damaged ({error}). Restore it, or download the model again.") from None
