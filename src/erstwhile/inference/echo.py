"""Scoring through any server that echoes a prompt with its log-probabilities, as vLLM does.

Its tokenizer is not at hand, so each token that it names is given a number here.
"""

import threading
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from erstwhile.inference.client import Endpoint
from erstwhile.inference.conversation import transcript
from erstwhile.inference.interface import CannotScore, Message, RequestFailed, Scored, Span
from erstwhile.inference.remote import RemoteModel, in_parallel

_OPENERS = ("", "<|startoftext|>", "<|bos|>", "<|endoftext|>")
_TRIAL = "Hello there"
_UNSUPPORTED = (400, 404, 405, 422, 501)
REMEMBERED_TOKENS = 1_000_000


class _Token(NamedTuple):
    name: str
    text: str
    """Its part of the prompt. Of tokens that share a character, the last has it."""


class _Echo(NamedTuple):
    ids: list[int]
    scored: Scored


def share_out(text: str, names: Sequence[str]) -> list[str]:
    """Each token's part of the text. A server spells a broken character, or a first word, as it likes."""
    parts: list[str] = []
    at, lost = 0, False
    for name in names:
        found = text.find(name, at, at + len(name) + 64 * lost) if name and "\ufffd" not in name else -1
        if lost and found >= 0:
            parts[-1], at = text[at:found], found
        parts.append(name if found >= 0 else "")
        at, lost = at + len(parts[-1]), found < 0
    if parts:
        parts[-1] += text[at:]
    return parts


def _is_refusal(error: RequestFailed) -> bool:
    return getattr(error.__cause__, "status_code", None) in _UNSUPPORTED


class EchoModel(RemoteModel):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        # One token must be generated, and takes a place.
        self.limit = self.context - 1
        self._tokens, self._numbers = [_Token("", "")], dict[_Token, int]()
        self._echoes, self._remembered, self._lock = dict[str, _Echo](), 0, threading.Lock()

    @property
    def start(self) -> int:
        return 0

    @property
    def is_chat(self) -> bool:
        return self._answers_messages

    @cached_property
    def _answers_messages(self) -> bool:
        body = {"messages": [{"role": "user", "content": _TRIAL}], "max_tokens": 1}
        try:
            return self.post("/chat/completions", body, lambda answer: bool(answer["choices"]))
        except RequestFailed as error:
            if not _is_refusal(error):
                raise
            return False

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        # A text that may be too long for the server goes in parts, which are cut before a space.
        groups = [_parts(text, self.context - 2) for text in texts]
        echoes = self._echo_all([part for parts in groups for part in parts])
        return [[token for part in parts for token in echoes[part].ids] for parts in groups]

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        if self.is_chat:
            raise CannotScore(f"{self.endpoint.address} does not show its chat template. Give the weights.")
        return [self.start, *self.encode([transcript(messages)])[0]]

    def sizes(self, ids: Sequence[int]) -> list[int]:
        return [len(self._tokens[token].text.encode()) for token in ids]

    def score_ids(self, spans: Sequence[Span]) -> list[Scored]:
        texts = ["".join(self._tokens[token].text for token in ids) for ids, _ in spans]
        echoes = self._echo_all(texts)
        return [self._align(span, echoes[text]) for span, text in zip(spans, texts, strict=True)]

    def _align(self, span: Span, echo: _Echo) -> Scored:
        wanted = list(span.ids[span.first :])
        first = len(echo.ids) - len(wanted)
        if first >= 0 and echo.ids[first:] == wanted:
            return Scored(echo.scored.logprobs[first:], echo.scored.greedy[first:])
        # The server split a cut text anew. Each of its tokens counts for the one of ours in which it ends.
        ends = list(accumulate(self.sizes(span.ids)))
        logprobs, greedy = [0.0] * len(ends), [True] * len(ends)
        for at, end in enumerate(accumulate(self.sizes(echo.ids))):
            ours = min(len(ends) - 1, bisect_left(ends, end + (not self._tokens[echo.ids[at]].text)))
            logprobs[ours] += echo.scored.logprobs[at]
            greedy[ours] &= echo.scored.greedy[at]
        return Scored(logprobs[span.first :], greedy[span.first :])

    def _echo_all(self, texts: Sequence[str]) -> dict[str, _Echo]:
        """Texts are mostly encoded and then scored, and one answer serves for both."""
        opener, remembered = self._opener, self._echoes
        known = {text: remembered[text] for text in texts if text in remembered}
        known[""] = _Echo([], Scored([], []))
        fresh = list(dict.fromkeys(text for text in texts if text not in known))
        echoes = dict(zip(fresh, in_parallel(lambda text: self._echo(opener, text), fresh), strict=True))
        if self._remembered > REMEMBERED_TOKENS:
            self._echoes, self._remembered = {}, 0
        self._echoes.update(echoes)
        self._remembered += sum(len(echo.ids) for echo in echoes.values())
        return known | echoes

    def _echo(self, opener: str, text: str) -> _Echo:
        def read(answer: Any) -> _Echo:
            names, scored = _read_echo(answer)
            if not names:
                raise ValueError
            tokens = map(_Token, names, share_out(text, names))
            with self._lock:
                return _Echo([self._number(token) for token in tokens], scored)

        return self.post("/completions", _echo_request(opener + text), read)

    def _number(self, token: _Token) -> int:
        if token not in self._numbers:
            self._numbers[token] = len(self._tokens)
            self._tokens.append(token)
        return self._numbers[token]

    @cached_property
    def _opener(self) -> str:
        """What to put before a text so that all of it is scored, after exactly one start token."""

        def scored_text(answer: Any) -> str:
            told = answer["choices"][0].get("logprobs") or {}
            return "".join(_read_echo(answer)[0]) if told.get("token_logprobs") else ""

        try:
            for opener in _OPENERS:
                if self.post("/completions", _echo_request(opener + _TRIAL), scored_text).strip() == _TRIAL:
                    return opener
        except RequestFailed as error:
            if not _is_refusal(error):
                raise
        raise CannotScore(
            f"{self.endpoint.address} does not give the probabilities of a prompt's tokens. "
            "Give the model's folder, or run it with `erstwhile serve` or vLLM."
        )


def _echo_request(prompt: str) -> dict[str, Any]:
    return {"prompt": prompt, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}


def _read_echo(answer: Any) -> tuple[list[str], Scored]:
    """Without the start token, which has no probability, and the generated one."""
    told, usage = answer["choices"][0]["logprobs"], answer.get("usage") or {}
    rows = list(zip(told["tokens"], told["token_logprobs"], told["top_logprobs"], strict=True))
    rows = rows[rows[0][1] is None : usage.get("prompt_tokens", -1) if rows[0][1] is None else -1]
    greedy = [logprob >= max(best.values()) for _, logprob, best in rows]
    return [name for name, *_ in rows], Scored([float(logprob) for _, logprob, _ in rows], greedy)


def _parts(text: str, most_bytes: int) -> list[str]:
    parts, data, at = [], text.encode(), 0
    while len(data) - at > most_bytes:
        head = data[at : at + most_bytes].decode(errors="ignore")
        parts.append(head[: head.rfind(" ")].rstrip() or head if " " in head else head)
        at += len(parts[-1].encode())
    return [*parts, data[at:].decode()]
