import json
import random
import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erstwhile.corpus import scan
from erstwhile.corpus.explore import census, counting
from erstwhile.corpus.explore.census import Census, take_census
from erstwhile.corpus.explore.history import word_history
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError


@pytest.fixture
def scattered(corpus_of, monkeypatch):
    """Random text, in many stretches, row groups and buckets."""
    monkeypatch.setattr(scan, "BATCH_DOCUMENTS", 7)
    monkeypatch.setattr(counting, "STRETCH_BYTES", 6000)
    monkeypatch.setattr(counting, "ROW_GROUP", 50)
    monkeypatch.setattr(census, "BUCKET_ROWS", 300)
    chance = random.Random(0)

    def row():
        words = chance.choices(
            ["the", "The", "old", "mill", "café", "CAFÉ", "12", "ran"], k=chance.randint(1, 80)
        )
        text = "".join(word + chance.choice([" "] * 9 + [", ", "-", ".\n\n"]) for word in words)
        return {"year": chance.randint(1800, 1849), "text": f"Then {text}"}

    return corpus_of(one=[row() for _ in range(40)], two=[row() for _ in range(40)])


def count_plainly(corpus, length):
    counts, documents = Counter(), Counter()
    for row in Corpus(corpus).table().to_pylist():
        own = Counter()
        for paragraph in row["text"].lower().split("\n\n"):
            words = re.findall(r"[^\W\d_]+|\d+", paragraph)
            for start in range(len(words) - length + 1):
                own[
                    " ".join(words[start : start + length]), Path(row["source"]).name, row["year"] // 10 * 10
                ] += 1
        counts.update(own)
        documents.update(own.keys())
    return sorted((*key, counts[key], documents[key]) for key in counts)


@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_census_agrees_with_a_plain_count(scattered, length):
    taken = Census(scattered, length, workers=1)
    assert len(taken.stretches) > 2
    rows = pa.concat_tables(taken.batches()).to_pylist()
    assert sorted(tuple(row.values()) for row in rows) == count_plainly(scattered, length)
    phrases = pa.concat_tables(taken.totals())["phrase"].to_pylist()
    assert sorted(phrases) == sorted({row["phrase"] for row in rows})


@pytest.mark.parametrize("phrase", ["café", "ran the", "old mill 12", "the the the the"])
def test_a_history_agrees_with_a_plain_count(scattered, phrase):
    rows = [row for row in count_plainly(scattered, len(phrase.split())) if row[0] == phrase]
    history = word_history(scattered, phrase.upper(), uses=3, workers=1)
    assert (history.count, history.documents) == (sum(r[3] for r in rows), sum(r[4] for r in rows))
    for decade in history.decades:
        assert decade["count"] == sum(r[3] for r in rows if r[2] == decade["decade"])
    assert history.words == sum(row[3] for row in count_plainly(scattered, 1))
    assert len({use.id for use in history.uses}) == 3
    assert history.uses[0].year // 10 * 10 == min(row[2] for row in rows)
    every = word_history(scattered, phrase, uses=10_000).uses
    assert (len(every), every[0].year) == (history.count, history.uses[0].year)


def test_an_interrupted_census_counts_only_what_is_missing(scattered, monkeypatch):
    counted = []

    def fails_once(stretch, *rest):
        counted.append(stretch)
        if len(counted) == 2:
            raise KeyboardInterrupt
        counting.count_stretch(stretch, *rest)

    monkeypatch.setattr(census, "count_stretch", fails_once)
    with pytest.raises(KeyboardInterrupt):
        Census(scattered, workers=1)
    taken = Census(scattered, workers=1)
    assert len(counted) == len(taken.stretches) + 1
    assert sum(taken.cells()["documents"].to_pylist()) == 80


def test_phrases_ignore_case_hyphens_and_long_s_but_stop_at_a_paragraph(corpus):
    history = word_history(corpus, "steam engine")
    assert (history.count, history.documents) == (2, 1)
    assert (history.uses[0].before, history.uses[0].match) == ("The ", "Steam-engine")


def test_a_use_has_its_page(corpus):
    (use,) = word_history(corpus, "albatross").uses
    assert (use.year, use.page, use.after) == (1840, 2, " followed the ship for a week.")


def test_a_corpus_shorter_than_the_phrase(corpus_of):
    tiny = corpus_of(rows=[{"year": 1850, "text": "Alone"}])
    assert take_census(tiny, 3) == {"of": "triples", "count": 0, "distinct": 0, "commonest": []}
    assert [word_history(tiny, "alone " * length).count for length in range(1, 6)] == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("phrase", ["", " ?! ", "word " * 101])
def test_a_phrase_needs_a_sensible_number_of_words(corpus, phrase):
    with pytest.raises(UserError, match="Give 1 to 100"):
        word_history(corpus, phrase)


def test_the_word_command(erstwhile, corpus):
    shown = erstwhile("corpus", "word", corpus, "Computer").stdout
    assert '"computer": 2 uses in 2 documents' in shown
    assert "employed a computer for six weeks" in shown
    absent = json.loads(erstwhile("corpus", "word", corpus, "television", "--json").stdout)
    assert (absent["count"], absent["uses"]) == (0, [])


def test_the_census_goes_to_a_file_and_spares_one_that_is_there(erstwhile, corpus, tmp_path):
    out = tmp_path / "words.parquet"
    result = json.loads(erstwhile("corpus", "census", corpus, "--out", out, "--top", 2, "--json").stdout)
    assert result["commonest"][0]["phrase"] == "the"
    assert sum(pq.read_table(out)["count"].to_pylist()) == result["count"]
    with pytest.raises(UserError, match="--overwrite"):
        take_census(corpus, out=out)
