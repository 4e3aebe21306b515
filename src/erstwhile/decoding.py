"""Bytes to text. Archives mix UTF-8 with Windows-1252, often within one file."""

import codecs
import io
import json
from typing import IO

_STRAY_BYTES = "erstwhile.windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "ignore"), error.end


codecs.register_error(_STRAY_BYTES, _as_windows_1252)


def decode(data: bytes, encoding: str | None = None) -> str:
    return plain_newlines(data.decode(encoding or json.detect_encoding(data), _STRAY_BYTES))


def text_stream(stream: io.BufferedReader, encoding: str | None = None) -> IO[str]:
    return io.TextIOWrapper(stream, encoding or json.detect_encoding(stream.peek(4)), _STRAY_BYTES)


def plain_newlines(text: str) -> str:
    return (
        io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True) if "\r" in text else text
    )
