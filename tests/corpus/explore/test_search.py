import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.corpus import scan
from erstwhile.corpus.explore import search
from erstwhile.corpus.explore.search import Search, parse_query
from erstwhile.errors import UserError


@pytest.fixture(scope="module")
def index(built, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ERSTWHILE_CACHE", str(tmp_path_factory.mktemp("cache")))
        return Search(built)


def ids(results):
    return sorted({hit.id for hit in results.hits})


@pytest.mark.parametrize(
    ("query", "options", "expected"),
    [
        ("COMPUTER", {}, ["parted", "tables"]),
        ("computer weeks", {}, ["tables"]),
        ("computer mill", {}, []),
        ("computer mill", {"any_word": True}, ["mill", "parted", "tables"]),
        ("“employed a computer”", {}, ["tables"]),
        ('"computer a employed"', {}, []),
        ("computer", {"since": 1859}, ["parted"]),
        ("computer", {"until": 1851}, ["tables"]),
        ("computer", {"since": -(10**30), "until": 10**30}, ["parted", "tables"]),
        ("compute", {}, []),
        ("zoologist", {}, ["odd"]),
        ('weeks:"(computer]* ^~ \\', {}, ["tables"]),
        ("ISBN", {}, []),
        ("second journey", {}, []),
        ('"" ?', {}, []),
    ],
)
def test_queries(index, query, options, expected):
    assert ids(index.find(query, **options)) == expected


@given(
    st.lists(st.sampled_from([*"\"“”'-:()[]{}*^~\\/+ \n\0İß\ud800", "AND", "the", "river", "mill"])).map(
        "".join
    )
)
def test_any_text_is_a_query(index, query):
    for hit in index.find(query, any_word=True).hits:
        assert all(parse_query(hit.text[start:end]) for start, end in hit.matches)


def test_a_hit_has_the_page_of_its_match_and_marks_it(index):
    assert [index.find(word).hits[0].page for word in ("harbour", "albatross", "computer")] == [1, 2, None]
    (hit,) = index.find("wrote wall").hits
    assert [hit.text[start:end] for start, end in hit.matches] == ["wrote", "wall"]


@pytest.mark.parametrize(
    ("query", "options"), [("a", {"limit": 0}), ("a", {"since": 1900, "until": 1800}), ("a " * 501, {})]
)
def test_senseless_requests_are_refused(index, query, options):
    with pytest.raises(UserError):
        index.find(query, **options)


def test_an_interrupted_index_ends_with_each_passage_once(corpus_of, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_DOCUMENTS", 3)
    monkeypatch.setattr(search, "COMMIT_BYTES", 1)
    corpus = corpus_of(
        rows=[{"id": str(n), "year": 1850, "text": f"A heron stood {n} hours."} for n in range(9)]
    )
    entries = search._entries

    def interrupted(batch):
        yield from entries(batch.slice(0, 1))
        if "6" in batch["id"].to_pylist():
            raise KeyboardInterrupt
        yield from entries(batch.slice(1))

    with monkeypatch.context() as patch:
        patch.setattr(search, "_entries", interrupted)
        with pytest.raises(KeyboardInterrupt):
            Search(corpus)
    assert sorted(hit.id for hit in Search(corpus).find("heron", limit=99).hits) == list("012345678")


def test_the_command(erstwhile, corpus):
    (hit,) = json.loads(erstwhile("corpus", "search", corpus, '-weeks: "computer', "--json").stdout)["hits"]
    assert (hit["id"], hit["year"], hit["title"]) == ("tables", 1851, "Of Tables")
    assert "employed a computer" in hit["text"]
    shown = erstwhile("corpus", "search", corpus, "zoölogist").stdout
    assert "<script>" in shown
    assert "\x1b" not in shown
