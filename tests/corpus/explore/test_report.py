import lxml.html
import pytest

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.explore.report import waterfall, write_report
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus
from erstwhile.era.settings import EraSettings
from erstwhile.errors import UserError


def test_the_page_shows_removals_and_failures_as_text_and_loads_nothing(erstwhile, corpus):
    erstwhile("corpus", "report", corpus)
    page = lxml.html.parse(corpus / "report.html").getroot()
    text = page.text_content()
    for expected in ("A corpus of 1899", "a copy of tables", "Reprinted 1956", "broken_1850.zip", "<script>"):
        assert expected in text
    assert not page.xpath("//script | //link | //*[@src]")
    assert {link[1:] for link in page.xpath("//a/@href")} <= set(page.xpath("//@id"))
    assert page.xpath("//svg")


def test_the_waterfall_accounts_for_every_byte(built):
    read, *steps = waterfall(Corpus(built).summary())
    level = read["bytes"]
    for step in steps:
        assert step["floor"] + step["bytes"] == level
        level = step["floor"]
    assert level == 0


def test_only_a_report_is_replaced_unasked(corpus_of, tmp_path):
    corpus = corpus_of(rows=[{"year": 1850, "text": "Alone"}])
    page = tmp_path / "page.html"
    page.write_text("My notes")
    with pytest.raises(UserError, match="--overwrite"):
        write_report(corpus, page)
    assert page.read_text() == "My notes"
    first = write_report(corpus, page, overwrite=True).read_text()
    assert "cutoff unverified" in first
    assert write_report(corpus, page) == page


def test_the_page_shows_costly_terms_in_context_and_planted_recall(built, tmp_path):
    settings = CorpusSettings(cutoff=1899, anachronisms=EraSettings(plant=8))
    planted = build_corpus([built.parent / "shelf"], tmp_path / "planted", settings, workers=1).facts[
        "planted"
    ]
    page = lxml.html.parse(write_report(tmp_path / "planted")).getroot()
    assert "ISBN" in page.xpath("//mark/text()")
    assert f"{planted['caught']} were caught" in page.text_content()
