"""Dated events, ours and the user's, and the groups whose endings are swapped to make false versions."""

import io
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from erstwhile.corpus.readers.columns import plain_name
from erstwhile.corpus.readers.jsonl import read_rows
from erstwhile.decoding import decode
from erstwhile.era.dates import parse_interval
from erstwhile.errors import UserError, require_path
from erstwhile.evals.faults import words_of
from erstwhile.items.builtin import read_items
from erstwhile.spreadsheets import find_header, read_cells

LARGEST_GROUP = 8
LONGEST_EVENT = 2_000
_NAMES = {
    "year": ("year", "date"),
    "text": ("text", "event", "description"),
    "answer": ("answer",),
    "group": ("group",),
}


class Event(NamedTuple):
    year: int
    text: str
    answer: str = ""
    """How the text ends. Only an event that has one can have false versions."""
    group: str = ""

    @property
    def stem(self) -> str:
        return self.text[: self.text.rindex(self.answer)].rstrip()


def shipped_events() -> list[Event]:
    return [
        Event(item.year, f"{item.section.format(cue)} {answer}.", answer, str(item.group))
        for item in read_items("events")
        for cue, answer in [item.fields]
    ]


def groups_of(events: Iterable[Event]) -> list[list[Event]]:
    """Each has distinct stems and answers, or a false version could be true. A large one is cut by date."""
    named: dict[str, list[list[Event]]] = defaultdict(lambda: [[]])
    for event in sorted({event for event in events if event.answer}):
        own = named[event.group]
        if len(own[-1]) == LARGEST_GROUP:
            own.append([])
        if not any(event.answer == other.answer or event.stem == other.stem for other in own[-1]):
            own[-1].append(event)
    return [group for own in named.values() for group in own if len(group) > 1]


def sample_by_decade(events: Sequence[Event], most: int) -> list[Event]:
    decades: dict[int, list[Event]] = defaultdict(list)
    for event in sorted(set(events)):
        decades[event.year // 10].append(event)
    # Shuffled, so that a larger sample holds the smaller one and its records serve again.
    return sorted(
        event for own in decades.values() for event in random.Random(0).sample(own, len(own))[:most]
    )


def read_events(path: Path) -> list[Event]:
    if require_path(path).is_dir():
        raise UserError(f"{path} is a folder. Give a JSONL or CSV file of events, with `year` and `text`.")
    rows = _table_rows(path) if path.suffix.lower() in (".csv", ".tsv") else read_rows(path)
    if not (events := [_event(row, f"{path}, line {line}") for line, row in rows]):
        raise UserError(f'{path} holds no event. Write one a line, as {{"year": 1912, "text": "..."}}.')
    return events


def _table_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = list(io.StringIO(decode(path.read_bytes())))
    header = find_header(lines, lambda names: {"year", "text"} <= _by_role(dict.fromkeys(names, "x")).keys())
    if not header:
        raise UserError(f"{path}, line 1: no header names the columns `year` and `text`. Add one.")
    for line, cells in read_cells(lines[header.line :], header):
        if isinstance(cells, str):
            raise UserError(f"{path}, line {line}: {cells}")
        yield line, dict(zip(header.names, cells, strict=False))


def _by_role(row: Mapping[str, Any]) -> dict[str, str]:
    plain = {
        plain_name(name): " ".join(normalize("NFKC", str(value)).split())
        for name, value in row.items()
        if value is not None
    }
    return {
        role: plain[name] for role, names in _NAMES.items() for name in reversed(names) if plain.get(name)
    }


def _event(row: Mapping[str, Any], place: str) -> Event:
    found = _by_role(row)
    text, answer, group = (found.get(role, "") for role in ("text", "answer", "group"))
    if not 0 < len(text) <= LONGEST_EVENT:
        raise UserError(
            f"{place}: an event needs a `text` of 1 to {LONGEST_EVENT:,} characters. Give it one."
        )
    if not (years := parse_interval(found.get("year"))):
        raise UserError(
            f"{place}: its `year` is {found.get('year', 'missing')}. Write all four digits, as in 1912."
        )
    if bool(answer) != bool(group):
        raise UserError(
            f"{place}: false versions need both an `answer` and a `group`. Give both, or neither."
        )
    if answer and not text.rstrip(".!").endswith(f" {answer.rstrip('.!')}"):
        raise UserError(
            f"{place}: the text does not end with its answer, {answer!r}. Reword it so that it does."
        )
    # The earliest year, since what may have been known before the cutoff is no proof of a leak.
    return Event(
        years.earliest or years.latest, text, answer.rstrip(".!"), group and f"own {words_of(group)}"
    )
