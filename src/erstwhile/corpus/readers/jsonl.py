"""JSON Lines: one object on each line."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers.settings import MB, ReadSettings
from erstwhile.corpus.readers.unit import Share, UnreadableError, too_large
from erstwhile.decoding import decode, text_stream
from erstwhile.errors import UserError, require_path

Row = tuple[int, dict[str, Any] | UnreadableError]
_CURE = 'Each line must be one whole JSON object, such as {"text": "...", "year": 1850}. Mend or delete it.'


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row of a file with its line number. The first fault raises a UserError."""
    with require_path(path).open("rb") as stream:
        try:
            for line, row in parse_lines(stream, Share(), ReadSettings()):
                if isinstance(row, UnreadableError):
                    raise row
                yield line, row
        except UnreadableError as error:
            raise UserError(str(Failure(str(path), error.line, error.cause))) from None


def parse_lines(stream: io.BufferedReader, share: Share, settings: ReadSettings) -> Iterator[Row]:
    """Each row in this share of a stream, or what is wrong with it."""
    if span := share.span:
        stream.seek(span.start)
        blocks = _blocks(_chunks(stream, span.stop - span.start), span.first_line, settings)
    elif not has_plain_lines(stream):
        text = text_stream(stream)
        blocks = share.of(_blocks(iter(lambda: text.read(MB).encode(), b""), 1, settings))
    else:
        blocks = share.of(_blocks(iter(lambda: stream.read(MB), b""), 1, settings))
    for first_line, lines in blocks:
        for number, line in enumerate(lines, first_line):
            try:
                row = orjson.loads(line)
            except orjson.JSONDecodeError:
                if not line.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\x1a"):
                    continue
                try:
                    row = parse_leniently(decode(line, settings.encoding).rstrip(", \n"))
                except UnreadableError as error:
                    yield number, UnreadableError(f"{error.cause} {_CURE}", number)
                    continue
            yield (
                number,
                row if type(row) is dict else UnreadableError(f"it is not an object. {_CURE}", number),
            )


def parse_leniently(text: str) -> Any:
    """JSON as Python writes it, which allows NaN and halves of surrogate pairs."""
    try:
        value = json.loads(text, strict=False, parse_constant=lambda _: None)
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="ignore"))
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})."
        raise UnreadableError(cause, error.lineno) from None
    except (RecursionError, ValueError):
        raise UnreadableError("its JSON is nested too deeply, or holds an endless number.") from None


def has_plain_lines(stream: io.BufferedReader) -> bool:
    """Whether its lines end in the byte for a newline, which those of UTF-16 and of old Macs do not."""
    start = stream.peek()
    return b"\0" not in start[:4] and (b"\n" in start or b"\r" not in start)


def _chunks(stream: io.BufferedReader, size: int) -> Iterator[bytes]:
    while size > 0 and (chunk := stream.read(min(MB, size))):
        size -= len(chunk)
        yield chunk


def _blocks(chunks: Iterable[bytes], line: int, settings: ReadSettings) -> Iterator[tuple[int, list[bytes]]]:
    """Runs of whole lines, each with the number of its first."""
    begun: list[bytes] = []
    for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        if sum(map(len, begun)) + len(lines[0] if lines else rest) > settings.max_document_bytes:
            raise too_large("the row", settings, line)
        if lines:
            lines[0] = b"".join([*begun, lines[0]])
            begun.clear()
            yield line, lines
            line += len(lines)
        begun.append(rest)
    yield line, [b"".join(begun)]
