"""Scoring a trial's weights, always with the installed code. Each score is a ratio of sums over units."""

import json
import math
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from erstwhile.errors import UserError
from erstwhile.evals import bpb, exam
from erstwhile.evals.core.scoring import ITEMS, score_core
from erstwhile.evals.core.settings import CoreSettings
from erstwhile.evals.examiner import Examiner
from erstwhile.evals.figures import MAIN, Figure, ratio
from erstwhile.evals.records import Record, Records
from erstwhile.evals.settings import EvalSettings
from erstwhile.inference.loading import load
from erstwhile.model.folder import read_model
from erstwhile.research.exam import HALVES, Exam, Half
from erstwhile.research.inputs import EXAM
from erstwhile.research.settings import Design
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.train.hardware import device_name

CORE_GROUPS = 100
"""CORE's items are dealt into this many units, which keeps the ledger small."""


def score(study: str, folder: str, design: Record, half: Half, exam_is: str, core_decides: bool) -> Record:
    asked, paper = Design.model_validate(design), Exam(Path(study, EXAM))
    paper.require_intact(exam_is)
    stage = asked.finetune or asked.train
    assert stage is not None
    path = Path(folder, "finetune" if asked.finetune else "train", "model")
    model = load(path, stage.machine.device)
    examiner, figures = Examiner(model, Records()), {}
    if passages := paper.rows(half):
        figures["bpb"] = _bits_per_byte(examiner, passages, Tokenizer(path))
    if asked.finetune:
        replies = EvalSettings(conversations=paper.path(f"{half}-replies"))
        figures["replies"] = bpb.reply_bpb(exam.Exam(examiner, replies, 0, None, None, None)).figures[MAIN]
    device = device_name(model.device)
    del model, examiner
    if asked.core:
        figures["core"] = _core(path, asked.core, Path(folder, "core"), half if core_decides else None)
    return {
        "scores": {name: asdict(figure.estimate()) for name, figure in figures.items()},
        "units": {name: [*zip(*figure.tallies.values(), strict=True)] for name, figure in figures.items()},
        "body_parameters": read_model(path).config.body_parameters,
        "device": device,
    }


def _bits_per_byte(examiner: Examiner, passages: list[Record], tokenizer: Tokenizer) -> Figure:
    texts = [passage["text"] for passage in passages]
    for text, ids in zip(texts, examiner.model.encode(texts), strict=True):
        # Text that is never asked for costs no bits.
        if not b"".join(tokenizer.pieces[index] for index in ids).endswith(text.encode()):
            raise UserError("Its tokenizer does not keep all of the text, so its score would mean nothing.")
    rows = [
        (str(passage["unit"]), round(profile["bits"], 3), len(passage["text"].encode()))
        for passage, profile in zip(passages, examiner.profiles(texts, "Held-out text"), strict=True)
    ]
    return ratio("Bits per byte", "bpb", "lower", rows)


def _core(model: Path, settings: CoreSettings, out: Path, half: Half | None) -> Figure:
    """If CORE decides, every other item is sealed."""
    tasks = score_core(model, settings, out, overwrite=True)["tasks"]
    items = [json.loads(line) for line in (out / ITEMS).read_bytes().splitlines()]
    items = items[HALVES.index(half) :: 2] if half else items
    counts = Counter(item["task"] for item in items)
    groups, rows = min(CORE_GROUPS, math.ceil(len(items) / len(counts))), []
    for at, item in enumerate(items):
        baseline, weight = tasks[item["task"]]["baseline"], 1 / counts[item["task"]]
        rows.append((str(at % groups), weight * (item["right"] - baseline) / (1 - baseline), weight))
    return ratio("CORE", "points", "higher", rows)
