"""Typed settings, resolved from defaults, then a recipe file, then the command line."""

import difflib
import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from erstwhile.errors import UserError, require_path


class Settings(BaseModel):
    """Base of every stage's settings. A field's docstring is its description in a written recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


S = TypeVar("S", bound=Settings)
Key = tuple[str, ...]

BUDGETS = ("minutes", "tokens", "steps")
"""A budget on the command line replaces the recipe's, of whichever kind."""


def resolve(
    kind: type[S],
    *,
    recipe: Path | None = None,
    section: str | None = None,
    flags: Mapping[str, object] | None = None,
    overrides: Sequence[str] = (),
) -> S:
    """Build settings from a recipe (or one section of it), flags that are not None, and `KEY=VALUE`s."""
    text = _read_recipe(recipe) if recipe else ""
    values = _parse_recipe(recipe, text) if recipe else {}
    if section:
        # The cutoff at the top of a recipe holds for each stage that takes one.
        shared = {key: values[key] for key in {"cutoff"} & values.keys() & kind.model_fields.keys()}
        values = shared | (values[section] if isinstance(values.get(section), dict) else {})
    if recipe:
        anchor_paths(kind, values, recipe.parent)
    given: dict[Key, str] = {}
    flags = {name: value for name, value in (flags or {}).items() if value is not None}
    if len(budgets := [f"--{name}" for name in BUDGETS if name in flags]) > 1:
        raise UserError(f"{' and '.join(budgets)} are each a budget. Give only one.")
    for name, value in flags.items():
        given[_assign(values, name, value)] = "The command line"
    for override in overrides:
        name, equals, spelled = override.partition("=")
        if not equals:
            raise UserError(f"--set {override}: expected KEY=VALUE, such as --set train.steps=100.")
        name = name.strip().removeprefix(f"{section}.")
        given[_assign(values, name, _literal(spelled.strip()))] = f"--set {override}"

    def origin(key: Key) -> str:
        sources = [source for start, source in given.items() if key and _overlap(key, start)]
        if sources or not recipe:
            return sources[-1] if sources else "The command line"
        line = _line_of(text, (section, *key) if section else key)
        return f"{recipe}, line {line}" if line else str(recipe)

    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        problems = [f"{origin(_key(error))}: {_explain(kind, error)}" for error in invalid.errors()]
        raise UserError("\n".join(problems)) from None


def amend(settings: S, changes: Mapping[str, object], origin: str) -> S:
    """A copy with some settings changed, by their dotted names. `origin` says who asks, for an error."""
    values = settings.model_dump(exclude_unset=True)
    for name, value in changes.items():
        _assign(values, name, value)
    try:
        return type(settings).model_validate(values)
    except ValidationError as invalid:
        problems = [f"{origin}: {_explain(type(settings), error)}" for error in invalid.errors()]
        raise UserError("\n".join(problems)) from None


def sections(kind: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """The fields of `kind` that are themselves groups of settings."""
    return {
        name: option
        for name, field in kind.model_fields.items()
        for option in (field.annotation, *get_args(field.annotation))
        if isinstance(option, type) and issubclass(option, BaseModel)
    }


def _read_recipe(path: Path) -> str:
    require_path(path, "Check the spelling, or write a recipe with `erstwhile init`.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, which a recipe must be. Save it as UTF-8.") from None


def _parse_recipe(path: Path, text: str) -> dict[str, Any]:
    try:
        values = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"{path}: {error}. Mend that line; text and paths need quotation marks.") from None
    if not isinstance(values, dict):
        raise UserError(f"{path}, line 1: a recipe is one object of settings. Put them in braces.")
    return values


def anchor_paths(kind: type[BaseModel], values: object, folder: Path) -> None:
    """A path in a recipe starts at the recipe's folder. An address, such as "s3://...", stays as it is."""

    def anchored(value: object) -> object:
        if isinstance(value, list):
            return [anchored(item) for item in value]
        is_path = isinstance(value, str) and not re.match(r"\w{2,}:", value)
        return str(folder / Path(str(value)).expanduser()) if is_path else value

    if not isinstance(values, dict):
        return
    groups = sections(kind)
    for name in values.keys() & kind.model_fields.keys():
        annotation, value = kind.model_fields[name].annotation, values[name]
        if name in groups:
            by_name = get_origin(annotation) is dict and isinstance(value, dict)
            for group in value.values() if by_name else [value]:
                anchor_paths(groups[name], group, folder)
        elif _admits_path(annotation):
            values[name] = anchored(value)


def _admits_path(annotation: object) -> bool:
    return annotation is Path or any(map(_admits_path, get_args(annotation)))


def _literal(spelled: str) -> object:
    """A value as TOML would read it. Bare words are text, and `none` clears a setting."""
    if spelled.lower() == "none":
        return None
    try:
        return tomllib.loads(f"value = {spelled}")["value"]
    except tomllib.TOMLDecodeError:
        return spelled


def _assign(values: dict[str, Any], name: str, value: object) -> Key:
    *parents, last = key = tuple(name.split("."))
    for parent in parents:
        if not isinstance(values.get(parent), dict):
            values[parent] = {}
        values = values[parent]
    for rival in BUDGETS if last in BUDGETS and value is not None else ():
        values.pop(rival, None)
    values[last] = value
    return key


def _overlap(one: Key, other: Key) -> bool:
    return one[: len(other)] == other[: len(one)]


def _key(error: Mapping[str, Any]) -> Key:
    return tuple(part for part in error["loc"] if isinstance(part, str))


def _line_of(text: str, key: Key) -> int | None:
    """The line on which a key is set: each of its parts is looked for after the one before."""
    position = None
    for part in key:
        spelled = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(part)}[\"']?\s*[=:.\]]", re.MULTILINE)
        if found := spelled.search(text, position or 0):
            position = found.start()
    return None if position is None else text.count("\n", 0, position) + 1


def _dotted_names(kind: type[BaseModel]) -> list[str]:
    nested = [f"{name}.{inner}" for name, group in sections(kind).items() for inner in _dotted_names(group)]
    return [*kind.model_fields, *nested]


def _explain(kind: type[BaseModel], error: Mapping[str, Any]) -> str:
    name = ".".join(_key(error))
    if error["type"] == "missing":
        return f"the setting {name} is required. Add it."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] != "extra_forbidden":
        return f"{name} cannot be {error['input']!r}. {error['msg']}."
    known = _dotted_names(kind)
    misplaced = [other for other in known if other.rpartition(".")[2] == name.rpartition(".")[2]]
    if near := misplaced or difflib.get_close_matches(name.lower(), known, n=1):
        return f"there is no setting {name}. Did you mean {' or '.join(near)}?"
    siblings = [other for other in known if other.rpartition(".")[0] == name.rpartition(".")[0]]
    return f"there is no setting {name}. Choose from: {', '.join(siblings)}."
