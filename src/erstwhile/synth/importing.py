"""Reads chat data in our layout and in others': messages, ShareGPT, Alpaca, question and answer."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, groupby, islice
from pathlib import Path
from typing import IO, Any

import orjson

from erstwhile.corpus.readers.columns import plain_name
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.corpus.records import Records, read_records
from erstwhile.decoding import plain_newlines
from erstwhile.era.dates import parse_interval, says_unknown
from erstwhile.errors import UserError
from erstwhile.progress import say
from erstwhile.spreadsheets import HEADER_WITHIN, find_header, read_cells
from erstwhile.synth.rows import Message, Rejection, Row, Source

# The usual names of each field, likeliest first, without case, spaces or punctuation.
_FIELDS = {
    "turns": "messages conversations conversation chat dialog dialogue turns",
    "prompt": "instruction question prompt query user human questions problem q",
    "input": "input context",
    "reply": "output answer response completion reply assistant gpt answers solution a",
    "system": "system systemprompt",
    "history": "history",
    "role": "role from speaker author",
    "content": "content value text message",
    "grade": "grade",
    **{name: name for name in ("category", "year", "source", "generator", "heldout")},
}
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai", "bing", "bard"), "assistant"),
}
_LAYOUTS = (
    "Give each row `messages`, `conversations`, `instruction` and `output`, or `question` and `answer`."
)


def read_rows(path: Path, settings: ReadSettings | None = None) -> Iterator[Row]:
    """The rows that may be trained on: perhaps a system turn, then turns from the user's to a reply."""
    unused: Counter[str] = Counter()
    for row, rejection in import_rows(path, settings or ReadSettings()):
        if rejection or row.heldout:
            unused[rejection.evidence if rejection else "they come from held-out works"] += 1
        else:
            yield row
    for reason, count in unused.most_common():
        say(f"{path}: {count:,} rows are not used: {reason}.")


def import_rows(path: Path, settings: ReadSettings) -> Iterator[tuple[Row, Rejection | None]]:
    """Every row, with the reason if it is no conversation. One in no known layout raises a UserError."""
    for place, record in _unwrapped(read_records(path, settings, _table)):
        try:
            yield _row(record, Source(f"{path.name}, {place}"))
        except UnreadableError as error:
            raise UserError(f"{path}, {place}: {error.cause}") from None


@lru_cache(maxsize=1000)
def _columns(names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """The columns that may hold each field."""
    plain = {plain_name(name): name for name in reversed(names)}
    usual = {field: tuple(plain[n] for n in known.split() if n in plain) for field, known in _FIELDS.items()}
    return {field: columns for field, columns in usual.items() if columns}


def _fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """A table of mixed layouts has every column in every row, so the first that is filled counts."""
    fields = {}
    for field, columns in _columns(tuple(record)).items():
        for column in columns:
            fields[field] = value = record[column]
            if value is not None and value != "":
                break
    return fields


def _is_chat(fields: Mapping[str, object]) -> bool:
    return "turns" in fields or ("reply" in fields and ("prompt" in fields or "input" in fields))


def _table(lines: IO[str]) -> Records:
    top = list(islice(lines, HEADER_WITHIN))
    header = find_header(
        top, lambda names: len(found) * _is_chat(found) if (found := _columns(tuple(names))) else 0
    )
    if not header:
        raise UnreadableError("no header row names its columns. Begin with a row such as: question,answer", 1)
    for line, cells in read_cells(chain(top[header.line :], lines), header):
        if isinstance(cells, str):
            raise UnreadableError(cells, line)
        yield f"line {line}", dict(zip(header.names, cells + [""] * len(header.names), strict=False))


def _unwrapped(records: Records) -> Records:
    """A JSON file may keep its rows under a name, as in {"data": [...]}."""
    for place, record in records:
        values = record.values() if place == "item 1" and isinstance(record, dict) else ()
        lists = [rows for rows in values if isinstance(rows, list) and rows and isinstance(rows[0], dict)]
        if inner := [row for rows in lists if _is_chat(_fields(rows[0])) for row in rows]:
            yield from ((f"item {number}", row) for number, row in enumerate(inner, 1))
        else:
            yield place, record


def _row(record: object, place: Source) -> tuple[Row, Rejection | None]:
    fields = _fields(record) if isinstance(record, dict) else {"turns": record}
    if not _is_chat(fields):
        names = ", ".join(islice(record, 20)) if isinstance(record, dict) else ""
        raise UnreadableError(f"it holds no conversation, only {names or 'nothing'}. {_LAYOUTS}")
    turns = _turns(fields)
    messages, fault = _regular(turns)
    row = Row(
        turns if fault else messages,
        _text(fields.get("category")) or "general",
        _year(fields.get("year")),
        _source(fields.get("source"), place),
        _text(fields.get("generator")) or "import",
        _grade(fields.get("grade")),
        str(fields.get("heldout")).strip().lower() in ("true", "1", "yes"),
    )
    return row, Rejection("no conversation", fault) if fault else None


def _turns(fields: Mapping[str, Any]) -> list[Message]:
    turns = [{"role": "system", "content": system}] if (system := _text(fields.get("system"))) else []
    if fields.get("turns"):
        return turns + _listed(fields["turns"])
    prompt, reply = fields.get("prompt"), fields.get("reply")
    if isinstance(prompt, list) and isinstance(reply, list):
        return turns + _listed([*prompt, *reply])
    for exchange in _as_list(fields.get("history") or []):
        turns += _listed(exchange if isinstance(exchange, list) else [exchange])
    return turns + _listed(
        ["\n\n".join(filter(None, map(_text, (prompt, fields.get("input"))))), _text(reply)]
    )


def _as_list(value: object) -> list[Any]:
    if isinstance(value, str):  # A table holds a list as JSON.
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            value = None
    if not isinstance(value, list):
        raise UnreadableError('its turns are not a list. Write [{"role": "user", "content": "..."}, ...].')
    return value


def _listed(value: object) -> list[Message]:
    turns = []
    for number, turn in enumerate(_as_list(value)):
        if isinstance(turn, str):
            turns.append({"role": ("user", "assistant")[number % 2], "content": _text(turn)})
        elif not isinstance(turn, dict):
            raise UnreadableError(f"turn {number + 1} is {turn!r:.60}. Give it a `role` and a `content`.")
        elif "role" in (fields := _fields(turn)):
            role = _text(fields["role"]).lower()
            turns.append({"role": _ROLES.get(role, role), "content": _text(fields.get("content"))})
        elif _is_chat(fields) and "turns" not in fields:
            turns += _turns(fields)
        else:
            raise UnreadableError(f"turn {number + 1} does not say who speaks. Give it a `role`.")
    return turns


def _regular(turns: list[Message]) -> tuple[list[Message], str | None]:
    """The turns in strict alternation, or what prevents that."""
    if other := next((turn["role"] for turn in turns if turn["role"] not in _ROLES), None):
        return [], f"a turn has the role {other[:30]!r}"
    spoken = [turn for turn in turns if turn["role"] != "system"]
    while spoken and (spoken[-1]["role"] == "user" or not spoken[-1]["content"]):
        spoken.pop()
    first = next((n for n, turn in enumerate(spoken) if turn["role"] == "user"), len(spoken))
    if not spoken[first:] or not all(turn["content"] for turn in spoken[first:]):
        return [], "a prompt or a reply is missing"
    ordered = [turn for turn in turns if turn["role"] == "system" and turn["content"]] + spoken[first:]
    return [
        {"role": role, "content": "\n\n".join(turn["content"] for turn in run)}
        for role, run in groupby(ordered, lambda turn: turn["role"])
    ], None


def _text(value: object) -> str:
    if isinstance(value, str):
        return plain_newlines(value).replace("\xa0", " ").replace("\0", "").strip()
    if isinstance(value, list):  # Parts of one turn.
        return "\n\n".join(filter(None, map(_text, value)))
    if isinstance(value, dict):
        return _text(value.get("text"))
    return "" if value is None else str(value)


def _year(value: object) -> int | None:
    if value is None or type(value) is int:
        return value
    if interval := parse_interval(value):
        return interval.latest
    if says_unknown(value):
        return None
    raise UnreadableError(f"its year is {value!r:.60}. Write all four digits, or leave it empty.")


def _grade(value: object) -> float | None:
    try:
        spelled = _text(value).removesuffix("%").replace(",", ".")
        if not spelled or 0 <= float(spelled) <= 100:
            return float(spelled) if spelled else None
    except ValueError:
        pass
    if says_unknown(value):
        return None
    raise UnreadableError(f"its grade is {value!r:.60}. Write a number from 0 to 100, or rename the column.")


def _source(value: object, place: Source) -> Source:
    if isinstance(value, dict) and isinstance(value.get("id"), str):
        title, page, passage = (value.get(name) for name in ("title", "page", "passage"))
        return Source(
            value["id"], _text(title) or None, page if type(page) is int else None, _text(passage) or None
        )
    return Source(place.id, _text(value) or None)
