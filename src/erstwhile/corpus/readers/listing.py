"""From SOURCE arguments to units of work."""

import io
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path

import xxhash

from erstwhile.corpus.readers.archives import Tar, Zip
from erstwhile.corpus.readers.jsonl import has_plain_lines
from erstwhile.corpus.readers.libraries import is_book_page
from erstwhile.corpus.readers.names import format_of, is_metadata
from erstwhile.corpus.readers.rows import holds_lines
from erstwhile.corpus.readers.settings import MB, ReadSettings
from erstwhile.corpus.readers.shelf import Shelf
from erstwhile.corpus.readers.storage import Entry, Found, find, is_remote, neighbours, open_address
from erstwhile.corpus.readers.streams import Allowance, BombError, damage_explained, decompressed
from erstwhile.corpus.readers.unit import Share, Span, Unit, UnreadableError, Work
from erstwhile.errors import UserError
from erstwhile.progress import say

_TEXT_PER_PACKED_BYTE = 3
_MOST_PASSES = 4
"""What can only be read from its start is shared by at most this many workers, since each reads it all."""
_BYTES_WORTH_A_LISTING = 2000
"""Each share of an archive lists all its members, which must stay cheaper than reading them."""
_FORMATS = "text, Markdown, HTML, EPUB, PDF, TEI, ALTO, hOCR, JSON, JSONL, CSV or Parquet"


def list_sources(sources: Sequence[str], settings: ReadSettings) -> list[Unit]:
    """The units in some files, folders, patterns and addresses. Their order depends on nothing else."""
    found = [find(str(source)) for source in sources]
    inside = {path: entry for each in found for path, entry in each.files.items()}
    known = {
        path: entry for root in {each.root for each in found} for path, entry in neighbours(root).items()
    }
    known |= inside

    @contextmanager
    def open_file(path: str) -> Iterator[io.BufferedReader]:
        with open_address(path) as packed:
            yield decompressed(packed, format_of(path)[1], Allowance(known[path].size, settings))

    shelf = Shelf(sorted(known), open_file, settings, outside=known.keys() - inside.keys())
    works: dict[tuple[str, ...], tuple[str, Work]] = {}
    for source, each in zip(sources, found, strict=True):
        for work in shelf.works(_readable(str(source), each, alone=len(sources) == 1), each.root):
            works.setdefault(work.files, (each.root, work))
    _note_unmatched_rows(shelf, found)
    total = sum(known[path].size for files in works for path in files)
    return [
        unit
        for _, (root, work) in sorted(works.items())
        for unit in _units(root, work, known, total, settings)
    ]


def _readable(source: str, found: Found, alone: bool) -> list[str]:
    named = [path for path in found.files if posixpath.basename(path) == posixpath.basename(source)]
    one_file = named == list(found.files) and bool(named)
    paths = [path for path in found.files if not is_metadata(path)]
    readable = [path for path in paths if one_file or format_of(path)[0]]
    others = Counter(
        posixpath.splitext(path)[1].lower() or "no ending" for path in set(paths) - set(readable)
    )
    skipped = ", ".join(f"{ending} ({count})" for ending, count in sorted(others.items()))
    if one_file and not readable and alone:
        raise UserError(f"{source} describes texts and is not one. Give the folder that holds them.")
    if not readable and not one_file:
        held = f"holds no text, only {skipped or 'metadata'}" if found.files else "is empty"
        raise UserError(f"{source} {held}. Put there, or name instead, files of {_FORMATS}.")
    if skipped:
        say(f"{source}: passing over files of kinds that are not read: {skipped}.")
    return readable


def _note_unmatched_rows(shelf: Shelf, found: list[Found]) -> None:
    for path, manifest in shelf.manifests.items():
        rows = [(line, name) for line, name in manifest.unmatched() if not is_metadata(name)]
        if rows and any(path in each.files and len(each.files) > 1 for each in found):
            line, name = min(rows)
            more = f", nor for {len(rows) - 1:,} more of its rows" if len(rows) > 1 else ""
            say(
                f"{path}, line {line}: no file was found for {name!r}{more}. "
                "Give paths from the manifest's folder."
            )


def _units(
    root: str, work: Work, known: dict[str, Entry], total: int, settings: ReadSettings
) -> Iterator[Unit]:
    path = work.files[0]
    size = sum(known[file].size for file in work.files)
    passes = ceil(_MOST_PASSES * size / max(1, total))
    shares = _shares(path, size, passes, settings) if len(work.files) == 1 else [Share()]
    versions = [known[file] for file in work.files + work.companions]
    label = path[len(root) :].lstrip("/")
    for share in shares:
        name = path if share.parts == 1 else f"{path} (part {share.part + 1} of {share.parts})"
        stamp = xxhash.xxh3_128_hexdigest(ascii((label, work, versions, share)).encode())
        yield Unit(name, _text_size(path, size) // share.parts, size, stamp, label, work, share)


def _shares(path: str, size: int, passes: int, settings: ReadSettings) -> list[Share]:
    """How to split a file. `passes` is how often it is worth reading, given the other work there is."""
    kind, compression = format_of(path)
    wanted = ceil(_text_size(path, size) / settings.unit_bytes)
    if wanted <= 1 or is_remote(path):  # Each share of a remote file would download all of it.
        return [Share()]
    try:
        with damage_explained(), Path(path).open("rb") as file:
            if not compression and _splits_at_lines(file, kind, wanted):
                spans = list(_spans(file, size, wanted))
                return (
                    [Share(i, len(spans), span) for i, span in enumerate(spans)] if spans[1:] else [Share()]
                )
            if compression:
                start = decompressed(file, compression, Allowance(size, settings)).peek()
                most = passes if kind in ("jsonl", "csv", "tar") and not _holds_pages(start) else 1
            elif kind in ("zip", "tar"):
                members = len((Zip if kind == "zip" else Tar)(file, Allowance(size, settings)).names)
                most = min(members, max(passes, size // max(1, members) // _BYTES_WORTH_A_LISTING))
            elif kind == "parquet":
                most = _parquet_parts(file)
            else:
                most = min(passes, 2) if kind == "csv" else 1  # A cell may hold line ends.
    except (UnreadableError, BombError, ValueError):
        most = 1  # Reading it will say what is wrong.
    parts = max(1, min(wanted, most))
    return [Share(part, parts) for part in range(parts)]


def _text_size(path: str, size: int) -> int:
    kind, compression = format_of(path)
    return size * _TEXT_PER_PACKED_BYTE if compression or kind in ("zip", "parquet") else size


def _splits_at_lines(file: io.BufferedReader, kind: str | None, wanted: int) -> bool:
    if kind == "text":  # A book is never cut in two; only a text of several units is taken for many works.
        return wanted > 2 and has_plain_lines(file)
    if kind not in ("jsonl", "json") or not has_plain_lines(file):
        return False
    start = file.read(MB)
    return holds_lines(start, kind) and not _holds_pages(start)


def _holds_pages(start: bytes) -> bool:
    """Whether JSON rows are the pages of volumes, which must stay together."""
    return is_book_page(re.findall(r'"(\w+)":', start[: 1 << 16].decode("latin-1")))


def _parquet_parts(file: io.BufferedReader) -> int:
    import pyarrow.parquet as pq

    footer = pq.read_metadata(file)
    return 1 if is_book_page(footer.schema.names) else int(footer.num_row_groups) * _MOST_PASSES


def _spans(file: io.BufferedReader, size: int, count: int) -> Iterator[Span]:
    """Cut a file at line ends. Lines are counted here, once, so that every message can name one."""
    file.seek(0)
    line, step = 1, ceil(size / count)
    while (start := file.tell()) < size:
        lines = sum(file.read(min(MB, step - done)).count(b"\n") for done in range(0, step, MB))
        while (rest := file.readline(MB)) and not rest.endswith(b"\n"):
            pass
        if file.tell() == start:
            return
        yield Span(start, file.tell(), line)
        line += lines + 1
