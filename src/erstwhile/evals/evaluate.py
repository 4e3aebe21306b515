"""`eval`: a model's report card."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from erstwhile.artifacts import write_text
from erstwhile.corpus.texts import Texts, open_texts
from erstwhile.errors import UserError, require_path
from erstwhile.evals import bpb, chat, pairs, writing
from erstwhile.evals.card import write_card
from erstwhile.evals.exam import Exam
from erstwhile.evals.examiner import Examiner
from erstwhile.evals.figures import Findings, NotApplicableError
from erstwhile.evals.records import write_records
from erstwhile.evals.settings import EvalSettings, Measure
from erstwhile.evals.training_text import RunTexts
from erstwhile.evals.workspace import PAGE, identity, workspace
from erstwhile.inference.interface import CannotScore, Model
from erstwhile.inference.opening import open_model
from erstwhile.items.builtin import items_fingerprint
from erstwhile.synth.datasets import provenance

KIND = "report card"
SCORES, FIGURES = "scores.json", "figures.json"
USUAL_CUTOFF = 1899
MEASURES: dict[Measure, Callable[[Exam], Findings]] = {
    "bpb": bpb.heldout_bpb,
    "replies": bpb.reply_bpb,
    "logic": pairs.logic,
    "traps": pairs.traps,
    "period": pairs.period_fit,
    "hygiene": writing.hygiene,
    "memory": writing.memory,
    "unknowns": writing.unknowns,
    "chat": chat.chat,
}
_PATHS = {"heldout", "corpus", "conversations", "control"}


def evaluate(
    model: str | Path | Model,
    settings: EvalSettings | None = None,
    out: Path | None = None,
    *,
    overwrite: bool = False,
    heldout: Texts | None = None,
) -> dict[str, Any]:
    """Each measure by name, and `about`. They are kept in `out`, or else the cache, with their records.

    `heldout` stands in for the model's own held-out works, where the settings name none.
    """
    settings = settings or EvalSettings()
    heldout = open_texts(settings.heldout) if settings.heldout else heldout
    training = open_texts(settings.corpus) if settings.corpus else None
    chats = provenance(settings.conversations)[1] if settings.conversations else ""
    model = model if isinstance(model, Model) else open_model(model, settings.device)
    control = open_model(settings.control, settings.device) if settings.control else None
    training = training or RunTexts.of(model.folder)
    heldout = heldout or (training if training and bpb.heldout_split(training) == "heldout" else None)
    cutoff = settings.cutoff or model.vintage.cutoff or USUAL_CUTOFF
    inputs = {
        "items": items_fingerprint(),
        "heldout": heldout.fingerprint if heldout else "",
        "corpus": training.fingerprint if training else "",
        "conversations": chats,
        "control": identity(control) if control else "",
    }
    asked = settings.model_dump(mode="json", exclude={"device", *_PATHS}) | {"cutoff": cutoff}
    with workspace(model, KIND, asked, inputs, out, overwrite) as (output, records):
        if not output.finished:
            exam = Exam(Examiner(model, records), settings, cutoff, heldout, training, control)
            found, skipped = _take(exam, settings.only or MEASURES)
            scores = {name: findings.summary() for name, findings in found.items()}
            about = {"vintage": model.vintage.describe(), "cutoff": cutoff, "skipped": skipped}
            scores["about"] = {"model": model.name} | about
            _keep(output.path, found)
            write_text(output.path / SCORES, json.dumps(scores, indent=1) + "\n")
            write_card(scores, output.path / PAGE)
            output.finish({})
        return read_scores(output.path)


def read_scores(folder: Path) -> dict[str, Any]:
    cure = f"Delete {folder} and run `eval` again."
    scores: dict[str, Any] = json.loads(require_path(folder / SCORES, cure).read_bytes())
    scores["about"]["report"] = str(folder / PAGE)
    return scores


def _take(exam: Exam, measures: Iterable[Measure]) -> tuple[dict[str, Findings], dict[str, str]]:
    """What does not apply is passed over, unless it was asked for by name."""
    found: dict[str, Findings] = {}
    skipped: dict[str, str] = {}
    for name in measures:
        try:
            found[name] = MEASURES[name](exam)
        except (NotApplicableError, CannotScore) as reason:
            skipped[name] = str(reason).removesuffix(".")
            if exam.settings.only:
                raise UserError(f"The measure {name} cannot be taken: {skipped[name]}.") from None
    return found, skipped


def _keep(folder: Path, found: dict[str, Findings]) -> None:
    kept = {}
    for name, findings in found.items():
        write_records(folder / f"{name}.jsonl", findings.records)
        kept[name] = {
            "paper": findings.paper,
            "figures": {k: asdict(each) for k, each in findings.figures.items()},
        }
    write_text(folder / FIGURES, json.dumps(kept) + "\n")
