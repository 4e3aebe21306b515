"""Candidates, and the rules that keep a comparison fair: one thing at a time, on the same budget."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from erstwhile.errors import UserError
from erstwhile.research.settings import Change, Design, flatten
from erstwhile.settings import BUDGETS, amend

_LOCKED = {
    "is the budget, which is equal for all trials": [
        f"{stage}.{budget}" for stage in ("train", "finetune") for budget in (*BUDGETS, "epochs")
    ],
    "guards the cutoff": ["cutoff", "*.cutoff", "*.allow_later"],
    "is part of the scoring": ["core.*", "eval.*", "audit.*", "*.keep_evaluation_items", "corpus.heldout"],
    "is the input that the study stands on": ["text", "sources", "base"],
    "has no effect on a trial": ["samples.*", "export.*", "*.watch.*"],
    "would be overruled by tokenizer.vocab, which is the one to change": ["train.model.vocab"],
}
_FOR_PEOPLE = ("*.anachronisms.*", "corpus.read.*", "*.modern", "*.ray", "*.device", "*.seed")
"""A proposer may not let later text in, reach other machines, or go looking for a lucky seed."""
_AREAS = {
    "the data filters": ["corpus.*"],
    "the tokenizer": ["tokenizer.*"],
    "the mixture": ["train.sources.*", "train.stages"],
    "the model": ["train.model.*"],
    "the optimizer": ["train.optimizer.*"],
    "the schedule": ["train.schedule.*"],
    "the machine": ["train.machine.*"],
    "the chat data": ["chat.*", "finetune.data"],
    "the tuning optimizer": ["finetune.optimizer.*"],
    "the tuning schedule": ["finetune.schedule.*"],
    "the curriculum": ["finetune.stages", "finetune.replay*", "finetune.min_grade", "finetune.noise"],
}


@dataclass(frozen=True)
class Candidate:
    name: str
    set: dict[str, Any] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    """The new text of each file that it changes."""
    why: str = ""
    proposed: bool = False
    """Whether a model or an agent wrote it."""


@dataclass(frozen=True)
class Variant:
    """What is trained: settings, and any files that differ from the installed code."""

    design: Design
    code: dict[str, str] = field(default_factory=dict)

    def changed(self, candidate: Candidate) -> "Variant":
        origin = f'The change "{candidate.name}"'
        wanted = {name: None if value == "none" else value for name, value in candidate.set.items()}
        design = amend(self.design, wanted, origin)
        if fault := _unfairness(self.design, design, candidate):
            raise UserError(f"{origin}: {fault}")
        return Variant(design, self.code | candidate.code)


def _matches(name: str, patterns: "list[str] | tuple[str, ...]") -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _unfairness(before: Design, after: Design, candidate: Candidate) -> str | None:
    """Judged by what comes of a change, however it was spelled."""
    old, new = (dict(flatten(each.model_dump())) for each in (before, after))
    if stage := next((n for n in ("train", "chat", "finetune") if (n in old) != (n in new)), None):
        return f"[{stage}] must be in every trial or in none. Put it in the plan, or leave it out."
    changed = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    for name in changed:
        if reason := next((why for why, names in _LOCKED.items() if _matches(name, names)), None):
            return f"{name} {reason}. Take it out of the change."
        value = new.get(name)
        is_path = any(isinstance(each, Path) for each in (value if isinstance(value, tuple) else [value]))
        if candidate.proposed and (is_path or (_matches(name, _FOR_PEOPLE) and (value or old.get(name)))):
            return f"only the plan may change {name}. Take it out of the change."
    areas = {next((a for a, names in _AREAS.items() if _matches(name, names)), name) for name in changed}
    areas |= {"the code"} if candidate.code else set()
    if len(areas) > 1:
        return f"it changes {' and '.join(sorted(areas))}, so a gain would have no one cause. Split it up."
    return None


def spell(settings: Mapping[str, Any]) -> str:
    spelled = (f"{name.removeprefix('train.')} = {json.dumps(value)}" for name, value in settings.items())
    return ", ".join(spelled)


def candidate_of(change: Change, point: Mapping[str, Any]) -> Candidate:
    """`point` is one choice among the change's values and ranges."""
    settings = change.set | dict(point)
    name = ": ".join(filter(None, (change.name, spell(point if change.name else settings))))
    return Candidate(name, settings)


def listed(change: Change) -> list[Candidate]:
    """Every combination of its values. Of a range only the ends are known beforehand."""
    choices = change.values | {name: list(ends) for name, ends in change.ranges.items()}
    if change.ranges:
        firsts = {name: each[0] for name, each in choices.items()}
        return [candidate_of(change, firsts | {name: v}) for name, each in choices.items() for v in each]
    return [
        candidate_of(change, dict(zip(choices, each, strict=True))) for each in product(*choices.values())
    ]
