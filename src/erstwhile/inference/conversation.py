"""Conversations for models whose own format cannot shorten them, or that have no format at all."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence

from erstwhile.errors import UserError
from erstwhile.inference.interface import Chat, Message

_SPEAKERS = {"system": "", "developer": "", "user": "User: ", "assistant": "Assistant: "}
TRANSCRIPT_STOPS = ("\nUser:", "\nAssistant:")


def transcript(messages: Sequence[Message]) -> str:
    """A conversation as text that a base model can continue."""
    if unknown := {message["role"] for message in messages} - _SPEAKERS.keys():
        raise UserError(f"A message has the role {min(unknown)!r}. Use system, user or assistant.")
    lines = (_SPEAKERS[message["role"]] + message["content"].strip() for message in messages)
    return "\n".join([*lines, "Assistant:"])


def fitting(encode: Callable[[Sequence[Message]], list[int]], ends: Iterable[int]) -> Chat:
    """To fit a limit, the oldest exchanges go first, then the system's message, then the last one's start."""

    def encode_within(messages: Sequence[Message], limit: int | None) -> list[int]:
        ids = encode(messages)
        if limit is None or len(ids) <= limit or not messages:
            return ids
        system = [message for message in messages[:-1][:1] if message["role"] in ("system", "developer")]
        starts = [at for at, message in enumerate(messages) if at and message["role"] == "user"]
        first = bisect_left(starts, True, key=lambda at: len(encode([*system, *messages[at:]])) <= limit)
        if first < len(starts):
            return encode([*system, *messages[starts[first] :]])
        text = messages[-1]["content"][-16 * limit :]

        def cut(at: int) -> list[int]:
            return encode([{**messages[-1], "content": text[at:]}])

        return cut(bisect_left(range(len(text)), True, key=lambda at: len(cut(at)) <= limit))

    return Chat(encode_within, frozenset(ends))
