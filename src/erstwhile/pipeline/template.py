"""`init`: a recipe that shows every setting, made from the settings themselves so that it cannot go stale."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from erstwhile.artifacts import write_text
from erstwhile.errors import UserError
from erstwhile.pipeline.recipe import Recipe
from erstwhile.settings import sections

HEADING = """\
# An Erstwhile recipe. Run it with: erstwhile run {name} --out out
# A setting that is commented out shows its default, or nothing where that is worked out for you.
"""
MIXTURE = """
# Midtraining: mix in a selection of the corpus, or another text, for the last part of the run.
# [train.sources.science]
# subjects = ["science", "mathematics", "technology", "medicine"]
# max_epochs = 3
# [[train.stages]]
# start = 0.7
# shares = { main = 0.8, science = 0.2 }
"""
_SHOWN_APART = ("train.sources", "train.stages", "finetune.stages")
_LEFT_OFF = ("tokenizer", "core", "chat", "finetune", "export")
"""Left unnamed, the tokenizer is sized by `train` to suit its budget. The other stages are optional."""


def write_recipe(
    path: Path, cutoff: int = 1899, sources: Sequence[str] = ("books",), minutes: float = 10
) -> Path:
    if path.exists():
        raise UserError(f"{path} is there already. Give another name, or delete it first.")
    if path.suffix.lower() != ".toml":
        raise UserError(
            f"{path} does not end in .toml, which a commented recipe must. Try {path / 'recipe.toml'}."
        )
    chosen = {"cutoff": cutoff, "sources": list(sources), "train.minutes": minutes}
    write_text(path, HEADING.format(name=path.name) + "\n".join(_lines(Recipe, "", chosen)) + "\n" + MIXTURE)
    return path


def _lines(kind: type[BaseModel], prefix: str, chosen: Mapping[str, Any]) -> Iterator[str]:
    groups = sections(kind)
    for name, field in kind.model_fields.items():
        key = prefix + name
        if name in groups or key in _SHOWN_APART or (prefix and name == "cutoff"):
            continue
        yield ""
        yield from textwrap.wrap(
            " ".join((field.description or "").split()), 100, initial_indent="# ", subsequent_indent="# "
        )
        default = field.get_default(call_default_factory=True)
        yield f"{name} = {_toml(chosen[key])}" if key in chosen else f"# {name} = {_toml(default)}".rstrip()
    for name, group in groups.items():
        if prefix + name not in _SHOWN_APART:
            yield f"\n\n{'# ' * (prefix + name).startswith(_LEFT_OFF)}[{prefix}{name}]"
            yield from _lines(group, f"{prefix}{name}.", chosen)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return "" if value is None else json.dumps(value, ensure_ascii=False)
