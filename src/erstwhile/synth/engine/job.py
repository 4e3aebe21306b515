"""A task as it is being run: what every method needs to put a prompt to the model."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from erstwhile.artifacts import fingerprint
from erstwhile.synth.engine.caller import Caller, Item, RejectedError, Result
from erstwhile.synth.engine.settings import SynthSettings
from erstwhile.synth.engine.task import Prompt, Task

T = TypeVar("T")
USUAL_COUNT = 1000
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


class Work(NamedTuple, Generic[Item, Result]):
    items: Iterable[Item]
    total: int
    """At most."""
    do: Callable[[Item], Result]
    """Runs in a thread."""
    collect: Callable[[Item, Result | RejectedError], Iterable[Any]]
    """Runs on each outcome in order. It gives rows or documents, each with its rejection or None."""


@dataclass(frozen=True)
class Job:
    name: str
    task: Task
    source: Path
    settings: SynthSettings
    cutoff: int | None
    caller: Caller
    check: Callable[[str], object] | None = None

    @property
    def count(self) -> int:
        return self.settings.count or USUAL_COUNT

    @property
    def passage_words(self) -> int:
        return self.settings.passage_words or self.task.passage_words

    @property
    def generator(self) -> str:
        return f"{self.name} by {self.caller.name}"

    def ask(
        self,
        fields: Mapping[str, object],
        parse: Callable[[str], T],
        *,
        prompt: Prompt | None = None,
        key: object = None,
        whole: bool = True,
    ) -> T:
        """`key` tells apart requests that have the same fields and should get different replies."""
        chosen, variants = prompt or self.task.prompt, self.task.variants or ("",)
        seed = int(fingerprint(self.settings.seed, key, fields)[:7], 16)
        filled = {"cutoff": self.cutoff or "its time", "variant": variants[seed % len(variants)], **fields}
        is_text = self.task.method == "complete"

        def checked(reply: str) -> T:
            text = reply if is_text else _THINKING.sub("", reply).strip()
            if fault := chosen.check.fault(text):
                raise RejectedError(fault)
            if self.check:
                self.check(text)
            return parse(text)

        return self.caller.ask(
            chosen.filled(filled) if is_text else chosen.messages(filled),
            checked,
            max_tokens=self.settings.max_tokens or chosen.max_tokens,
            temperature=chosen.temperature,
            seed=seed,
            whole=whole,
        )
