import pytest

from erstwhile.corpus.dating import decide
from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.settings import ReadSettings


class Reading:
    """All that comes of reading a source."""

    def __init__(self, source, **settings):
        chosen = ReadSettings(**settings)
        self.units = list_sources([str(source)], chosen)
        results = [result for unit in self.units for result in read(unit, chosen)]
        self.failures = [str(result) for result in results if isinstance(result, Failure)]
        self.documents = [result for result in results if not isinstance(result, Failure)]
        self.years = {d.id: (date.latest if (date := decide(d)) else None) for d in self.documents}

    @property
    def only(self):
        assert not self.failures
        (document,) = self.documents
        return document

    @property
    def year(self):
        return self.years[self.only.id]


@pytest.fixture(scope="session")
def reading():
    return Reading


@pytest.fixture
def folder(tmp_path):
    """Write files, given as text or bytes by name, and return their folder."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write
