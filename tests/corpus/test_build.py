import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erstwhile.artifacts import find_manifest, fingerprint_file
from erstwhile.corpus import scan
from erstwhile.corpus.build import build_corpus, preview_corpus
from erstwhile.corpus.export import export_jsonl
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus, page_at
from erstwhile.corpus.summary import describe
from erstwhile.errors import UserError

VOCABULARY = (
    "the of and to that which was his with had horse river morning village evening carriage walked "
    "stood spoke letter garden winter cottage thither upon whom little great old good lady master "
    "road hill wood stone fire bread candle window door field church sea ship wind rain"
)
FRENCH = "Il est dans la maison avec les enfants qui sont pour nous une joie, mais elle ne veut pas. " * 5


def prose(seed, paragraphs=8):
    rng = random.Random(seed)
    return "\n\n".join(
        " ".join(rng.choices(VOCABULARY.split(), k=60)).capitalize() + "." for _ in range(paragraphs)
    )


def misread(text, rate):
    rng = random.Random(0)
    return " ".join(f"{word[:1]}li{word[1:]}x" if rng.random() < rate else word for word in text.split(" "))


def write_rows(path, rows):
    rows = [
        {"id": f"d{n}", "year": 1850, **(row if isinstance(row, dict) else {"text": row})}
        for n, row in enumerate(rows)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def build(tmp_path):
    def run(rows=None, cutoff=1899, overwrite=False, **settings):
        source = write_rows(tmp_path / "rows.jsonl", rows) if rows else tmp_path / "rows.jsonl"
        build_corpus(
            [source],
            tmp_path / "corpus",
            CorpusSettings(cutoff=cutoff, **settings),
            workers=1,
            overwrite=overwrite,
        )
        return Corpus(tmp_path / "corpus")

    return run


def verdicts(corpus):
    return {row["id"]: row["rule"] for row in corpus.table("dropped").to_pylist()}


def splits(corpus):
    return {row["id"]: row["split"] for row in corpus.table().to_pylist()}


def test_a_clean_corpus_loses_nothing(build):
    texts = [prose(seed) for seed in range(60)]
    corpus = build(texts)
    assert list(corpus.texts()) == texts
    assert corpus.summary()["rules"] == []
    assert sorted([*corpus.texts("train"), *corpus.texts("heldout")]) == sorted(texts)
    assert 2 <= len(list(corpus.texts("heldout"))) <= 4


def test_every_dropped_document_has_its_rule_and_evidence(build):
    rows = [
        prose(0),
        {"text": prose(1), "year": 1900},
        {"text": prose(2), "year": None},
        " ",
        FRENCH,
        misread(prose(3), 0.6),
    ]
    corpus = build(rows)
    assert verdicts(corpus) == {
        "d1": "after the cutoff",
        "d2": "undated",
        "d3": "empty",
        "d4": "language",
        "d5": "OCR score",
    }
    assert all(corpus.table("dropped")["evidence"].to_pylist())
    assert corpus.summary()["read"]["documents"] == 6


def test_a_later_passage_is_cut_and_pages_still_lead_back(build):
    later = "Reprinted 1956. ISBN 0-19-852663-6. See www.example.com for the television series."
    corpus = build(
        [{"text": f"{prose(0)}\f{prose(1)}\n\n{later}\n\n{prose(2)}\fFinis. {prose(3)}", "page": 5}]
    )
    (document,) = corpus.table().to_pylist()
    (cut,) = corpus.table("cuts").to_pylist()
    assert (cut["rule"], cut["text"], cut["page"]) == ("anachronism", later, 6)
    assert "1956" not in document["text"]
    finis = document["text"].index("Finis")
    assert [page_at(document, at) for at in (0, finis - 3, finis)] == [5, 6, 7]


def test_when_nothing_survives_the_error_says_why_and_another_try_needs_no_overwrite(build):
    with pytest.raises(UserError, match=r"(?s)1 undated.*manifest\.csv"):
        build([{"text": prose(0), "year": None}])
    with pytest.raises(UserError, match="later --cutoff"):
        build([{"text": prose(0), "year": 1910}])
    assert list(build(cutoff=1910).texts()) == [prose(0)]


def test_new_settings_select_again_without_reading(build, monkeypatch):
    first = build([prose(0), {"text": prose(1), "year": 1880}, prose(2, 1)]).manifest
    monkeypatch.setattr(scan, "read", None)
    assert build().manifest == first
    with pytest.raises(UserError, match="cutoff was 1899, now 1860"):
        build(cutoff=1860)
    corpus = build(cutoff=1860, quality={"min_words": 100}, overwrite=True)
    assert verdicts(corpus) == {"d1": "after the cutoff", "d2": "too short"}
    assert corpus.manifest.fingerprint != first.fingerprint


def test_the_summary_says_how_to_date_what_was_undated(build):
    assert "manifest.csv" not in describe(build([prose(0)]).summary())
    partly = build([prose(0), {"text": prose(1), "year": None}], overwrite=True)
    assert "manifest.csv" in describe(partly.summary())


def test_a_build_never_deletes_its_own_inputs(build):
    out = build([prose(0)]).path
    export_jsonl(out, out / "kept.jsonl")
    (out / "banned.txt").write_text("widget\n")
    with pytest.raises(UserError, match=r"kept\.jsonl lies inside"):
        build_corpus([out / "kept.jsonl"], out, CorpusSettings(cutoff=1860), overwrite=True)
    with pytest.raises(UserError, match=r"banned\.txt lies inside"):
        build(anachronisms={"term_files": [out / "banned.txt"]}, overwrite=True)
    assert (out / "kept.jsonl").exists()
    assert list(Corpus(out).texts()) == [prose(0)]


def test_a_column_of_nanoseconds_does_not_stop_the_command(erstwhile, tmp_path):
    scraped = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
    pq.write_table(pa.table({"text": [prose(0)], "year": [1850], "scraped": scraped}), tmp_path / "a.parquet")
    erstwhile("corpus", "build", tmp_path / "a.parquet", "--cutoff", 1899, "--out", tmp_path / "corpus")
    assert list(Corpus(tmp_path / "corpus").texts()) == [prose(0)]


def test_a_changed_source_is_noticed(build):
    build([prose(0)])
    with pytest.raises(UserError, match="'sources' changed"):
        build([prose(0), prose(1)])
    assert len(list(build(overwrite=True).texts())) == 2


def test_the_best_copy_stays(build):
    book = prose(0, 200)
    rows = [misread(book, 0.08), book, book.upper(), prose(1, 200), {"text": book + " Finis.", "year": 1950}]
    corpus = build(rows)
    assert verdicts(corpus) == {"d0": "near copy", "d2": "exact copy", "d4": "after the cutoff"}
    assert all("d1" in evidence for evidence in corpus.table("dropped")["evidence"].to_pylist()[:2])


def test_a_whole_is_not_dropped_for_its_cleaner_part(build):
    part = prose(0, 200)
    assert "d1" not in verdicts(build([part, misread(part, 0.02) + "\n\n" + misread(prose(1, 170), 0.15)]))


def test_copies_and_volumes_stay_on_one_side_of_the_split(build):
    copies = [text for seed in range(30) for text in (prose(seed), misread(prose(seed), 0.03))]
    volumes = [{"text": prose(100 + n), "title": f"Work {n // 2}", "author": "Anon"} for n in range(60)]
    sides = list(splits(build(copies + volumes, heldout=0.4, duplicates={"near": 0})).values())
    assert sides[0::2] == sides[1::2]
    assert sides.count("heldout") == pytest.approx(48, abs=4)


@pytest.mark.parametrize(("works", "held"), [(1, 0), (2, 0), (5, 1)])
def test_a_few_works_are_mostly_trained_on(build, works, held):
    assert list(splits(build([prose(seed) for seed in range(works)])).values()).count("heldout") == held


def test_a_passage_in_many_documents_stays_once(build):
    notice = prose(99, 1)
    corpus = build([f"{prose(seed, 3)}\n\n{notice}\n\n{prose(-seed, 3)}" for seed in range(1, 11)] + [notice])
    texts = list(corpus.texts())
    assert [notice in text for text in texts] == [True] + [False] * 9
    assert texts[1] == f"{prose(2, 3)}\n\n{prose(-2, 3)}"
    assert verdicts(corpus) == {"d10": "repeated passage"}


def test_ids_are_made_unique(build):
    assert list(splits(build([{"id": "a", "text": prose(seed)} for seed in range(3)]))) == ["a", "a~2", "a~3"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_need_not_be_utf8(tmp_path):
    book = tmp_path / os.fsdecode(b"caf\xe9_1850.txt")
    book.write_text(prose(0))
    build_corpus([book], tmp_path / "corpus", CorpusSettings(cutoff=1899))
    assert list(Corpus(tmp_path / "corpus").texts()) == [prose(0)]


def test_subjects_come_from_the_source_or_else_from_the_text(build):
    algebra = "The equation gives the quotient, and the theorem of the triangle follows from the fraction."
    rows = [
        algebra,
        {"text": prose(0), "subject": "Chemistry -- Early works"},
        {"text": prose(1), "subject": "LAW"},
    ]
    corpus = build(rows, quality={"subjects": ["science", "mathematics"]})
    assert corpus.table()["subject"].to_pylist() == ["mathematics", "science"]


def test_scores_fall_with_errors_but_not_with_equations(build):
    algebra = "Let x + y = 12, and 3x - 2y = 7; then 5x = 31.\n\n1  2  3\n4  5  6\n\n" * 20
    table = build([prose(0), misread(prose(1), 0.05), misread(prose(2), 0.15), algebra]).table()
    for name in ("ocr", "log_prior"):
        assert table[name][0].as_py() > table[name][1].as_py() > table[name][2].as_py()
    assert table["ocr"][3].as_py() > 0.95


def test_the_log_prior_band_trims_both_ends(build):
    assert len(verdicts(build([prose(seed) for seed in range(40)], quality={"log_prior_trim": 0.05}))) == 4


def test_a_malformed_row_stops_a_small_build_and_is_listed_in_a_large_one(build, tmp_path):
    def spoil(count):
        with write_rows(tmp_path / "rows.jsonl", [prose(seed, 1) for seed in range(count)]).open("a") as file:
            file.write('{"text": "cut sho\n')

    spoil(5)
    with pytest.raises(UserError, match=r"rows\.jsonl, line 6: "):
        build()
    spoil(300)
    assert [failure["line"] for failure in build().failures()] == [301]


def test_a_corrupt_file_is_listed_while_the_rest_is_built(tmp_path):
    books = tmp_path / "books"
    books.mkdir()
    for seed in range(3):
        write_rows(books / f"{seed}.jsonl", [prose(seed)])
    (books / "cut.parquet").write_bytes(b"PAR1 and no more")
    build_corpus([books], tmp_path / "corpus", CorpusSettings(cutoff=1899))
    assert [failure["source"] for failure in Corpus(tmp_path / "corpus").failures()] == [
        str(books / "cut.parquet")
    ]
    (books / "cut.zip").write_bytes(b"PK\3\4")
    with pytest.raises(UserError, match="2 of 5 files"):
        build_corpus([books], tmp_path / "again", CorpusSettings(cutoff=1899))


def test_an_export_carries_the_cutoff_and_never_replaces_another_file(build, tmp_path):
    corpus, out = build([prose(0), prose(1)]), tmp_path / "kept.jsonl"
    assert export_jsonl(corpus.path, out) == export_jsonl(corpus.path, out) == find_manifest(out)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(row["id"], row["year"], row["text"]) for row in rows] == [
        ("d0", 1850, prose(0)),
        ("d1", 1850, prose(1)),
    ]
    assert rows[0]["source"] == str(tmp_path / "rows.jsonl")
    assert (find_manifest(out).vintage.cutoff, find_manifest(out).fingerprint) == (
        1899,
        fingerprint_file(out),
    )
    with pytest.raises(UserError, match="--overwrite"):
        export_jsonl(corpus.path, tmp_path / "rows.jsonl")


def test_a_preview_writes_nothing(tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", [prose(0), FRENCH])
    assert [rule["rule"] for rule in preview_corpus([source], CorpusSettings(cutoff=1899))["rules"]] == [
        "language"
    ]
    assert list(tmp_path.iterdir()) == [source]


def test_the_commands(erstwhile, tmp_path):
    source, out = write_rows(tmp_path / "rows.jsonl", [prose(0)]), tmp_path / "corpus"
    built = erstwhile("corpus", "build", source, "--cutoff", 1899, "--out", out, "--json")
    assert json.loads(built.stdout)["kept"]["train"]["documents"] == 1
    shutil.rmtree(out / "scan")
    erstwhile("corpus", "export", out, "--out", tmp_path / "kept.jsonl")
    assert json.loads((tmp_path / "kept.jsonl").read_text())["text"] == prose(0)
    assert "--cutoff" in erstwhile("corpus", "build", source, "--out", out, fails=True).stderr


SMALL_SHARDS = """
import sys
from erstwhile.corpus import scan
from erstwhile.cli import main
scan.SHARD_BYTES = 20_000
main()
"""


@pytest.fixture
def sharded(tmp_path, monkeypatch):
    """A source of many shards, with copies and repeats across them, and its corpus built in one process."""
    monkeypatch.setattr(scan, "SHARD_BYTES", 20_000)
    rows = [f"{misread(prose(seed % 150), seed // 150 / 50)}\n\n{prose(-1, 1)}" for seed in range(200)]
    source = write_rows(tmp_path / "rows.jsonl", rows)
    build_corpus([source], tmp_path / "alone", CorpusSettings(cutoff=1899, read={"unit_mb": 0.02}), workers=1)
    return source, Corpus(tmp_path / "alone")


def same(one, other):
    tables = all(one.table(name) == other.table(name) for name in ("documents", "dropped", "cuts"))
    return tables and one.manifest.fingerprint == other.manifest.fingerprint


def test_the_corpus_does_not_depend_on_workers_or_shards(sharded, tmp_path):
    source, expected = sharded
    build_corpus([source], tmp_path / "three", CorpusSettings(cutoff=1899, read={"unit_mb": 0.05}), workers=3)
    found = Corpus(tmp_path / "three")
    assert (found.table(), found.manifest.fingerprint) == (expected.table(), expected.manifest.fingerprint)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_build_resumes_to_the_same_corpus(sharded, tmp_path):
    source, expected = sharded
    out = tmp_path / "killed"
    command = [
        sys.executable,
        "-c",
        SMALL_SHARDS,
        "corpus",
        "build",
        source,
        "--cutoff",
        "1899",
        "--out",
        out,
    ]
    command += ["--workers", "2", "--set", "read.unit_mb=0.02"]
    for landed in ("scan/[0-9a-f]*", "documents/part*"):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not any(out.glob(landed)):
                time.sleep(0.002)
            os.kill(process.pid, signal.SIGKILL)
        with pytest.raises(UserError, match="unfinished"):
            Corpus(out)
    subprocess.run(command, check=True)
    assert same(Corpus(out), expected)
    assert not list(out.rglob("*.partial"))


def test_real_books_lose_their_boilerplate_and_their_copies(real_data, tmp_path):
    pairs = [line.split(",")[:2] for line in (real_data / "duplicates.csv").read_text().splitlines()[1:5]]
    others = ["gutenberg/1408.txt", "gutenberg/18993.txt", "gutenberg/6456-8.txt", "gutenberg/2300-8.txt"]
    sources = [real_data / "books" / name for name in chain(*pairs, others)]
    build_corpus([*sources, real_data / "ocr" / "internet_archive"], tmp_path, CorpusSettings(cutoff=1930))
    corpus = Corpus(tmp_path)
    dropped = {row["source"] for row in corpus.table("dropped").to_pylist() if "/books/" in row["source"]}
    assert [len(dropped & {str(real_data / "books" / name) for name in pair}) for pair in pairs] == [1] * 4
    assert len(dropped) == 4
    for text in corpus.texts():
        assert not any(
            trace in text.lower() for trace in ("gutenberg", "google", "digitized", "my father's part")
        )
