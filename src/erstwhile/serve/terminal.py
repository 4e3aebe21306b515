"""`chat`, and streaming text to a terminal."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from erstwhile.inference.interface import Message, Model, Prompt, RequestFailed
from erstwhile.inference.settings import Sampling
from erstwhile.progress import say

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
HELP = "/retry writes the last reply again, /clear forgets all, /quit leaves. Ctrl-C stops a reply."


def print_stream(pieces: Iterable[str], written: list[str] | None = None) -> None:
    """A terminal would obey a model's control characters, so they are left out."""
    try:
        for piece in pieces:
            if written is not None:
                written.append(piece)
            print(_CONTROLS.sub("", piece), end="", flush=True)
    finally:
        print(flush=True)


def chat(model: Model, sampling: Sampling | None = None, system: str | None = None) -> None:
    """Converse on standard input and output. A base model continues each line instead."""
    sampling = sampling or Sampling()
    if not model.is_chat:
        say(f"{model.name} is a base model, so it continues what you type. An empty line lets it go on.")
    if sys.stdin.isatty():
        say(f"{model.name}: {model.vintage.describe()}.\n{HELP}")
    opening: list[Message] = [{"role": "system", "content": system}] if system else []
    history: list[Message] = []
    retries = 0
    for line in _lines():
        command = line.strip().lower()
        if command in ("/quit", "/exit"):
            return
        if command == "/clear":
            history = []
        elif command == "/retry" and history:
            history, retries = history[:-1], retries + 1
        elif re.fullmatch(r"/\w*", command):
            say(HELP)
        elif command or (history and not model.is_chat):
            # Without a conversation to keep, a new line is a new text.
            history = [*(history if model.is_chat or not command else []), {"role": "user", "content": line}]
        if history and history[-1]["role"] == "user":
            seed = None if sampling.seed is None else (sampling.seed + retries) % 2**63
            history = _reply(model, opening, history, sampling.model_copy(update={"seed": seed}))


def _reply(model: Model, opening: list[Message], history: list[Message], sampling: Sampling) -> list[Message]:
    prompt: Prompt = [*opening, *history]
    if not model.is_chat:
        prompt = "\n\n".join([*(m["content"] for m in opening), "".join(m["content"] for m in history)])
        print(history[-1]["content"], end="")
    written: list[str] = []
    try:
        with suppress(KeyboardInterrupt):
            print_stream(model.generate(prompt, sampling), written)
    except RequestFailed as error:
        if not sys.stdin.isatty():
            raise
        say(f"Error: {error}")
        return history[:-1]
    return [*history, {"role": "assistant", "content": "".join(written)}]


def _lines() -> Iterator[str]:
    if typed := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 (It gives `input` editing, and the arrow keys' history.)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("\n> " if typed else "").encode(errors="replace").decode()
