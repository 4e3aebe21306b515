"""From the records of items to the scores of tasks, and their means."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from erstwhile.evals.core.bundle import Task
from erstwhile.evals.core.catalogue import CHAT, COMMON, CORRECTED
from erstwhile.evals.core.protocol import Question
from erstwhile.evals.records import Record
from erstwhile.evals.statistics import Estimate, Floats, judge, mean_of_means, share

CONSTANT_SHARE, CONSTANT_ITEMS = 0.9, 10
MARGIN = 0.005
"""A difference in CORE that does not matter."""
UNSEEN_ITEMS = 3
"""The rule of three: what none of n items showed may still befall 3 in n, at 95%."""
_TITLES = {
    "core": "CORE",
    "core_corrected": "CORE, corrected baselines",
    "common": "Common-20",
    "common_corrected": "Common-20, corrected baselines",
    "chatcore": "ChatCORE",
}


class Centred(NamedTuple):
    """A task's items, on the scale where guessing averages 0 and perfection is 1."""

    scores: Floats
    worth: float
    """How far a right answer is from a wrong one."""


class Marked(NamedTuple):
    task: Task
    questions: list[Question]
    records: list[Record]

    def centred(self, corrected: bool = False) -> Centred:
        baseline = CORRECTED.get(self.task.name, self.task.baseline) if corrected else self.task.baseline
        right = np.array([record["right"] for record in self.records], np.float64)
        return Centred((right - baseline) / (1 - baseline), 1 / (1 - baseline))


def summarise(marked: Sequence[Marked]) -> dict[str, Any]:
    """A mean that has no tasks is None, and so is Common-20 without all twenty."""
    values, intervals = dict.fromkeys(_TITLES), {}
    for name, tasks in _groups(marked).items():
        mean, worst = _mean(tasks), 1 - fmean(task.worth for task in tasks)
        values[name] = mean.value
        intervals[name] = {"low": max(worst, mean.low), "high": min(1.0, mean.high), "tasks": len(tasks)}
    return values | {
        "intervals": intervals,
        "tasks": {each.task.name: _task_summary(each) for each in marked},
    }


def differences(first: Sequence[Marked], second: Sequence[Marked]) -> dict[str, Any]:
    """Of each mean, the first model's less the second's, paired item by item."""
    found, others = {}, _groups(second)
    for name, tasks in _groups(first).items():
        pairs = zip(tasks, others[name], strict=True)
        difference = _mean([Centred(one.scores - other.scores, one.worth) for one, other in pairs])
        found[name] = asdict(difference) | {"verdict": judge(difference, MARGIN, higher_is_better=True)}
    return found


def _mean(tasks: Sequence[Centred]) -> Estimate:
    """A bootstrap cannot draw what it never saw, so it is sure of a few items that all went one way."""
    mean = mean_of_means([task.scores for task in tasks])
    least = UNSEEN_ITEMS * max(task.worth / len(task.scores) for task in tasks) / len(tasks)
    return Estimate(mean.value, min(mean.low, mean.value - least), max(mean.high, mean.value + least))


def _groups(marked: Sequence[Marked]) -> dict[str, list[Centred]]:
    core = [each for each in marked if each.task.name not in CHAT]
    common = [each for each in core if each.task.name in COMMON]
    common = common if len(common) == len(COMMON) else []
    groups = {
        "core": [each.centred() for each in core],
        "core_corrected": [each.centred(corrected=True) for each in core],
        "common": [each.centred() for each in common],
        "common_corrected": [each.centred(corrected=True) for each in common],
        "chatcore": [each.centred() for each in marked if each.task.name in CHAT],
    }
    return {name: tasks for name, tasks in groups.items() if tasks}


def _task_summary(marked: Marked) -> dict[str, Any]:
    records = marked.records
    accuracy = share([record["right"] for record in records])
    return {
        "correct": sum(record["right"] for record in records),
        "total": len(records),
        "accuracy": asdict(accuracy),
        "baseline": marked.task.baseline,
        "centred": float(marked.centred().scores.mean()),
        "centred_corrected": float(marked.centred(corrected=True).scores.mean()),
        "unanswered": sum(record.get("answer", "") is None for record in records),
        "cut": sum(record.get("cut", False) for record in records),
        "constant": _constant(marked),
    }


def _constant(marked: Marked) -> dict[str, Any] | None:
    """The one answer that the model nearly always gives, unless it is nearly always the right one too."""
    given = Counter(record["answer"] for record in marked.records if record.get("answer") is not None)
    total = len(marked.records)
    if total < CONSTANT_ITEMS or not given:
        return None
    [(answer, count)] = given.most_common(1)
    if (
        count < CONSTANT_SHARE * total
        or sum(record["gold"] == answer for record in marked.records) >= CONSTANT_SHARE * total
    ):
        return None
    if isinstance(answer, int):
        texts = Counter(text for item, _ in marked.questions for text in item.options[answer : answer + 1])
        [(text, uses)] = texts.most_common(1)
        answer = text if uses >= CONSTANT_SHARE * total else f"choice {answer + 1}"
    return {"answer": answer, "share": count / total}


def describe_core(scores: Mapping[str, Any]) -> str:
    width = max(map(len, scores["tasks"]))
    lines = [f"{'':{width}}  {'right':>13}  accuracy  95% interval  centred"]
    for name, task in scores["tasks"].items():
        value, low, high = task["accuracy"].values()
        right = f"{task['correct']:,}/{task['total']:,}"
        row = f"{name:{width}}  {right:>13}  {value:8.1%}  {low:4.0%} to {high:4.0%}  {task['centred']:7.3f}"
        lines.append(f"{row}  {'; '.join(_notes(task))}".rstrip())
    lines.append("")
    against = scores.get("against")
    for name, interval in scores["intervals"].items():
        if name.endswith("_corrected") and not scores["tasks"].keys() & CORRECTED.keys():
            continue
        count = f"{interval['tasks']} task{'s' * (interval['tasks'] > 1)}"
        bounds = f"{interval['low']:.4f} to {interval['high']:.4f}"
        lines.append(f"{_TITLES[name]}: {scores[name]:.4f} ({bounds}), over {count}")
        if against:
            value, low, high, verdict = against[name].values()
            lines.append(f"  against {against['model']}: {verdict}, {value:+.4f} ({low:+.4f} to {high:+.4f})")
    if scores["mode"] == "generation":
        lines.append("These are scores of written answers, and do not compare with likelihood scores.")
    lines += [f"Left out {name}: {why}." for name, why in scores["skipped"].items()]
    return "\n".join(lines)


def _notes(task: Mapping[str, Any]) -> list[str]:
    notes = []
    if constant := task["constant"]:
        notes.append(f"constant answer: {constant['answer'][:40]!r} to {constant['share']:.0%}")
    if task["unanswered"]:
        notes.append(f"{task['unanswered']:,} with no readable answer")
    if task["cut"]:
        notes.append(f"{task['cut']:,} cut to the context")
    return notes
