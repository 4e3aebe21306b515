"""A benchmark in the layout of nanochat's eval_bundle: core.yaml, eval_meta_data.csv and eval_data/."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError, field_validator

from erstwhile.artifacts import fingerprint, fingerprint_file
from erstwhile.corpus.readers.jsonl import read_rows
from erstwhile.decoding import decode
from erstwhile.errors import UserError, require_path
from erstwhile.spreadsheets import find_header, read_cells

TASKS, BASELINES, DATA = "core.yaml", "eval_meta_data.csv", "eval_data"
_COLUMNS = ("Eval Task", "Random baseline")

Kind = Literal["multiple_choice", "schema", "language_modeling"]
FIELDS: dict[Kind, tuple[str, str]] = {
    "multiple_choice": ("query", "choices"),
    "schema": ("context_options", "continuation"),
    "language_modeling": ("context", "continuation"),
}
"""The fields that hold a row's contexts and its answers."""


@dataclass(frozen=True)
class Task:
    name: str
    kind: Kind
    file: Path
    shots: int = 0
    delimiter: str = " "
    baseline: float = 0.0
    """The share that guessing gets right."""

    def fingerprint(self) -> str:
        return fingerprint(self.kind, self.shots, self.delimiter, self.baseline, fingerprint_file(self.file))


@dataclass(frozen=True)
class Item:
    """Each pair of a context and an answer is a candidate. At most one of the two has alternatives."""

    line: int
    contexts: Sequence[str]
    answers: Sequence[str]
    gold: int
    row: Mapping[str, Any]

    def candidates(self, delimiter: str) -> list[str]:
        return [context + delimiter + answer for context in self.contexts for answer in self.answers]

    @property
    def options(self) -> Sequence[str]:
        return self.contexts if len(self.contexts) > 1 else self.answers


class _Entry(BaseModel, coerce_numbers_to_str=True):
    label: str = Field(pattern=r"^[\w][\w .-]*$")
    dataset_uri: str
    icl_task_type: Kind
    num_fewshot: list[int] = Field([0], min_length=1)
    continuation_delimiter: str = " "

    @field_validator("num_fewshot", mode="before")
    @classmethod
    def _listed(cls, shots: object) -> object:
        return shots if isinstance(shots, list) else [shots]

    @field_validator("dataset_uri")
    @classmethod
    def _inside(cls, uri: str) -> str:
        if Path(uri).is_absolute() or ".." in Path(uri).parts:
            raise ValueError(f"it must lie inside {DATA}")
        return uri


def read_bundle(folder: Path) -> dict[str, Task]:
    require_path(folder, "Give a bundle's folder, or one to download: original, filtered or restyled.")
    if not (folder / TASKS).is_file():
        inner = sorted(str(file.parent) for file in folder.glob(f"*/{TASKS}"))
        cure = f"Give {' or '.join(inner)}." if inner else "Give the unpacked folder that holds it."
        raise UserError(f"{folder} is no bundle: it has no {TASKS}. {cure}")
    entries = _read_entries(folder / TASKS)
    table = require_path(folder / BASELINES, "A bundle keeps its baselines there.")
    baselines = _read_baselines(table, {entry.label for entry in entries})
    tasks = {}
    for entry in entries:
        if entry.label not in baselines:
            raise UserError(f"{folder / BASELINES} has no baseline for {entry.label}. Add a row for it.")
        tasks[entry.label] = Task(
            entry.label,
            entry.icl_task_type,
            folder / DATA / entry.dataset_uri,
            max(0, entry.num_fewshot[0]),
            entry.continuation_delimiter,
            baselines[entry.label],
        )
    return tasks


def _read_entries(file: Path) -> list[_Entry]:
    try:
        listed = list(yaml.safe_load(decode(file.read_bytes()))["icl_tasks"])
    except yaml.YAMLError as error:
        raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}. Mend it.") from None
    except (KeyError, TypeError):
        raise UserError(f"{file} has no list named icl_tasks. Put the tasks under that key.") from None
    entries = []
    for number, entry in enumerate(listed, 1):
        try:
            entries.append(_Entry.model_validate(entry))
        except ValidationError as invalid:
            first = invalid.errors()[0]
            raise UserError(
                f"{file}, task {number}, {''.join(map(str, first['loc'][:1]))}: {first['msg']}. Mend it."
            ) from None
    return entries


def _read_baselines(file: Path, wanted: set[str]) -> dict[str, float]:
    def places(names: Sequence[str]) -> list[int]:
        plain = [name.lower().replace("_", " ") for name in names]
        return [plain.index(column.lower()) for column in _COLUMNS if column.lower() in plain]

    lines = list(io.StringIO(decode(file.read_bytes())))
    header = find_header(lines, lambda names: len(places(names)) == len(_COLUMNS))
    if not header:
        raise UserError(f"{file}, line 1: the header must name {' and '.join(_COLUMNS)}. Add it.")
    baselines = {}
    for line, cells in read_cells(lines[header.line :], header):
        if isinstance(cells, str):
            raise UserError(f"{file}, line {line}: {cells}")
        name, spelled = ("".join(cells[place : place + 1]).strip() for place in places(header.names))
        if name not in wanted:  # nanochat's file also lists tasks that CORE does not use.
            continue
        try:
            baselines[name] = float(spelled.rstrip(" %").replace(",", ".")) / 100
            if not 0 <= baselines[name] < 1:
                raise ValueError
        except ValueError:
            raise UserError(
                f"{file}, line {line}: {spelled!r} is no baseline. Write a percentage below 100."
            ) from None
    return baselines


def read_items(task: Task) -> list[Item]:
    items = []
    for line, row in read_rows(task.file):
        try:
            items.append(item_of(task.kind, row, line))
        except ValueError as error:
            raise UserError(f"{task.file}, line {line}: {error}. Mend or delete the row.") from None
    if not items:
        raise UserError(f"{task.file} has no rows. Restore it, or leave out {task.name} with --tasks.")
    return items


def item_of(kind: Kind, row: Mapping[str, Any], line: int = 0) -> Item:
    contexts, answers = (_texts(row, name) for name in FIELDS[kind])
    if kind == "language_modeling":
        if not answers[0].strip():
            raise ValueError("its continuation is empty")
        return Item(line, [contexts[0].strip()], answers, 0, row)
    count, gold = len(contexts) * len(answers), row.get("gold")
    if (
        isinstance(gold, bool)
        or not isinstance(gold, int | float | str)
        or str(gold).removesuffix(".0") not in map(str, range(count))
    ):
        raise ValueError(f"its gold is {gold!r}, and must be a number from 0 to {count - 1}")
    return Item(line, contexts, answers, int(float(gold)), row)


def _texts(row: Mapping[str, Any], name: str) -> list[str]:
    value, is_list = row.get(name), name in ("choices", "context_options")
    values = value if isinstance(value, list) else [value]
    if (
        isinstance(value, list) != is_list
        or len(values) < 1 + is_list
        or not all(isinstance(each, str | int | float) for each in values)
    ):
        raise ValueError(f'its "{name}" must be {"a list of two or more texts" if is_list else "a text"}')
    return [str(each) for each in values]


def write_index(folder: Path, tasks: Iterable[Task]) -> None:
    """Describe tasks whose files lie under `folder`, as nanochat reads it."""
    entries, rows = [], [_COLUMNS]
    for task in tasks:
        entry = _Entry(
            label=task.name,
            dataset_uri=task.file.relative_to(folder / DATA).as_posix(),
            icl_task_type=task.kind,
            num_fewshot=[task.shots],
            continuation_delimiter=task.delimiter,
        )
        entries.append(entry.model_dump())
        rows.append((task.name, f"{100 * task.baseline:.4g}"))
    (folder / TASKS).write_text(yaml.safe_dump({"icl_tasks": entries}, sort_keys=False), encoding="utf-8")
    with (folder / BASELINES).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
