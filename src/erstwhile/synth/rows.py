"""The one row of chat data, whatever made it."""

from dataclasses import dataclass
from typing import NamedTuple

Message = dict[str, str]
"""A `role` (system, user or assistant) and its `content`."""

GIBBERISH, LATER = "gibberish", "later"
"""The categories whose prompts are not meant to be period English. Their replies still are."""


@dataclass(frozen=True, slots=True)
class Source:
    """Where a row came from: a document of a corpus, or a place in an imported file."""

    id: str
    title: str | None = None
    page: int | None = None
    passage: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    messages: list[Message]
    category: str = "general"
    year: int | None = None
    """When its source was written."""
    source: Source | None = None
    generator: str = ""
    grade: float | None = None
    """From 0 to 100, once it has been graded."""
    heldout: bool = False
    """Whether it comes from a work that its corpus holds out. Such a row is never trained on."""

    @property
    def prompts(self) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] == "user"]

    @property
    def replies(self) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] == "assistant"]


class Rejection(NamedTuple):
    rule: str
    evidence: str


def conversation(*turns: str) -> list[Message]:
    """Turns that alternate, the user's first."""
    return [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)]
