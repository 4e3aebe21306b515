"""A folder's manifest.csv: the year, title and author of its files."""

import io
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from erstwhile.corpus.readers.record import Record, language_code, tidy
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.readers.tables import Table
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.decoding import text_stream

MANIFEST_NAMES = ("manifest.csv", "manifest.tsv")


def _key(path: str) -> str:
    """Paths are compared as Windows and macOS compare them."""
    return posixpath.normpath(unicodedata.normalize("NFC", path.strip()).replace("\\", "/").casefold())


class FolderManifest:
    def __init__(self, stream: io.BufferedReader, folder: str, settings: ReadSettings) -> None:
        table = Table(text_stream(stream), "file", settings)
        self._roles = table.roles
        self._rows: dict[str, list[tuple[int, dict[str, str]]]] = defaultdict(list)
        self._matched: set[str] = set()
        for line, row in table:
            if isinstance(row, UnreadableError):
                raise row
            key = _key(row[self._roles["file"]]).removeprefix(f"{_key(folder)}/")
            # Of a path on the machine where the manifest was made, only the name still holds.
            foreign = key.startswith("/") or key[1:3] == ":/"
            self._rows[posixpath.basename(key) if foreign else key].append((line, row))

    def record(self, path: str, unique_name: bool) -> Record:
        """What is said of a file, given its path below the manifest, and of the folders that hold it."""
        keys = [key for key in self._keys(_key(path), unique_name) if key in self._rows]
        self._matched.update(keys)
        records = [self._record(line, row) for key in keys for line, row in self._rows[key]]
        return reduce(or_, records) if records else Record()

    def unmatched(self) -> list[tuple[int, str]]:
        """The line and file name of each row that `record` never used."""
        rows = (row for key, rows in self._rows.items() if key not in self._matched for row in rows)
        return [(line, row[self._roles["file"]]) for line, row in rows]

    def _keys(self, path: str, unique_name: bool) -> Iterator[str]:
        spellings = [path, posixpath.splitext(path)[0]]
        spellings += [posixpath.basename(spelling) for spelling in spellings if unique_name]
        yield next((spelling for spelling in spellings if spelling in self._rows), path)
        while (path := posixpath.dirname(path)).strip("/"):
            yield path

    def _record(self, line: int, row: dict[str, str]) -> Record:
        title, author, language, subject = (
            tidy(row.get(self._roles[role])) if self._roles[role] else None
            for role in ("title", "author", "language", "subject")
        )
        try:
            dates = self._roles.dates(row, "manifest")
        except UnreadableError as error:
            raise UnreadableError(error.cause, line) from None
        return Record(title, author, language_code(language), subject, tuple(dates))
