"""A task: a prompt file and its check. Users write their own in the same form."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Literal, Self

from pydantic import Field, model_validator

from erstwhile.errors import UserError
from erstwhile.settings import Settings, resolve

FOLDER = Path(__file__).with_name("tasks")
Method = Literal["question", "pairs", "grow", "restyle", "enrich", "grade", "rewrite", "complete", "quality"]
_OF_A_PASSAGE = ("passage", "title", "author", "year")
FIELDS: dict[Method, tuple[str, ...]] = {
    "question": (*_OF_A_PASSAGE, "wording", "earlier"),
    "pairs": _OF_A_PASSAGE,
    "grow": ("seeds", "question"),
    "restyle": ("text", "role"),
    "enrich": ("question", "answer", "title"),
    "grade": ("conversation", "category", "wording", "faults"),
    "rewrite": _OF_A_PASSAGE,
    "complete": ("opening",),
    "quality": _OF_A_PASSAGE,
}
"""What each method fills in, beside $cutoff and $variant."""


class Check(Settings):
    min_words: int = Field(1, ge=0)
    max_words: int | None = Field(None, ge=1)
    require: tuple[re.Pattern[str], ...] = ()
    """A reply must match each of these."""
    forbid: dict[str, re.Pattern[str]] = Field(default_factory=dict)
    """A reply must match none of these. The name is the rule that it is dropped under."""

    def fault(self, reply: str) -> str | None:
        words = len(reply.split())
        if not self.min_words <= words <= (self.max_words or words):
            return "too short" if words < self.min_words else "too long"
        if not all(pattern.search(reply) for pattern in self.require):
            return "not in the form asked for"
        return next((rule for rule, pattern in self.forbid.items() if pattern.search(reply)), None)


class Prompt(Settings):
    text: str
    """$name stands for a field, and $$ for a dollar sign."""
    system: str = ""
    examples: tuple[dict[str, str], ...] = ()
    """Exchanges that go first: the fields of each, and its `reply`."""
    max_tokens: int = Field(200, ge=1)
    temperature: float = Field(0.8, ge=0, le=2)
    check: Check = Check()

    def filled(self, fields: Mapping[str, object]) -> str:
        return Template(self.text).substitute(fields).strip()

    def messages(self, fields: Mapping[str, object]) -> list[dict[str, str]]:
        turns = [("system", Template(self.system).substitute(fields).strip())] if self.system else []
        for example in self.examples:
            turns += [("user", self.filled({**fields, **example})), ("assistant", example["reply"].strip())]
        return [{"role": role, "content": text} for role, text in (*turns, ("user", self.filled(fields)))]


class Category(Settings):
    wording: str
    """Fills $wording: the kind of question to write, or what a row of this category should teach."""
    cue: re.Pattern[str] | None = None
    """What an excerpt of this category has in it."""
    share: float = Field(1, gt=0)
    fiction: bool = False
    """Whether novels, plays and poems may give its excerpts."""


class Fault(Settings):
    points: float = Field(gt=0, le=100)
    meaning: str
    categories: tuple[str, ...] = ()
    """Only rows of these can have it. By default, all."""


class Task(Settings):
    description: str = ""
    method: Method
    """What the task reads, and what is made of the replies."""
    prompt: Prompt
    answer: Prompt | None = None
    """For `grow`: the prompt that answers each new question."""
    category: str = "general"
    """Of the rows that `pairs` and `grow` make."""
    passage_words: int = Field(300, ge=5, le=20_000)
    variants: tuple[str, ...] = ()
    """Each request has one of these as $variant."""
    several_turns: float = Field(0, ge=0, le=1)
    """For `question`: the share of conversations with more than one exchange."""
    categories: dict[str, Category] = Field(default_factory=dict)
    faults: dict[str, Fault] = Field(default_factory=dict)
    """For `grade`: what each fault costs of a row's 100 points."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed = {"question": "categories", "grow": "answer", "grade": "faults"}.get(self.method)
        if needed and not getattr(self, needed):
            raise ValueError(f"the method {self.method} needs [{needed}]. Add it, as the built-in task does.")
        known = {"cutoff", "variant", *FIELDS[self.method]}
        for prompt in filter(None, (self.prompt, self.answer)):
            if not all("reply" in example for example in prompt.examples):
                raise ValueError("an example has no reply. Give each one `reply = ...`.")
            for template in map(Template, (prompt.text, prompt.system)):
                if not template.is_valid():
                    raise ValueError("a prompt has a $ that begins no field. Write $$ for a dollar sign.")
                if unknown := {*template.get_identifiers()} - known:
                    raise ValueError(
                        f"there is no field ${min(unknown)}. Choose from: {', '.join(sorted(known))}."
                    )
        return self


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}


def task_file(task: str | Path) -> Path:
    """`task` is the name of a built-in one, or a file."""
    names = built_in()
    if isinstance(task, str) and task in names:
        return names[task]
    if Path(task).is_file():
        return Path(task)
    near = difflib.get_close_matches(str(task), names, n=1)
    cure = f"Did you mean {near[0]}?" if near else f"Give a task's file, or one of: {', '.join(names)}."
    raise UserError(f"There is no task {task}. {cure}")


def load_task(task: str | Path) -> Task:
    return resolve(Task, recipe=task_file(task))
