"""The one chat template: messages to ids here, and the same as Jinja for other libraries.

    <|startoftext|><|user|> Who goes there?<|end|><|assistant|>A friend.<|end|>

The space after the user's token makes the first word the token that it is inside a sentence.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from erstwhile.errors import UserError
from erstwhile.settings import Settings
from erstwhile.tokenizer.codec import CHAT_TOKENS, SPECIAL_TOKENS, Tokenizer

Message = Mapping[str, str]
"""Has "role" and "content"."""

CONFIG, OPTIONS_KEY = "tokenizer_config.json", "erstwhile_chat"
SYSTEM, USER, ASSISTANT, END_OF_TURN = CHAT_TOKENS
_ROLE_TOKENS = {"system": SYSTEM, "developer": SYSTEM, "user": USER, "assistant": ASSISTANT}
_CLOSING_MARKS = ".?!:;)…”’'\""
_ASKING = (
    *("who", "whom", "whose", "what", "when", "where", "why", "which", "how", "is", "are", "was", "were"),
    *("do", "does", "did", "can", "could", "will", "would", "shall", "should", "may", "have", "has"),
)
_WORD_JOINER = "\u2060"


class ChatOptions(Settings):
    punctuate: bool = False
    """End each of the user's messages with a full stop or a question mark, if it has none."""
    opening: tuple[str, str] | None = None
    """A hidden first exchange: what the user said, and the reply."""
    system: bool = True
    """Whether the model knows the system role. If not, it reads such a message as the user's."""


class Rendered(NamedTuple):
    ids: list[int]
    replies: list[bool]
    """For each id, whether the assistant wrote it. The end of its turn counts, and its role token not."""


class ChatTemplate:
    def __init__(self, tokenizer: Tokenizer, options: ChatOptions | None = None) -> None:
        self.tokenizer, self.options = tokenizer, options or ChatOptions()
        found = {token: tokenizer.backend.token_to_id(token) for token in CHAT_TOKENS}
        self._ids: dict[str, int] = {token: index for token, index in found.items() if index is not None}
        if len(self._ids) < len(found):
            raise UserError(f"{tokenizer.file} has no role tokens. `erstwhile finetune` adds them.")
        self.end_of_turn = self._ids[END_OF_TURN]
        # A model that begins another turn or document has finished its own.
        self.stop_ids = (self.end_of_turn, tokenizer.end, *(self._ids[t] for t in (USER, SYSTEM, ASSISTANT)))

    @classmethod
    def find(cls, folder: Path, tokenizer: Tokenizer | None = None) -> Self | None:
        """The template of a model folder that `finetune` wrote. Any other has none."""
        try:
            stored = json.loads((folder / CONFIG).read_bytes()) if (folder / CONFIG).is_file() else {}
            if OPTIONS_KEY not in stored:
                return None
            options = ChatOptions.model_validate(stored[OPTIONS_KEY])
        except (ValueError, ValidationError) as error:
            raise UserError(f"{folder / CONFIG} is damaged ({error}). Restore it.") from None
        return cls(tokenizer or Tokenizer(folder), options)

    def described(self) -> dict[str, Any]:
        """The entries of tokenizer_config.json that make a folder a chat model's."""
        return {"eos_token": END_OF_TURN, "chat_template": self.jinja, OPTIONS_KEY: self.options.model_dump()}

    def render(self, conversations: Sequence[Sequence[Message]]) -> list[Rendered]:
        """Whole conversations, for training and scoring. The patches are for prompts, and are left out."""
        turns = iter(self._turns([message for messages in conversations for message in messages]))
        rendered = []
        for messages in conversations:
            ids, replies = [self.tokenizer.start], [False]
            for message, turn in zip(messages, turns, strict=False):
                ids += turn
                replies += [False] + [message["role"] == "assistant"] * (len(turn) - 1)
            rendered.append(Rendered(ids, replies))
        return rendered

    def prompt(self, messages: Sequence[Message], limit: int | None = None) -> list[int]:
        """The ids that the next reply follows, start token included.

        To fit `limit`, the oldest exchanges go first, then the system's message and the hidden exchange,
        and then the beginning of the last message.
        """
        lead = 1 if len(messages) > 1 and _ROLE_TOKENS.get(messages[0]["role"]) == SYSTEM else 0
        hidden = zip(("user", "assistant"), self.options.opening or (), strict=False)
        fixed = self._turns([*messages[:lead], *({"role": role, "content": text} for role, text in hidden)])
        turns = self._turns(messages[lead:], self.options.punctuate)
        size = 2 + sum(map(len, fixed + turns))
        excess, first = 0 if limit is None else size - limit, 0
        while first < len(turns) - 1 and (excess > 0 or (first and turns[first][0] == self._ids[ASSISTANT])):
            excess, first = excess - len(turns[first]), first + 1
        if excess > 0:
            excess, fixed = excess - sum(map(len, fixed)), []
        if excess > 0 and turns:
            del turns[-1][1 : min(1 + excess, len(turns[-1]) - 1)]
        body = (index for turn in (*fixed, *turns[first:]) for index in turn)
        return [self.tokenizer.start, *body, self._ids[ASSISTANT]]

    def _turns(self, messages: Sequence[Message], punctuate: bool = False) -> list[list[int]]:
        tokens, texts = [], []
        for message in messages:
            role, text = message["role"], message["content"].strip()
            if role not in _ROLE_TOKENS:
                raise UserError(f"A message has the role {role!r}. Use system, user or assistant.")
            token = _ROLE_TOKENS[role]
            tokens.append(self._ids[USER if token == SYSTEM and not self.options.system else token])
            text = _punctuated(text) if punctuate and role == "user" else text
            texts.append(text if role == "assistant" else f" {text}")
        bodies = self.tokenizer.encode(texts)
        return [[token, *body, self.end_of_turn] for token, body in zip(tokens, bodies, strict=True)]

    @property
    def jinja(self) -> str:
        """Other libraries look for tokens in the rendered text, so it breaks up any that a message spells."""
        options, system = self.options, SYSTEM if self.options.system else USER
        start = str(self.tokenizer.backend.id_to_token(self.tokenizer.start))
        defused = "".join(
            f" | replace({_quoted(token)}, {_quoted(token[0] + _WORD_JOINER + token[1:])})"
            for token in SPECIAL_TOKENS
        )
        lines = [
            f"{{%- macro plain(text) -%}}{{{{ text | trim{defused} }}}}{{%- endmacro -%}}",
            f"{{{{- {_quoted(start)} -}}}}",
            "{%- for message in messages -%}",
            "{%- set text = plain(message['content']) -%}",
            "{%- set is_system = message['role'] in ['system', 'developer'] -%}",
        ]
        if options.opening:
            said, reply = (f"plain({_quoted(text)})" for text in options.opening)
            lines += [
                "{%- set lead = messages | length > 1 and messages[0]['role'] in ['system', 'developer'] -%}",
                "{%- if loop.index0 == (1 if lead else 0) -%}",
                f"{{{{- '{USER} ' + {said} + '{END_OF_TURN}{ASSISTANT}' + {reply} + '{END_OF_TURN}' -}}}}",
                "{%- endif -%}",
            ]
        if options.punctuate:
            lines += [
                f"{{%- if message['role'] == 'user' and text[-1:] not in {_quoted(_CLOSING_MARKS)} -%}}",
                f"{{%- set text = text + ('?' if text.lower().split()[0] in {list(_ASKING)} else '.') -%}}",
                "{%- endif -%}",
            ]
        return "\n".join(
            [
                *lines,
                f"{{%- if message['role'] == 'assistant' -%}}{{{{- '{ASSISTANT}' -}}}}",
                f"{{%- elif is_system -%}}{{{{- '{system} ' -}}}}",
                f"{{%- else -%}}{{{{- '{USER} ' -}}}}{{%- endif -%}}",
                f"{{{{- text + '{END_OF_TURN}' -}}}}",
                "{%- endfor -%}",
                f"{{%- if add_generation_prompt -%}}{{{{- '{ASSISTANT}' -}}}}{{%- endif -%}}",
            ]
        )


def _punctuated(text: str) -> str:
    if text[-1:] in _CLOSING_MARKS:
        return text
    return text + ("?" if text.lower().split()[0] in _ASKING else ".")


def _quoted(text: str) -> str:
    """A Jinja literal, which JSON's escapes suit."""
    return json.dumps(text, ensure_ascii=False)
