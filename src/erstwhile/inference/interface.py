"""What every model offers, wherever it runs: scoring text, and writing it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from erstwhile.artifacts import Vintage
from erstwhile.errors import UserError
from erstwhile.inference.settings import Sampling

Message = Mapping[str, str]
"""Has "role" and "content"."""
Prompt = str | Sequence[Message]
"""Text to continue, or a conversation to reply to."""
Finish = Literal["end", "stop", "length"]
"""The model ended its turn or document, a stop string came, or the tokens ran out."""
Alternatives = list[tuple[int, float]]
"""The likeliest ids at one place, each with its log-probability."""


class RequestFailed(UserError):
    """A server gave no usable answer, however often it was asked."""


class CannotScore(UserError):
    """A server does not give the probabilities of a prompt's tokens."""


class Span(NamedTuple):
    """`ids` are fed as they are, and those from `first` on are scored."""

    ids: Sequence[int]
    first: int


@dataclass(frozen=True)
class Scored:
    logprobs: list[float]
    greedy: list[bool]
    """Whether each token was the likeliest."""
    alternatives: list[Alternatives] = field(default_factory=list, kw_only=True, repr=False)

    @property
    def nats(self) -> float:
        return -sum(self.logprobs)


@dataclass(frozen=True)
class Tokens(Scored):
    sizes: list[int]
    """The UTF-8 bytes of each token."""


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Finish
    tokens: int
    prompt_tokens: int
    ids: list[int] = field(default_factory=list)
    """Of a local model only."""


class Chat(NamedTuple):
    """How a model is spoken to."""

    encode: Callable[[Sequence[Message], int | None], list[int]]
    """The prompt for the next reply, in at most so many ids."""
    ends: frozenset[int]


def common_start(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


class Model(ABC):
    name: str
    context: int
    vintage: Vintage
    folder: Path | None = None
    limit: int | None = None
    """The most ids that a span may have. Rotary models have none, and run past their context."""

    @property
    @abstractmethod
    def start(self) -> int:
        """Opens every sequence."""

    @property
    @abstractmethod
    def is_chat(self) -> bool: ...

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """With no start token."""

    @abstractmethod
    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """The whole prompt, from its start token to where the reply begins."""

    @abstractmethod
    def sizes(self, ids: Sequence[int]) -> list[int]:
        """The bytes that each id stands for."""

    @abstractmethod
    def score_ids(self, spans: Sequence[Span]) -> list[Scored]:
        """Spans that begin alike share the work, and equal ones score equally."""

    @abstractmethod
    def complete(self, prompts: Sequence[Prompt], sampling: Sampling | Sequence[Sampling]) -> list[Reply]:
        """All at once, with one way of sampling or one for each."""

    @abstractmethod
    def generate(self, prompt: Prompt, sampling: Sampling | None = None) -> Iterator[str]:
        """The continuation or reply, piece by piece. An empty prompt begins a new document."""

    def score(self, texts: Sequence[str]) -> list[float]:
        """The nats that each text costs, after one start token."""
        return [tokens.nats for tokens in self.score_tokens(texts)]

    def score_tokens(self, texts: Sequence[str]) -> list[Tokens]:
        encoded = self.encode(texts)
        scores = self._score_sliding([Span([self.start, *ids], 1) for ids in encoded])
        tokens = []
        for text, ids, scored in zip(texts, encoded, scores, strict=True):
            if sizes := self.sizes(ids):
                # Some tokenizers put a space before every text.
                sizes[0] = max(0, sizes[0] + len(text.encode()) - sum(sizes))
            tokens.append(Tokens(scored.logprobs, scored.greedy, sizes))
        return tokens

    def score_continuations(self, pairs: Sequence[tuple[Prompt, str]]) -> list[Scored]:
        """Each text, given what comes before it. A space that ends a context belongs to the word after it."""
        leads = [lead if isinstance(lead, str) else "" for lead, _ in pairs]
        bare = self.encode([lead.rstrip(" ") for lead in leads])
        joined = [lead + text for lead, (_, text) in zip(leads, pairs, strict=True)]
        if not all(isinstance(lead, str) for lead, _ in pairs) and not self.is_chat:
            # In a transcript, a space follows the speaker's name.
            joined = [t if isinstance(p[0], str) else f" {t}" for t, p in zip(joined, pairs, strict=True)]
        spans = []
        for (lead, _), alone, whole in zip(pairs, bare, self.encode(joined), strict=True):
            opening = [self.start] if isinstance(lead, str) else self.encode_chat(lead)
            spans.append(Span([*opening, *whole], len(opening) + common_start(alone, whole)))
        return self._score_sliding(spans)

    def _score_sliding(self, spans: Sequence[Span]) -> list[Scored]:
        windows = [(index, window) for index, span in enumerate(spans) for window in self._windows(span)]
        joined = [Scored([], []) for _ in spans]
        for (index, _), scored in zip(windows, self.score_ids([span for _, span in windows]), strict=True):
            joined[index].logprobs.extend(scored.logprobs)
            joined[index].greedy.extend(scored.greedy)
        return joined

    def _windows(self, span: Span) -> Iterator[Span]:
        """Each token is scored once. Past the context, it has at least half a context behind it."""
        (ids, scored), room = span, min(self.context, (self.limit or self.context + 1) - 1)
        while scored < len(ids):
            begin = max(1, scored - room // 2)
            if scored == span.first:
                begin = max(1, min(begin, len(ids) - room))
            yield Span([ids[0], *ids[begin : begin + room]], 1 + scored - begin)
            scored = begin + room


def one_each(sampling: Sampling | Sequence[Sampling], count: int) -> Sequence[Sampling]:
    return [sampling] * count if isinstance(sampling, Sampling) else sampling
