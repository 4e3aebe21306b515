"""CSV and TSV as spreadsheets save them: any separator, a title above the header, empty rows."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
_LONGEST_HEADER = 20_000
_LONGEST_CELL = 2**31 - 1


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def find_header(lines: Sequence[str], rate: Callable[[list[str]], int]) -> Header | None:
    """The first of the lines, and the separator, whose cells `rate` puts highest. A rate of 0 rules out."""
    headers = [
        Header(number, separator, [cell.strip() for cell in cells])
        for number, line in enumerate(lines[:HEADER_WITHIN], 1)
        if len(line) < _LONGEST_HEADER
        for separator in SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    best = max(headers, key=lambda found: (rate(found.names), -found.line, len(found.names)), default=None)
    return best if best and rate(best.names) else None


def read_cells(
    body: Iterable[str], header: Header, longest_cell: int = _LONGEST_CELL
) -> Iterator[tuple[int, list[str] | str]]:
    """For each row below the header that is not empty: its first line, and its cells or what is wrong."""
    csv.field_size_limit(max(csv.field_size_limit(), min(longest_cell, _LONGEST_CELL)))
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    width = len(header.names)
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cure = 'Close the quotation mark, and double any that is part of the text ("").'
            yield line, f"a quoted cell is malformed ({error}). {cure}"
            continue
        if 0 < width < len(cells) and any(map(str.strip, cells[width:])):
            cure = "Put quotation marks around any cell that holds the separator."
            yield line, f"it has {len(cells)} cells, the header {width}. {cure}"
        elif any(map(str.strip, cells)) and cells != header.names:
            yield line, cells
