"""`core adapt`: three bundles of the same tasks, and a record of every change between them."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from erstwhile.artifacts import Manifest, Vintage, atomic, claim, fingerprint, remove, write_text
from erstwhile.era.detector import detector_for
from erstwhile.errors import UserError
from erstwhile.evals.core.adapt.judging import judged_later
from erstwhile.evals.core.adapt.refilling import identity, replacement
from erstwhile.evals.core.adapt.restyling import UNSTYLED, restyled
from erstwhile.evals.core.adapt.screening import OF_COMPUTING, anachronisms, whole_text
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.bundle import DATA, Item, Task, read_items, write_index
from erstwhile.evals.core.catalogue import CHAT, choose_tasks
from erstwhile.progress import say
from erstwhile.synth.engine.caller import Caller, RejectedError, open_caller

KIND, CHANGES, CACHE = "benchmark", "changes.jsonl", "calls"
_BY_MAJORITY = "boolq"
"""Its baseline is the share of its commoner answer."""
_COLUMNS = ("items", "removed", "replaced", "restyled", "left")


@dataclass
class Adaptation:
    """One file of items on its way through the stages."""

    task: Task
    original: list[Item]
    settings: AdaptSettings
    judge: Caller | None
    writer: Caller | None
    filtered: dict[int, Item] = field(default_factory=dict)
    """By line in the original."""
    restyled: dict[int, Item] = field(default_factory=dict)
    changes: list[dict[str, Any]] = field(default_factory=list)
    dropped: str | None = None

    def run(self) -> None:
        settings, size = self.settings, len(self.original)
        if settings.cutoff < OF_COMPUTING.get(self.task.name, 0):
            self._drop("it presumes computer science")
            return
        self._filter()
        if len(self.filtered) < settings.least_share * size:
            self._drop(f"only {len(self.filtered):,} of its {size:,} items are fair")
            return
        if self.writer and size < settings.refill_below:
            self._refill(self.writer)
        if len(self.filtered) < min(size, max(settings.least_items, self.task.shots + 1)):
            self._drop(f"only {len(self.filtered):,} items are left")
            return
        self.restyled = dict(self.filtered)
        if self.writer and self.task.name not in UNSTYLED:
            self._restyle(self.writer)

    def counts(self) -> dict[str, Any]:
        changes = Counter(change["change"] for change in self.changes)
        found = {name: changes[name] for name in _COLUMNS}
        return found | {"items": len(self.original), "left": len(self.filtered), "dropped": self.dropped}

    def _filter(self) -> None:
        reasons = anachronisms(self.task, [whole_text(item) for item in self.original], self.settings)
        for item, reason in zip(self.original, reasons, strict=True):
            if reason:
                self._note(item, "removed", by="detector", reason=reason, before=item.row)
            else:
                self.filtered[item.line] = item
        if not (judge := self.judge):
            return
        items, cutoff = list(self.filtered.values()), self.settings.cutoff
        verdicts = judge.map(
            lambda item: judged_later(judge, self.task, item, cutoff), items, f"Judging {self.task.name}"
        )
        for item, verdict in verdicts:
            if verdict is not None:  # An item that could not be judged is not known to be fair.
                self._note(
                    self.filtered.pop(item.line), "removed", by="judge", reason=str(verdict), before=item.row
                )

    def _refill(self, writer: Caller) -> None:
        removed = [item for item in self.original if item.line not in self.filtered]
        known, added = frozenset(map(identity, self.original)), set()

        def work(item: Item) -> Item:
            return replacement(writer, self.judge, self.task, item, known, self.settings)

        for item, new in writer.map(work, removed, f"Refilling {self.task.name}"):
            if isinstance(new, RejectedError):
                self._note(item, "not replaced", reason=str(new))
            elif identity(new) in added:
                self._note(item, "not replaced", reason="another replacement is the same")
            else:
                added.add(identity(new))
                self.filtered[item.line] = new
                self._note(item, "replaced", by="writer", after=new.row)

    def _restyle(self, writer: Caller) -> None:
        def work(item: Item) -> Item:
            return restyled(writer, self.judge, self.task, item, self.settings)

        for item, new in writer.map(work, list(self.filtered.values()), f"Restyling {self.task.name}"):
            if isinstance(new, RejectedError):
                self._note(item, "not restyled", reason=str(new))
            elif new is not item:
                self.restyled[item.line] = new
                self._note(item, "restyled", by="writer", before=item.row, after=new.row)

    def _drop(self, reason: str) -> None:
        self.dropped, self.filtered = reason, {}
        self.changes.append({"task": self.task.name, "line": None, "change": "dropped", "reason": reason})

    def _note(self, item: Item, change: str, **details: object) -> None:
        self.changes.append({"task": self.task.name, "line": item.line, "change": change, **details})


def adapt_core(out: Path, settings: AdaptSettings, *, overwrite: bool = False) -> dict[str, Any]:
    """Write OUT/original, OUT/filtered and, given a writer, OUT/restyled. Models' replies are cached."""
    tasks, skipped = choose_tasks(settings)
    if any(task.name in CHAT for task in tasks):
        raise UserError("ChatCORE's tasks cannot be adapted. Leave them out of --tasks.")
    if any(task.file.resolve().is_relative_to(out.resolve()) for task in tasks):
        raise UserError(f"The bundle lies inside {out}, which would be replaced. Choose another --out.")
    items = {task.file: read_items(task) for task in tasks}
    request = Manifest(
        kind=KIND,
        vintage=Vintage(cutoff=settings.cutoff, modern_model=bool(settings.writer)),
        settings=settings.model_dump(mode="json", exclude={"bundle", "download", "downloads", "calls"})
        | {"attempts": settings.calls.attempts},
        inputs={task.name: task.fingerprint() for task in tasks}
        | {"detector": detector_for(settings.anachronisms).fingerprint},
    )
    with claim(out, request, overwrite=overwrite, keep=(CACHE,)) as output, ExitStack() as stack:
        if output.finished:
            return {"out": out, **output.manifest.facts}
        (out / CACHE).mkdir(exist_ok=True)
        callers = {
            model: stack.enter_context(
                open_caller(model, out / CACHE / f"{fingerprint(model)}.sqlite", settings.calls)
            )
            for model in filter(None, dict.fromkeys((settings.judge, settings.writer)))
        }
        judge, writer = callers.get(settings.judge or ""), callers.get(settings.writer or "")
        adapted: dict[Path, Adaptation] = {}
        for task in tasks:
            if task.file not in adapted:  # HellaSwag's two tasks share a file.
                say(f"Adapting {task.name}")
                adapted[task.file] = Adaptation(task, items[task.file], settings, judge, writer)
                adapted[task.file].run()
        write_text(out / CHANGES, _lines(change for each in adapted.values() for change in each.changes))
        kept = [task for task in tasks if not adapted[task.file].dropped]
        if not kept:
            raise UserError(
                f"No task can be saved at {settings.cutoff}; {out / CHANGES} says why. Try a later year."
            )
        bundles = ["original", "filtered", *["restyled"] * bool(writer)]
        for name in bundles:
            _write_bundle(out / name, kept, adapted)
        counts = {task.name: adapted[task.file].counts() for task in tasks}
        return {"out": out, **output.finish({"bundles": bundles, "tasks": counts, "skipped": skipped}).facts}


def _write_bundle(folder: Path, tasks: Sequence[Task], adapted: Mapping[Path, Adaptation]) -> None:
    with atomic(folder) as scratch:
        (scratch / DATA).mkdir(parents=True)
        written = []
        for task in tasks:
            made = adapted[task.file]
            file, baseline = scratch / DATA / f"{made.task.name}.jsonl", task.baseline
            if folder.name == "original":
                shutil.copyfile(task.file, file)
            else:
                items = sorted((made.filtered if folder.name == "filtered" else made.restyled).items())
                file.write_text(_lines({**item.row, "original_line": line} for line, item in items), "utf-8")
                if task.name == _BY_MAJORITY:
                    baseline = min(0.99, max(Counter(item.gold for _, item in items).values()) / len(items))
            written.append(replace(task, file=file, baseline=baseline))
        write_index(scratch, written)
        remove(folder)


def _lines(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def describe_adaptation(facts: Mapping[str, Any]) -> str:
    width = max(map(len, facts["tasks"]))
    lines = [f"{'':{width}}" + "".join(f"{column:>10}" for column in _COLUMNS)]
    for name, counts in facts["tasks"].items():
        note = f"  dropped: {counts['dropped']}" if counts["dropped"] else ""
        lines.append(f"{name:{width}}" + "".join(f"{counts[column]:>10,}" for column in _COLUMNS) + note)
    lines += [f"Left out {name}: {why}." for name, why in facts["skipped"].items()]
    bundles = ", ".join(str(facts["out"] / name) for name in facts["bundles"])
    lines.append(f"\nThe bundles are {bundles}. Every change is in {facts['out'] / CHANGES}.")
    if "restyled" not in facts["bundles"]:
        lines.append("Give --writer MODEL to refill the small tasks and restyle the prose.")
    return "\n".join(lines)
