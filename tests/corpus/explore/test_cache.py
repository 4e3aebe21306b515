import json
import os
import shutil
import subprocess
import sys

import pytest

from erstwhile.corpus.explore.history import word_history
from erstwhile.corpus.explore.search import Search
from erstwhile.errors import UserError

SEARCH = [sys.executable, "-m", "erstwhile", "corpus", "search"]


@pytest.fixture(autouse=True)
def _no_cache_elsewhere(monkeypatch):
    monkeypatch.delenv("ERSTWHILE_CACHE")


def test_a_corrected_year_is_noticed_even_in_a_cache_elsewhere(corpus_of, tmp_path, monkeypatch):
    monkeypatch.setenv("ERSTWHILE_CACHE", str(tmp_path / "cache"))
    for year in (1850, 1790):
        corpus = corpus_of(rows=[{"year": year, "text": "A heron stood in the water."}])
        assert Search(corpus).find("heron").hits[0].year == year
        assert word_history(corpus, "heron").decades[0]["decade"] == year
    assert len(list(tmp_path.glob("cache/*/search-*"))) == 1
    assert not (corpus / "explore").exists()


def test_commands_that_start_together_all_answer(corpus):
    commands = [
        subprocess.Popen([*SEARCH, corpus, "computer", "--json"], stdout=subprocess.PIPE) for _ in range(3)
    ]
    assert [json.loads(command.communicate()[0])["total"] for command in commands] == [2, 2, 2]


@pytest.fixture
def search_read_only(corpus):
    # File modes bind root only once it gives up its power to override them.
    humble = ["setpriv", "--bounding-set=-dac_override"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    if os.name != "posix" or (humble and not shutil.which("setpriv")):
        pytest.skip("a folder cannot be made read-only here")

    def search(**environment):
        subprocess.run(["chmod", "-R", "a-w", corpus], check=True)
        command = [*humble, *SEARCH, corpus, "albatross"]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | environment, check=False
        )
        subprocess.run(["chmod", "-R", "u+w", corpus], check=True)
        return done

    return search


def test_a_read_only_corpus_names_the_cure_and_the_cure_works(search_read_only, tmp_path):
    refused = search_read_only()
    assert refused.returncode == 1
    assert "is read-only. Set ERSTWHILE_CACHE" in refused.stderr
    assert "followed the ship" in search_read_only(ERSTWHILE_CACHE=str(tmp_path / "cache")).stdout


def test_a_read_only_corpus_that_has_its_index_is_searched(search_read_only, corpus):
    Search(corpus)
    assert "followed the ship" in search_read_only().stdout


def test_a_damaged_index_names_the_cure(corpus):
    Search(corpus)
    next(corpus.glob("explore/search-*/meta.json")).write_text("{")
    with pytest.raises(UserError, match="Delete"):
        Search(corpus)
