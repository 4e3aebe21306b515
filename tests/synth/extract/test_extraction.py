import json

import pytest

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus
from erstwhile.synth.datasets import workshop
from erstwhile.synth.extract import extraction
from erstwhile.synth.extract.extraction import extract
from erstwhile.synth.importing import read_rows

PLAY = """<TEI xmlns="http://www.tei-c.org/ns/1.0">
<teiHeader><fileDesc><titleStmt><title>The Gate</title></titleStmt>
<sourceDesc><bibl><date>1780</date></bibl></sourceDesc></fileDesc></teiHeader><text><body>
<sp><speaker>Porter.</speaker><p>Who is at the gate at this hour of the night?</p></sp>
<sp><speaker>Traveller.</speaker><p>A poor man <stage>coughing</stage> who has lost his way.</p></sp>
<sp><speaker>Porter.</speaker><p>Have you money?</p></sp><sp><speaker>Traveller.</speaker><p>None.</p></sp>
</body></text></TEI>"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shelf")
    (books := folder / "books").mkdir()
    (books / "gate.xml").write_text(PLAY)
    (books / "farm_1850.txt").write_text(
        "Q. What is hay?\nA. Grass that has been cut and dried in the sun.\n"
    )
    (books / "sea_1860.txt").write_text(
        "A café by the shore.\n\n\fQ. What is a cape?\nA. A point of land which runs out into the sea.\n"
    )
    build_corpus([books], folder / "corpus", CorpusSettings(cutoff=1870, heldout=0), workers=1)
    return folder / "corpus"


def rows_in(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_the_command_writes_dated_rows_that_lead_to_their_page(corpus, erstwhile, tmp_path):
    result = json.loads(erstwhile("extract", "qa", corpus, "--out", tmp_path / "qa.jsonl", "--json").stdout)
    assert (result["pairs"], result["cutoff"]) == (2, 1870)
    cape = rows_in(tmp_path / "qa.jsonl")[1]
    assert cape["messages"][0] == {"role": "user", "content": "What is a cape?"}
    assert (cape["year"], cape["category"], cape["source"]["id"][-12:]) == (1860, "knowledge", "sea_1860.txt")
    assert cape["source"]["page"] == 2
    assert cape["source"]["passage"].endswith("into the sea.")


def test_a_tei_play(corpus, tmp_path):
    extract("dialogue", corpus, tmp_path / "talk.jsonl")
    [row] = read_rows(tmp_path / "talk.jsonl")
    assert row.replies == ["A poor man who has lost his way.", "None."]


def test_rows_from_held_out_works_are_never_trained_on(corpus, tmp_path):
    build_corpus(
        [corpus.parent / "books"], tmp_path / "c", CorpusSettings(cutoff=1870, heldout=0.4), workers=1
    )
    table = Corpus(tmp_path / "c").table(columns=["id", "split"]).to_pylist()
    heldout = {each["id"] for each in table if each["split"] == "heldout"}
    rows = []
    for kind in ("qa", "dialogue"):
        extract(kind, tmp_path / "c", out := tmp_path / f"{kind}.jsonl")
        rows += rows_in(out)
        assert not heldout & {row.source.id for row in read_rows(out)}
    assert {row["source"]["id"] for row in rows if row["heldout"]} == heldout != set()


def test_finished_parts_outlast_an_interruption(corpus, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(extraction, "Source", interrupt)
        extract("qa", corpus, out := tmp_path / "qa.jsonl")
    assert not out.exists()
    monkeypatch.setattr(extraction, "read_books", interrupt)
    assert extract("qa", corpus, out).facts["pairs"] == 2
    assert not workshop(out).exists()


def test_real_school_books(real_data, tmp_path):
    books = sorted((real_data / "books/schoolbooks").glob("[ACR]*.txt"))
    build_corpus(books, tmp_path / "corpus", CorpusSettings(cutoff=1930))
    assert extract("qa", tmp_path / "corpus", tmp_path / "qa.jsonl").facts["pairs"] > 3000
