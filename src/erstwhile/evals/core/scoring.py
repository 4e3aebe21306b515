"""`core`: a model's scores on a bundle, item by item."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from erstwhile.artifacts import fingerprint, write_text
from erstwhile.errors import UserError
from erstwhile.evals.core import protocol
from erstwhile.evals.core.bundle import Task, read_items
from erstwhile.evals.core.catalogue import CHAT, choose_tasks
from erstwhile.evals.core.chat import pose_chat, score_chat
from erstwhile.evals.core.generation import write_answers
from erstwhile.evals.core.protocol import Question
from erstwhile.evals.core.settings import CoreSettings
from erstwhile.evals.core.summary import Marked, differences, summarise
from erstwhile.evals.records import Record, Records, write_records
from erstwhile.evals.workspace import workspace
from erstwhile.inference.interface import CannotScore, Model, RequestFailed
from erstwhile.inference.opening import open_model

KIND, SCORES, ITEMS = "CORE score", "scores.json", "items.jsonl"
AT_ONCE, AT_ONCE_ON_A_GPU = 32, 256


def score_core(
    model: str | Path,
    settings: CoreSettings | None = None,
    out: Path | None = None,
    *,
    against: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Records are kept as they come, in `out` or the user's cache, so the same call resumes."""
    settings = settings or CoreSettings()
    tasks, skipped = choose_tasks(settings, settings.run_code)
    posed = {task: _pose(task, settings.limit) for task in tasks}
    marked, scores = _examine(open_model(model, settings.device), posed, skipped, settings, out, overwrite)
    if against:
        others, _ = _examine(open_model(against, settings.device), posed, skipped, settings, None, False)
        scores["against"] = {"model": str(against), **differences(marked, others)}
    return scores


def _pose(task: Task, limit: int | None) -> list[Question]:
    return pose_chat(task, limit) if task.name in CHAT else protocol.pose(read_items(task), task.shots, limit)


def _examine(
    model: Model,
    posed: Mapping[Task, list[Question]],
    skipped: Mapping[str, str],
    settings: CoreSettings,
    out: Path | None,
    overwrite: bool,
) -> tuple[list[Marked], dict[str, Any]]:
    if any(task.name in CHAT for task in posed) and not model.is_chat:
        raise UserError(
            f"ChatCORE is for chat models, and {model.name} is a base model. "
            "Give a fine-tuned one, such as a recipe's OUT/chat, or choose other --tasks."
        )
    context = _context(model, settings.context)
    asked = {"mode": settings.mode, "limit": settings.limit, "context": context}
    inputs = {task.name: task.fingerprint() for task in posed}
    with workspace(model, KIND, asked, inputs, out, overwrite) as (output, records):
        if not output.finished:
            rows = []
            for task, questions in posed.items():
                prefix = fingerprint(task.name, inputs[task.name], asked)[:16]
                work = _marker(model, task, settings, context)
                rows += _fill(
                    records, model, task.name, {f"{prefix}:{q.item.line}": q for q in questions}, work
                )
            write_records(output.path / ITEMS, rows)
        by_task: dict[str, list[Record]] = {task.name: [] for task in posed}
        for row in map(json.loads, (output.path / ITEMS).read_bytes().splitlines()):
            by_task[row["task"]].append(row)
        marked = [Marked(task, questions, by_task[task.name]) for task, questions in posed.items()]
        about = {"model": model.name, **asked, "skipped": dict(skipped), "records": str(output.path / ITEMS)}
        scores = summarise(marked) | about
        if not output.finished:
            write_text(output.path / SCORES, json.dumps(scores, indent=1) + "\n")
            output.finish({})
    return marked, scores


def _context(model: Model, chosen: int | None) -> int | None:
    """nanochat's evaluator runs its own models past their context, and cuts the texts of others."""
    runs_past = model.folder is not None and any(model.folder.glob("meta_*.json"))
    sizes = [chosen or (None if runs_past else model.context), model.limit]
    return min((size for size in sizes if size), default=None)


Marker = Callable[[Sequence[Question]], list[Record]]


def _marker(model: Model, task: Task, settings: CoreSettings, context: int | None) -> Marker:
    if task.name in CHAT:
        return partial(score_chat, model, task, settings.mode, context)
    if settings.mode == "generation":
        return partial(write_answers, model, task)
    return partial(protocol.score, model, task, context)


def _fill(
    records: Records, model: Model, name: str, questions: Mapping[str, Question], mark: Marker
) -> list[Record]:
    def work(batch: list[Question]) -> Sequence[Record | Exception]:
        try:
            return [
                {"task": name, "line": each.item.line} | record
                for each, record in zip(batch, mark(batch), strict=True)
            ]
        except RequestFailed as error:
            return [error] * len(batch)
        except CannotScore as error:
            raise UserError(f"{error} Or have it write its answers, with --mode generation.") from None

    on_gpu = str(getattr(model, "device", "")).startswith("cuda")
    return list(records.fill(questions, work, name, AT_ONCE_ON_A_GPU if on_gpu else AT_ONCE).values())
