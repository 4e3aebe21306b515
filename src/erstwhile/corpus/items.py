"""Reads every text of a data set, whatever its columns are called: chat turns, prompts, choices."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers.columns import plain_name
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.records import holds_records, read_records
from erstwhile.errors import UserError

LABEL_WORDS = 6
LABELS = frozenset(
    {"id", "uuid", "role", "from", "source", "url", "license", "licence", "model", "dataset", "file", "path"}
    | {"year", "date", "created", "created_at", "timestamp", "meta", "metadata", "provenance", "generator"}
)
"""Fields that describe a row and that no model is trained on."""


class Item(NamedTuple):
    """A document, or a row with all of its turns."""

    place: str
    fields: list[tuple[str, str]]
    """Each text, after its path in the row. A document has one, with an empty path."""
    row: Any


def read_items(path: Path, settings: ReadSettings | None = None) -> Iterator[Item]:
    """Rows are read whatever their columns. Anything else is read as a build would read it."""
    settings = settings or ReadSettings()
    if path.is_file() and holds_records(path):
        yield from _rows(path, "", settings)
        return
    for unit in list_sources([str(path)], settings):
        if holds_records(file := Path(unit.work.files[0])):
            yield from () if unit.share.part else _rows(file, f"{unit.label}, ", settings)
            continue
        for document in read(unit, settings):
            if isinstance(document, Failure):
                raise UserError(str(document))
            yield Item(document.id, [("", document.text)], {"id": document.id, "text": document.text})


def _rows(path: Path, label: str, settings: ReadSettings) -> Iterator[Item]:
    for place, row in read_records(path, settings):
        fields = _column(row, settings.columns.text) if settings.columns.text else list(_texts(row))
        if fields is None:
            raise UserError(
                f"{path}, {place}: it has no {settings.columns.text!r} column. "
                "Mend read.columns.text, or leave it unset to read every column."
            )
        yield Item(label + place, fields, row)


def _column(row: object, name: str) -> list[tuple[str, str]] | None:
    """The texts in one column. A dot reaches into a nested object."""
    for part in [name] if isinstance(row, dict) and name in row else name.split("."):
        cells = {plain_name(key): cell for key, cell in row.items()} if isinstance(row, dict) else {}
        if plain_name(part) not in cells:
            return None
        row = cells[plain_name(part)]
    return list(_texts(row, name))


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _texts(inner, f"{name}[{index}]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            # A column named "source" may as well hold the text that is translated or summed up.
            if str(key).lower() not in LABELS or (isinstance(inner, str) and inner.count(" ") >= LABEL_WORDS):
                yield from _texts(inner, f"{name}.{key}" if name else str(key))
