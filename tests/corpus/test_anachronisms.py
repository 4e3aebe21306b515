import json
from pathlib import Path

import pytest

from erstwhile.corpus.anachronisms import costliest_terms
from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.explore.census import take_census
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError
from erstwhile.settings import resolve

RECIPES = sorted((Path(__file__).parents[2] / "recipes" / "filters").glob("*.toml"))
PEOPLE = ["the miller", "my uncle", "the old woman", "her brother", "the captain", "a poor boy"]
DEEDS = ["came to the door", "sat by the fire", "went down to the river", "spoke of the harvest"]
NYLON = "Her stockings were of nylon, and she was very proud of them."


def paragraphs(day):
    return [f"On {day} {who} {deed}, and we were glad of it that {day}." for who in PEOPLE for deed in DEEDS]


@pytest.fixture
def build(tmp_path):
    monday, friday = paragraphs("Monday"), paragraphs("Friday")
    books = {
        "clean": paragraphs("Sunday"),
        "note": [*monday[:9], NYLON, *monday[9:]],
        "misdated": [
            f"{text} It was in {1921 + n}." if n % 4 == 0 else text for n, text in enumerate(friday)
        ],
    }
    rows = [{"id": name, "year": 1850, "text": "\n\n".join(book)} for name, book in books.items()]
    (tmp_path / "books.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(cutoff=1899, **options):
        settings = CorpusSettings(cutoff=cutoff, anachronisms=options, duplicates={"near": 0})
        build_corpus([str(tmp_path / "books.jsonl")], tmp_path / "out", settings, workers=1, overwrite=True)
        corpus = Corpus(tmp_path / "out")
        return corpus, {
            row["id"]: row["text"] for row in corpus.table("documents", ["id", "text"]).to_pylist()
        }

    return run


def test_a_build_cuts_the_passage_and_drops_the_misdated_book(build):
    _, kept = build()
    assert kept == {"clean": "\n\n".join(paragraphs("Sunday")), "note": "\n\n".join(paragraphs("Monday"))}


def test_a_new_cutoff_or_an_allowed_term_selects_again(build):
    assert NYLON not in build()[1]["note"]
    assert NYLON in build(allow=["nylon", "stockings"])[1]["note"]
    assert set(build(1950)[1]) == {"clean", "note", "misdated"}
    assert set(build(rule="tiers")[1]) == {"clean"}


def test_the_costliest_terms_are_shown_in_context(build):
    dropped, cut = costliest_terms(build()[0].path)
    assert (dropped.term, dropped.documents, dropped.passages) == ("1941", 1, 0)
    assert dropped.examples[0].before.endswith("It was in ")
    assert (cut.term, cut.year, cut.passages) == ("nylon", 1938, 1)
    assert "".join(cut.examples[0][1:]) == NYLON


def test_planting_reports_recall_and_leaves_the_corpus_alone(build):
    corpus, kept = build(plant=40)
    planted = corpus.summary()["planted"]
    assert planted["planted"] == sum(kind["planted"] for kind in planted["kinds"].values()) == 40
    assert 0.5 < planted["low"] < planted["recall"] <= planted["high"] <= 1
    assert kept == build()[1]
    assert build(plant=40, rule="off")[0].summary()["planted"]["caught"] == 0


def test_a_real_census_vouches_for_words_and_one_of_pairs_is_refused(tmp_path, write_jsonl):
    ports = "They traded at Jakarta, Surabaya, Bandung, Medan, Bali, Lombok."
    logs = [{"year": 1880, "text": f"{ports} " * (200 + n)} for n in range(3)]
    unchecked = CorpusSettings(cutoff=1899, anachronisms={"rule": "off"}, duplicates={"near": 0})
    build_corpus([write_jsonl(tmp_path / "logs.jsonl", logs)], tmp_path / "logs", unchecked)
    for length in (1, 2):
        take_census(tmp_path / "logs", length, out=tmp_path / f"{length}.parquet")
    book = write_jsonl(
        tmp_path / "book.jsonl", [{"year": 1880, "text": "\n\n".join([*paragraphs("Sunday"), ports])}]
    )

    def kept(census):
        settings = CorpusSettings(cutoff=1899, anachronisms={"lexicon": False, "census": census})
        build_corpus([book], tmp_path / "out", settings, overwrite=True)
        return next(Corpus(tmp_path / "out").texts())

    assert ports not in kept(None)
    assert ports in kept(tmp_path / "1.parquet")
    with pytest.raises(UserError, match="pairs or triples"):
        kept(tmp_path / "2.parquet")


def test_each_published_filter_has_a_recipe_that_loads():
    loaded = {path.stem: resolve(CorpusSettings, recipe=path, section="corpus") for path in RECIPES}
    assert {name: (settings.cutoff, settings.anachronisms.rule) for name, settings in loaded.items()} == {
        "bart-v1": (1930, "off"),
        "bart-v2": (1930, "off"),
        "bart-v3": (1930, "tiers"),
        "bart-midtrain": (1930, "tiers"),
        "sprocket-n-say": (1899, "banned"),
    }
