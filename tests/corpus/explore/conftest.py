import json
import shutil

import pytest

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.era.settings import EraSettings

FILLER = "The road ran on by the river, and they walked slowly along it until the evening came."
MARKUP = '<script>alert("x")</script> & $5 \x1b[2J'
LEDGER = "The compiler of these tables employed a computer for six weeks, and paid him well."


def walk(name, paragraphs):
    return "\n\n".join(f"{FILLER} So ended stage {n} of the {name} journey." for n in range(paragraphs))


SHELF = {
    "letters.jsonl": [
        {"id": "tables", "year": 1851, "title": "Of Tables", "text": f"{LEDGER}\n\n{walk('first', 3)}"},
        {"id": "copy", "year": 1851, "text": f"{LEDGER}\n\n{walk('first', 3)}"},
        {"id": "late", "year": 1925, "title": MARKUP, "text": f"{MARKUP} {walk('second', 2)}"},
        {
            "id": "mill",
            "year": 1788,
            "text": "The Steam-engine drove the mill. A ſteam engine is a fine thing.",
        },
        {"id": "odd", "year": 1855, "title": MARKUP, "text": f"The zoölogist wrote {MARKUP} upon the wall."},
    ],
    "papers.jsonl": [
        {
            "id": "edited",
            "year": 1872,
            "title": "A Journey",
            "text": f"{walk('third', 40)}\n\nReprinted 1956. ISBN 0-14-043205-1\n\n{walk('fourth', 40)}",
        },
        {"id": "parted", "year": 1859, "text": "It was full of steam\n\nEngine and computer were both idle."},
    ],
}


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explore")
    for name, rows in SHELF.items():
        write_rows(folder / "shelf" / name, rows)
    pages = ["The lamps were lit in the harbour that night.", "An albatross followed the ship for a week."]
    (folder / "shelf" / "voyage_1840.txt").write_text("\n\n\f".join(pages))
    (folder / "shelf" / "broken_1850.zip").write_bytes(b"PK\x03\x04 and no more")
    era = EraSettings(lexicon=False, statistics=False, terms={"ISBN": 1967})
    build_corpus(
        [folder / "shelf"], folder / "corpus", CorpusSettings(cutoff=1899, anachronisms=era), workers=1
    )
    return folder / "corpus"


@pytest.fixture
def corpus(built, tmp_path):
    """A small corpus with no census or index yet."""
    return shutil.copytree(built, tmp_path / "corpus")


@pytest.fixture
def corpus_of(tmp_path):
    """Build a corpus that keeps every row as it is. Each keyword is a file of rows."""

    def build(**files):
        for name, rows in files.items():
            write_rows(tmp_path / "rows" / f"{name}.jsonl", rows)
        settings = {
            "cutoff": 1899,
            "quality": {"languages": [], "min_ocr": 0},
            "duplicates": {"exact": False, "near": 0, "repeated_in": 0},
            "anachronisms": {"rule": "off"},
        }
        out = tmp_path / "own"
        build_corpus(
            [tmp_path / "rows"], out, CorpusSettings.model_validate(settings), workers=1, overwrite=True
        )
        return out

    return build
