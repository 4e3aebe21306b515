"""The works among a set of files, be it a folder or an archive, each with the files that describe it."""

import io
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers import gutenberg
from erstwhile.corpus.readers.manifest import MANIFEST_NAMES, FolderManifest
from erstwhile.corpus.readers.names import NameDates, format_of, is_metadata
from erstwhile.corpus.readers.record import Record
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.readers.streams import damage_explained
from erstwhile.corpus.readers.unit import UnreadableError, Work
from erstwhile.errors import UserError

Opener = Callable[[str], AbstractContextManager[io.BufferedReader]]

_COMPANION = re.compile(r"(.*?)[_.-]?(?:meta\.xml|meta\.json|metadata\.json|(mets\.xml|metadata\.xml))", re.I)
_PAGE = re.compile(r"(.*\D|)(\d+)(?:[._]alto)?\.xml", re.IGNORECASE)


class Shelf:
    """`paths` are all the files that are known, of which only some may be wanted."""

    def __init__(
        self, paths: Sequence[str], open_file: Opener, settings: ReadSettings, outside: Container[str] = ()
    ) -> None:
        self._outside = outside
        self.manifests: dict[str, FolderManifest] = {}
        self._manifest_in: dict[str, list[str]] = defaultdict(list)
        self._names = Counter(posixpath.basename(path).casefold() for path in paths)
        self._name_dates = NameDates(paths)
        self._catalogue: dict[int, dict[str, str]] = {}
        self._rdf: dict[int | None, str] = {}
        self._companions: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in paths:
            folder, name = posixpath.split(path)
            if name.lower() in MANIFEST_NAMES:
                with _blamed(path), open_file(path) as stream:
                    self.manifests[path] = FolderManifest(stream, folder, settings)
                self._manifest_in[folder].append(path)
            elif name.lower() in gutenberg.CATALOGUE_NAMES:
                with _blamed(path), open_file(path) as stream:
                    self._catalogue.update(gutenberg.catalogue_rows(stream))
            elif name.lower().endswith(".rdf"):
                self._rdf[gutenberg.ebook_number(name)] = path
            elif companion := _COMPANION.fullmatch(name):
                self._companions[folder, companion[1]].append(path)

    def works(self, wanted: Iterable[str], root: str = "") -> list[Work]:
        works: list[Work] = []
        pages: dict[tuple[str, str], list[tuple[int, Work]]] = defaultdict(list)
        for path in wanted:
            if is_metadata(path):
                continue
            work = self._work(path, root)
            folder, name = posixpath.split(path)
            in_mets = any(c.lower().endswith(("mets.xml", "metadata.xml")) for c in work.companions)
            if (in_mets or folder.endswith("ALTO")) and (page := _PAGE.fullmatch(name)):
                pages[folder, page[1]].append((int(page[2]), work))
            else:
                works.append(work)
        for numbered in pages.values():
            ordered = [work for _, work in sorted(numbered, key=lambda page: page[0])]
            works.append(ordered[0]._replace(files=tuple(work.files[0] for work in ordered)))
        return sorted(works, key=lambda work: work.files)

    def _work(self, path: str, root: str) -> Work:
        name = posixpath.basename(path)
        record, companions = self._from_manifests(path), self._companions_of(path)
        number = gutenberg.ebook_number(name)
        if number is not None and number in self._rdf:
            companions.append(self._rdf[number])
        if number is not None and number in self._catalogue:
            record |= gutenberg.catalogue_record(number, self._catalogue[number])
        elif dates := self._name_dates.of(path, root):
            record |= Record(dates=dates)
        return Work((path,), tuple(companions), record)

    def _from_manifests(self, path: str) -> Record:
        record, folder = Record(), path
        unique = self._names[posixpath.basename(path).casefold()] == 1
        while folder != (folder := posixpath.dirname(folder)):
            for manifest in self._manifest_in.get(folder, ()):
                # A manifest outside the source may mean a namesake that is not listed here.
                by_name = unique and manifest not in self._outside
                with _blamed(manifest):
                    record |= self.manifests[manifest].record(path[len(folder) :].lstrip("/"), by_name)
        return record

    def _companions_of(self, path: str) -> list[str]:
        """Records named after the start of this file's name, or after its folder, here or just above."""
        if not self._companions:
            return []
        folder, name = posixpath.split(path)
        stems = [name[: cut.start()] for cut in re.finditer(r"[_.]", name)][::-1]
        places = [(place, stem) for place in (folder, posixpath.dirname(folder)) for stem in stems]
        places += [(folder, posixpath.basename(folder)), (folder, "")]
        if format_of(name)[0] == "xml":
            places.append((posixpath.dirname(folder), ""))
        return list(next((self._companions[place] for place in places if place in self._companions), ()))


@contextmanager
def _blamed(path: str) -> Iterator[None]:
    """A fault in a file that dates others stops the build: they would be misdated or lost."""
    try:
        with damage_explained():
            yield
    except UnreadableError as error:
        raise UserError(str(Failure(path, error.line, error.cause))) from None
