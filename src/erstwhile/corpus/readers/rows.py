"""Rows of JSON, JSONL, CSV and Parquet as documents."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import orjson

from erstwhile.corpus.document import PAGE_BREAK, Document, Failure
from erstwhile.corpus.readers import libraries
from erstwhile.corpus.readers.columns import Roles
from erstwhile.corpus.readers.gutenberg import header_record
from erstwhile.corpus.readers.jsonl import Row, parse_leniently, parse_lines
from erstwhile.corpus.readers.record import Record, describe, language_code, tidy
from erstwhile.corpus.readers.settings import Columns
from erstwhile.corpus.readers.tables import Table
from erstwhile.corpus.readers.unit import Item, Results, UnreadableError
from erstwhile.decoding import decode, plain_newlines, text_stream

_BOOK_CHARS = 50_000
"""A shorter row is taken for an excerpt, which has no title page."""
_MOST_LAYOUTS = 1000


def read_jsonl(item: Item) -> Results:
    if not item.share.span and not holds_lines(item.stream.peek(), "jsonl"):
        return read_json(item)
    return documents(item, parse_lines(item.stream, item.share, item.settings))


def read_csv(item: Item) -> Results:
    settings = item.settings
    table = Table(text_stream(item.stream, settings.encoding), "text", settings, settings.columns)
    return documents(item, item.share.of(table))


def read_json(item: Item) -> Results:
    """One object, a list of them, an object that holds such a list, or JSONL by another name."""
    if item.share.span or holds_lines(item.stream.peek(), "json"):
        return read_jsonl(item)
    data = item.read_bytes()
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        value = _parse_whole(item, data)
    if isinstance(value, dict):
        if libraries.is_scan(value):
            return libraries.american_stories(item, value)
        if libraries.is_archive_item(value):
            return iter(())
        value = _rows_within(value, item.settings.columns)
    if isinstance(value, dict):
        return documents(item, [(0, value)], place="")
    fault = UnreadableError('it is not an object. Write each one as {"text": "...", "year": 1850}.')
    rows = (
        row if isinstance(row, dict) else fault for row in (value if isinstance(value, list) else [value])
    )
    return documents(item, item.share.of(enumerate(rows, 1)), place="item")


def _rows_within(value: dict[str, Any], columns: Columns) -> Any:
    """The rows of an object that wraps a list, holds columns as pandas does, or has a row under each name."""
    text = value.get(Roles(value, columns)["text"])
    inner = list(value.values())
    if isinstance(text, dict) and all(isinstance(column, dict) for column in inner):
        return [{name: column.get(index) for name, column in value.items()} for index in text]
    if text is not None:
        return value
    if lists := [rows for rows in inner if isinstance(rows, list) and rows and isinstance(rows[0], dict)]:
        return next((rows for rows in lists if Roles(_flatten(rows[0]), columns)["text"]), value)
    if inner and all(isinstance(row, dict) and Roles(row, columns)["text"] for row in inner[:2]):
        return [{"id": name, **row} if isinstance(row, dict) else row for name, row in value.items()]
    return value


def holds_lines(start: bytes, named: str | None) -> bool:
    """Whether a file has an object on each line. Its name decides, unless its start says otherwise."""
    first, _, rest = start.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    if named == "jsonl":
        return first.strip() not in (b"[", b"{") and not first.startswith(b"[{")
    return first.startswith(b"{") and first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{")


def _parse_whole(item: Item, data: bytes) -> Any:
    text = decode(data, item.settings.encoding)
    if holds_lines(text.encode(), "json"):  # Its first line was too long to be seen in advance.
        text = f"[{','.join(filter(str.strip, text.split(chr(10))))}]"
    try:
        return parse_leniently(text)
    except UnreadableError as error:
        raise UnreadableError(f"{error.cause} Mend it, or fetch the file again.", error.line) from None


def documents(item: Item, rows: Iterable[Row], place: str = "line") -> Results:
    """`place` says what the rows' numbers count: lines of the file, or its items or rows."""
    item = replace(item, record=item.record.for_each_part()) if place else item
    layouts: dict[tuple[str, ...], _Layout] = {}

    def layout_of(row: dict[str, Any]) -> _Layout:
        if len(layouts) > _MOST_LAYOUTS:
            layouts.clear()
        layout = layouts[tuple(row)] = _Layout(item, row)
        return layout

    for number, row in libraries.join_pages(rows):
        try:
            if isinstance(row, UnreadableError):
                raise row
            layout = layouts.get(tuple(row)) or layout_of(row)
            if layout.library:
                yield from layout.library(item, row)
                continue
            if layout.nested:
                row = _flatten(row)
                layout = layouts.get(tuple(row)) or layout_of(row)
            yield layout.document(number, row)
        except UnreadableError as error:
            if place == "line":
                yield Failure(item.source, number, error.cause)
            else:
                yield Failure(item.source, None, f"{place} {number}: {error.cause}" if place else error.cause)


def _flatten(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects as dotted columns. Metadata is often JSON inside a string."""
    flat = {}
    for name, value in row.items():
        if isinstance(value, str) and "meta" in name.lower() and value.startswith("{"):
            try:
                value = orjson.loads(value)
            except orjson.JSONDecodeError:
                continue
        if isinstance(value, dict) and prefix.count(".") < 4:
            flat.update(_flatten(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


class _Layout:
    """How to read rows that have one set of columns. It is worked out once, since rows come in millions."""

    def __init__(self, item: Item, row: dict[str, Any]) -> None:
        self._item, chosen = item, item.settings.columns
        self._roles = roles = Roles(row, chosen)
        self._text, self._id = roles["text"], roles["id"]
        self._details = [
            (role, roles[role])
            for role in ("title", "author", "subject", "language", "ocr_score", "page")
            if roles[role]
        ]
        self._inherits = item.record != Record()
        self._headline = next((name for name in row if name == "headline" and self._text == "article"), "")
        self.library = None if chosen.text else libraries.reader_for(row)
        dotted = any("." in (name or "") for _, name in chosen)
        self.nested = dotted or any(isinstance(v, dict) or "meta" in name.lower() for name, v in row.items())

    def document(self, number: int, row: dict[str, Any]) -> Document:
        item = self._item
        text = row.get(self._text)
        if type(text) is not str or not self._text:
            text = self._other_text(row)
        if self._headline and row[self._headline]:
            text = f"{row[self._headline]}\n\n{text}"
        name = row.get(self._id) if self._id else None
        if name is None or name == "":
            name = f"{item.label}:{number}" if number else item.label
        document = Document(str(name), item.source, plain_newlines(text), dates=self._roles.dates(row, "row"))
        for role, column in self._details:
            if (value := row[column]) is not None:
                _set_detail(document, role, value)
        if self._inherits:
            describe(document, item.record)
        if len(text) >= _BOOK_CHARS:
            header = header_record(document.text)
            # An excerpt may quote an imprint, so a title page may correct a row's year but not supply one.
            document.whole = bool(header or document.dates)
            describe(document, header or Record())
        return document

    def _other_text(self, row: dict[str, Any]) -> str:
        if not self._text:
            wanted = self._item.settings.columns.text or "text"
            raise UnreadableError(
                f"it has no {wanted!r} column, only {', '.join(list(row)[:20]) or 'none'}. "
                "Add one, or name the column of text with the setting read.columns.text."
            )
        value = row[self._text]
        if value is None:
            return ""
        if isinstance(value, bytes):
            return decode(value, self._item.settings.encoding)
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            return (PAGE_BREAK if "page" in self._text.lower() else "\n\n").join(value)
        raise UnreadableError(f"{self._text} is {str(value)[:60]}, which is not text. Make it a string.")


def _set_detail(document: Document, role: str, value: object) -> None:
    if role == "language":
        document.language = language_code(tidy(value))
    elif role == "ocr_score":
        document.ocr_score = libraries.confidence(value)
    elif role == "page":
        document.first_page = libraries.page_number(value)
    else:
        setattr(document, role, tidy(value))
