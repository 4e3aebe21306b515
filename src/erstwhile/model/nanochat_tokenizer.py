"""nanochat's tokenizer and chat format, from its pickle, with none of the pickle's code run."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from erstwhile.errors import UserError

FILE = "tokenizer.pkl"
_CURE = f"Give the {FILE} that nanochat's tok_train wrote."


class _Encoding:
    """Stands in for tiktoken's class, and only keeps what it is told."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class _DataOnly(pickle.Unpickler):
    """A pickle can call only what `find_class` hands it."""

    def find_class(self, module: str, name: str) -> type[_Encoding]:
        if (module, name) != ("tiktoken.core", "Encoding"):
            raise pickle.UnpicklingError(f"it would run code ({f'{module}.{name}'[:80]!r}), and is refused")
        return _Encoding


class NanochatTokenizer:
    """Text that spells a special token is encoded as text."""

    def __init__(self, file: Path) -> None:
        import tiktoken

        try:
            with file.open("rb") as stream:
                state = _DataOnly(stream).load().state
            ranks, self._special = state["mergeable_ranks"], state["special_tokens"]
            ids = sorted([*ranks.values(), *self._special.values()])
            if ids != list(range(len(ids))) or any(bytes([byte]) not in ranks for byte in range(256)):
                raise ValueError("its vocabulary has gaps")
            self._encoding = tiktoken.Encoding(
                "nanochat", pat_str=state["pat_str"], mergeable_ranks=ranks, special_tokens=self._special
            )
            self.start: int = self._special["<|bos|>"]
            self._marks = {
                role: (self._special[f"<|{role}_start|>"], self._special[f"<|{role}_end|>"])
                for role in ("user", "assistant")
            }
        except Exception as error:  # A damaged pickle can raise anything.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{file} cannot be opened: {cause}. {_CURE}") from None
        self.size = len(ids)
        self.end = self.start
        """One token parts documents."""
        self.stop_ids = frozenset({self._marks["assistant"][1], self.start})
        self.pieces = [b""] * self.size
        for piece, index in ranks.items():
            self.pieces[index] = piece

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._encoding.encode_ordinary(text) for text in texts]

    def prompt(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        """The ids that the next reply follows. There is no system role: its text opens the user's message."""
        turns: list[tuple[str, str]] = []
        for message in messages:
            role = "user" if message["role"] in ("system", "developer") else message["role"]
            if role not in self._marks:
                raise UserError(f"A message has the role {role!r}. Use system, user or assistant.")
            earlier = turns.pop()[1] + "\n\n" if turns and turns[-1][0] == role else ""
            turns.append((role, earlier + message["content"]))
        ids = [self.start]
        for role, text in turns:
            opener, closer = self._marks[role]
            ids += [opener, *self._encoding.encode_ordinary(text), closer]
        return [*ids, self._marks["assistant"][0]]
