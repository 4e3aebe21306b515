"""CSV and TSV as spreadsheets save them: any separator, a title above the header, empty rows."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from erstwhile.corpus.readers.columns import Roles
from erstwhile.corpus.readers.settings import Columns, ReadSettings
from erstwhile.corpus.readers.unit import UnreadableError, too_large

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_LONGEST_HEADER = 20_000

TableRow = tuple[int, dict[str, str] | UnreadableError]


class Table:
    """A table whose header names a column for the `required` role."""

    def __init__(
        self, stream: IO[str], required: str, settings: ReadSettings, chosen: Columns | None = None
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), min(settings.max_document_bytes, 2**31 - 1)))
        lines = _bounded_lines(stream, settings)
        top = list(islice(lines, _HEADER_WITHIN))
        headers = [
            (len(roles), -index, separator, cells)
            for index, line in enumerate(top)
            for separator in _SEPARATORS
            if len(line) < _LONGEST_HEADER
            and (
                cells := [
                    cell.strip()
                    for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                ]
            )
            and (roles := Roles(cells, chosen))[required]
        ]
        if not headers:
            first = next((line.strip()[:80] for line in top if line.strip()), "")
            cure = (
                "Name the column of text with the setting read.columns.text."
                if chosen
                else "Begin with a row such as: file,year,title,author"
            )
            raise UnreadableError(
                f"no header row names a {required!r} column; it begins {first!r}. {cure}", 1
            )
        _, above, separator, self.header = max(headers, key=lambda found: (*found[:2], len(found[3])))
        self.header_line = 1 - above
        # A second column of one name must not hide the first.
        self._keys = [name + " " * self.header[:i].count(name) for i, name in enumerate(self.header)]
        self.roles = Roles(self._keys, chosen)
        body = chain(top[self.header_line :], lines)
        self._reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)

    def __iter__(self) -> Iterator[TableRow]:
        """Each row that is not empty, or what is wrong with it, with the line on which it begins."""
        width = len(self.header)
        while True:
            line = self.header_line + self._reader.line_num + 1
            try:
                cells = next(self._reader)
            except StopIteration:
                return
            except csv.Error as error:
                cure = 'Close the quotation mark, and double any that is part of the text ("").'
                yield line, UnreadableError(f"a quoted cell is malformed ({error}). {cure}", line)
                continue
            if len(cells) > width and any(map(str.strip, cells[width:])):
                cure = "Put quotation marks around any cell that holds the separator."
                yield line, UnreadableError(f"it has {len(cells)} cells, the header {width}. {cure}", line)
            elif any(map(str.strip, cells)) and cells != self.header:
                yield line, dict(zip(self._keys, cells + [""] * (width - len(cells)), strict=False))


def _bounded_lines(stream: IO[str], settings: ReadSettings) -> Iterator[str]:
    limit = settings.max_document_bytes
    while line := stream.readline(limit):
        if len(line) == limit:
            raise too_large("a row", settings)
        yield line
