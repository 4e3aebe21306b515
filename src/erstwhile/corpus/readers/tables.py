"""Tables whose columns are known by their roles."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from erstwhile.corpus.readers.columns import Roles
from erstwhile.corpus.readers.settings import Columns, ReadSettings
from erstwhile.corpus.readers.unit import UnreadableError, too_large
from erstwhile.spreadsheets import HEADER_WITHIN, find_header, read_cells

TableRow = tuple[int, dict[str, str] | UnreadableError]


class Table:
    """A table whose header names a column for the `required` role."""

    def __init__(
        self, stream: IO[str], required: str, settings: ReadSettings, chosen: Columns | None = None
    ) -> None:
        lines = _bounded_lines(stream, settings)
        top = list(islice(lines, HEADER_WITHIN))
        header = find_header(
            top, lambda names: len(roles) if (roles := Roles(names, chosen))[required] else 0
        )
        if not header:
            first = next((line.strip()[:80] for line in top if line.strip()), "")
            cure = (
                "Name the column of text with the setting read.columns.text."
                if chosen
                else "Begin with a row such as: file,year,title,author"
            )
            raise UnreadableError(
                f"no header row names a {required!r} column; it begins {first!r}. {cure}", 1
            )
        # A second column of one name must not hide the first.
        self._keys = [name + " " * header.names[:i].count(name) for i, name in enumerate(header.names)]
        self.roles = Roles(self._keys, chosen)
        self._rows = read_cells(chain(top[header.line :], lines), header, settings.max_document_bytes)

    def __iter__(self) -> Iterator[TableRow]:
        """Each row that is not empty, or what is wrong with it, with the line on which it begins."""
        width = len(self._keys)
        for line, cells in self._rows:
            if isinstance(cells, str):
                yield line, UnreadableError(cells, line)
            else:
                yield line, dict(zip(self._keys, cells + [""] * (width - len(cells)), strict=False))


def _bounded_lines(stream: IO[str], settings: ReadSettings) -> Iterator[str]:
    limit = settings.max_document_bytes
    while line := stream.readline(limit):
        if len(line) == limit:
            raise too_large("a row", settings)
        yield line
