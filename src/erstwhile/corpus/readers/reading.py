"""From a unit to its documents. A fault in one file or row is reported, and the rest is still read."""

import io
import posixpath
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import IO

from erstwhile.corpus.document import Document, Failure
from erstwhile.corpus.readers.archives import Tar, Zip
from erstwhile.corpus.readers.names import format_of, is_hidden
from erstwhile.corpus.readers.record import Record
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.readers.shelf import Shelf
from erstwhile.corpus.readers.storage import open_address
from erstwhile.corpus.readers.streams import Allowance, BombError, damage_explained, decompressed, spooled
from erstwhile.corpus.readers.unit import Item, Results, Share, Unit, UnreadableError, Work, read_whole
from erstwhile.errors import UserError

MAX_DEPTH = 3
"""Archives within archives."""

# Imported on first use, since some of them load large libraries.
_READERS = {
    "text": "plain.read_text",
    "jsonl": "rows.read_jsonl",
    "json": "rows.read_json",
    "csv": "rows.read_csv",
    "parquet": "parquet.read_parquet",
    "html": "web.read_html",
    "xml": "xml_files.read_xml",
    "epub": "epub.read_epub",
    "pdf": "pdf.read_pdf",
}


@dataclass(frozen=True)
class _Place:
    """A file system or an archive."""

    open_packed: Callable[[str], AbstractContextManager[IO[bytes]]]
    prefix: str
    settings: ReadSettings
    allowance: Allowance
    depth: int = 0

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedReader]:
        with self.open_packed(path) as packed:
            yield decompressed(packed, format_of(path)[1], self.allowance)

    def read(self, path: str) -> bytes:
        with self.open(path) as stream:
            return read_whole(stream, self.settings)


def read(unit: Unit, settings: ReadSettings) -> Results:
    place = _Place(open_address, "", settings, Allowance(unit.packed_size, settings))
    source = _printable(unit.work.files[0])
    try:
        results = _read_work(place, unit.work, source, _printable(unit.label), unit.share)
        yield from map(_as_the_manifest_says, results) if settings.trust_manifest else results
    except BombError as bomb:
        if unit.share.part == 0:
            yield Failure(source, None, str(bomb))


def _read_work(place: _Place, work: Work, source: str, label: str, share: Share) -> Results:
    kind, compression = format_of(work.files[0])
    try:
        with damage_explained(), ExitStack() as stack:
            record = _with_companions(place, work)
            stream, damage = stack.enter_context(place.open(work.files[0])), None
            if kind in ("zip", "tar", "parquet", "pdf") and (compression or place.depth):
                stream, damage = stack.enter_context(spooled(stream))
            item = Item(stream, source, label, record, share, place.settings)
            if kind in ("zip", "tar"):
                yield from _read_archive(place, item, Zip if kind == "zip" else Tar, damage)
            elif damage:
                raise damage
            elif len(work.files) > 1:
                from erstwhile.corpus.readers.xml_files import read_pages

                yield from read_pages(item, work.files, place.read)
            else:
                module, _, function = _READERS[kind or "text"].partition(".")
                yield from getattr(import_module(f"{__package__}.{module}"), function)(item)
    except UnreadableError as error:
        if share.part == 0 or share.span or kind == "parquet":  # Else every share meets the same fault.
            yield Failure(source, error.line, error.cause)


def _with_companions(place: _Place, work: Work) -> Record:
    record = work.record
    for path in work.companions:
        from erstwhile.corpus.readers.catalogues import companion_record

        try:
            with damage_explained():
                record |= companion_record(place.read(path), posixpath.basename(work.files[0]))
        except UnreadableError as error:
            # Without its record the text might pass on an earlier year.
            raise UnreadableError(
                f"its record {Failure(place.prefix + path, error.line, error.cause)}"
            ) from None
    return record


def _read_archive(
    outer: _Place, item: Item, kind: type[Zip | Tar], damage: UnreadableError | None
) -> Results:
    if outer.depth >= MAX_DEPTH:
        raise BombError(f"it nests archives more than {MAX_DEPTH} deep. Unpack the outer ones yourself.")
    archive = kind(item.stream, outer.allowance)
    place = replace(outer, open_packed=archive.open, prefix=f"{item.source}/", depth=outer.depth + 1)
    names = [name for name in archive.names if not is_hidden(name)]
    try:
        works = Shelf(names, place.open, item.settings).works(name for name in names if format_of(name)[0])
    except UserError as error:
        raise UnreadableError(str(error)) from None
    for work in item.share.of(works):
        record = item.record if len(works) == 1 else item.record.for_each_part()
        member = "" if len(works) == 1 and len(work.files) > 1 else f"/{_printable(work.files[0])}"
        work = work._replace(record=work.record | record)
        yield from _read_work(place, work, item.source + member, item.label + member, Share())
    if fault := damage or archive.damage:
        raise fault
    if not works:
        raise UnreadableError(
            "it holds no file of a kind that is read. Remove it, or convert its files to text."
        )


def _printable(path: str) -> str:
    """A file's name need not be valid Unicode."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def _as_the_manifest_says(result: Document | Failure) -> Document | Failure:
    if isinstance(result, Document) and (stated := [d for d in result.dates if d.basis == "manifest"]):
        result.dates, result.whole = stated, False
    return result
