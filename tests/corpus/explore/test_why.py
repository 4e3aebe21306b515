import json

import pytest

from erstwhile.corpus.explore.why import explain
from erstwhile.corpus.explore.wording import describe_verdict
from erstwhile.errors import UserError


def test_a_dropped_document_gives_its_rule_and_evidence(erstwhile, built):
    shown = erstwhile("corpus", "why", built, "late").stdout
    assert shown.startswith("Dropped (after the cutoff): dated 1925")
    assert "\x1b" not in shown


def test_a_kept_document_lists_its_cuts(erstwhile, built):
    document = json.loads(erstwhile("corpus", "why", built, "edited", "--json").stdout)
    assert document["verdict"] == "kept"
    assert any("Reprinted 1956" in cut["text"] for cut in document["cuts"])
    assert "Reprinted 1956" in describe_verdict(document)


def test_copies_point_to_each_other(built):
    assert "a copy of tables" in explain(built, "copy")["evidence"]
    assert [copy["id"] for copy in explain(built, "tables")["copies"]] == ["copy"]


def test_a_path_or_part_of_a_title_will_do(built):
    assert explain(built, "of tab")["id"] == "tables"
    assert explain(built, str(built.parent / "shelf" / "voyage_1840.txt"))["year"] == 1840


def test_a_whole_file_name_beats_a_part_of_one(corpus_of):
    corpus = corpus_of(rows=[{"id": f"shelf/{n}.txt", "year": 1850, "text": "A heron."} for n in (2944, 944)])
    assert explain(corpus, "944.txt")["id"] == "shelf/944.txt"


def test_an_unreadable_file_gives_its_cause(built):
    assert describe_verdict(explain(built, "broken_1850.zip")).startswith("Unreadable")


@pytest.mark.parametrize(
    ("name", "message"), [("papers.jsonl", "edited\n  parted"), ("tabels", "such as tables")]
)
def test_a_vague_or_misspelt_name_gets_suggestions(built, name, message):
    with pytest.raises(UserError, match=message):
        explain(built, name)
