"""A trained tokenizer: text to ids and back."""

import codecs
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import tokenizers

from erstwhile.artifacts import Manifest, Vintage, find_manifest, fingerprint, write_manifest, write_text
from erstwhile.errors import UserError, require_path

FILE = "tokenizer.json"
START, END, PAD = "<|startoftext|>", "<|endoftext|>", "<|pad|>"
CHAT_TOKENS = ("<|system|>", "<|user|>", "<|assistant|>", "<|end|>")
SPECIAL_TOKENS = (START, END, PAD, *CHAT_TOKENS)

# GPT-2 spells each byte as one visible character: its own if it has one, else the next from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {chr(0x100 + n): byte for n, byte in enumerate(_HIDDEN)}
_LETTER_OF = {byte: letter for letter, byte in BYTE_OF.items()}


def spell(text: str) -> str:
    """Text as a byte-level vocabulary writes it."""
    return "".join(_LETTER_OF[byte] for byte in text.encode())


class Tokenizer:
    """A byte-level BPE tokenizer. Text that spells a special token is encoded as text."""

    def __init__(self, path: Path) -> None:
        """`path` is a tokenizer.json, a folder that holds one, or a run."""
        require_path(path, "Check the spelling, or make a tokenizer with `erstwhile tokenizer train`.")
        self.file = next((p for p in (path / FILE, path / "model" / FILE) if p.is_file()), path)
        try:
            self.backend = tokenizers.Tokenizer.from_file(str(self.file))
        except Exception as error:  # The library raises nothing narrower.
            raise UserError(f"{path} is not a tokenizer ({error}). Give a folder with a {FILE}.") from None
        if not isinstance(self.backend.decoder, tokenizers.decoders.ByteLevel):
            raise UserError(f"{self.file} is not a byte-level tokenizer. Use one of GPT-2's kind.")
        self.backend.encode_special_tokens = True
        self.backend.no_truncation()
        self.backend.no_padding()
        self.size: int = self.backend.get_vocab_size()

    @cached_property
    def fingerprint(self) -> str:
        model = json.loads(self.backend.to_str())["model"]
        return fingerprint(model["vocab"], model.get("merges"))

    @cached_property
    def vintage(self) -> Vintage:
        manifest = find_manifest(self.file.parent)
        return manifest.vintage if manifest else Vintage()

    @cached_property
    def pieces(self) -> list[bytes]:
        """The bytes that each id stands for. A special token stands for none."""
        added = self.backend.get_added_tokens_decoder()
        pieces = [b""] * self.size
        for token, index in self.backend.get_vocab().items():
            if index not in added:
                pieces[index] = bytes(BYTE_OF[letter] for letter in token)
            elif not added[index].special:
                pieces[index] = token.encode()
        return pieces

    @cached_property
    def end(self) -> int:
        """Follows each document."""
        index: int | None = self.backend.token_to_id(END)
        if index is None:
            raise UserError(f"{self.file} has no {END} token. Make one with `erstwhile tokenizer train`.")
        return index

    @cached_property
    def start(self) -> int:
        """Opens every sequence. GPT-2's own vocabulary uses one token for both ends."""
        index: int | None = self.backend.token_to_id(START)
        return self.end if index is None else index

    def save(self, folder: Path) -> None:
        """A copy that keeps its vintage."""
        write_text(folder / FILE, self.file.read_text(encoding="utf-8"))
        manifest = Manifest(kind="tokenizer", vintage=self.vintage, settings={}, inputs={})
        write_manifest(folder, manifest.model_copy(update={"fingerprint": self.fingerprint}))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [row.ids for row in self.backend.encode_batch_fast(texts, add_special_tokens=False)]

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.decode_stream(ids))

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        """Text as its ids arrive. A character that spans tokens waits until it is whole."""
        return codecs.iterdecode((self.pieces[index] for index in ids), "utf-8", "replace")
