"""A piece of reading that one worker can do alone, and the open file that a format's reader is given."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

from erstwhile.corpus.document import Document, Failure
from erstwhile.corpus.readers.record import Record, describe
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.decoding import decode

T = TypeVar("T")
Results = Iterator[Document | Failure]


class UnreadableError(Exception):
    """A fault in one file. It becomes a Failure, and the other files are still read."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line


class Span(NamedTuple):
    """Whole lines of a file, as a range of bytes."""

    start: int
    stop: int
    first_line: int


class Share(NamedTuple):
    """Which of several equal parts of a file is meant."""

    part: int = 0
    parts: int = 1
    span: Span | None = None
    """Where that part lies, if the file can be entered in the middle."""

    def of(self, items: Iterable[T]) -> Iterator[T]:
        return islice(items, self.part, None, self.parts)


class Work(NamedTuple):
    """The files of one work, or one file of many works, with what their neighbours say of them."""

    files: tuple[str, ...]
    """More than one only where each file is a page."""
    companions: tuple[str, ...]
    """Catalogue records that describe it."""
    record: Record


@dataclass(frozen=True, slots=True)
class Unit:
    name: str
    size: int
    """Roughly how many bytes of text it holds."""
    packed_size: int
    """The size of its whole file."""
    stamp: str
    """Changes when the file, its companions or its row of a manifest change."""
    label: str
    """Its path below the source, which is the id of a document that has no other."""
    work: Work
    share: Share = field(default_factory=Share)


@dataclass(frozen=True, slots=True)
class Item:
    """An open, decompressed file."""

    stream: io.BufferedReader
    source: str
    label: str
    record: Record
    share: Share
    settings: ReadSettings

    def read_bytes(self) -> bytes:
        return read_whole(self.stream, self.settings)

    def read_text(self) -> str:
        return decode(self.read_bytes(), self.settings.encoding)

    def document(self, text: str, own: Record | None = None, *, reflowed: bool = False) -> Document:
        """The file as one document. `own` is what it says of itself, which yields to a manifest."""
        record = self.record | own if own else self.record
        return describe(Document(self.label, self.source, text, reflowed=reflowed, whole=True), record)


def read_whole(stream: io.BufferedReader, settings: ReadSettings) -> bytes:
    if isinstance(stream.raw, io.FileIO):  # Its size is known, which saves a copy.
        if os.fstat(stream.fileno()).st_size > settings.max_document_bytes:
            raise too_large("it", settings)
        return stream.read()
    blocks, size = [], 0
    while block := stream.read(1 << 21):
        blocks.append(block)
        size += len(block)
        if size > settings.max_document_bytes:
            raise too_large("it", settings)
    return b"".join(blocks)


def too_large(what: str, settings: ReadSettings, line: int | None = None) -> UnreadableError:
    return UnreadableError(
        f"{what} is larger than {settings.max_document_mb:g} MB, the most that one document may be. "
        "Split it, save many documents as JSONL with one on each line, or raise read.max_document_mb.",
        line,
    )
