from collections import Counter

import pytest

from erstwhile.era.detector import Detector
from erstwhile.era.lexicon import LEXICON_FILES, NEVER, Term, read_terms, shipped_terms
from erstwhile.errors import UserError
from erstwhile.words import split


def test_every_entry_is_read_and_stands_once():
    lines = [line for path in LEXICON_FILES for line in path.read_text("utf-8").splitlines()[1:]]
    assert len(shipped_terms()) == sum(line.count("; ") + 1 for line in lines) > 5000
    counts = Counter(split(term.text).hashes.tobytes() for term in shipped_terms())
    assert max(counts.values()) == 1


def test_every_entry_is_found_in_a_sentence():
    terms = shipped_terms()
    marks = Detector().scan_texts([f"They spoke of {term.text} all day." for term in terms]).field("marks")
    missed = [t.text for t, found in zip(terms, marks.to_pylist(), strict=True) if t.text not in str(found)]
    assert missed == []


@pytest.mark.parametrize(
    "saved",
    [
        b"term,year,tier\ncaf\xc3\xa9 society,1937,2\nwidget,,\n",
        b"\xef\xbb\xbfMy terms\r\n\r\nTier;Term;Year\r\n2;caf\xc3\xa9 society;1937\r\n;;\r\n;widget;\r\n",
        "Word\tYear\tTier\n café society \tc. 1937\tTier 2\nwidget\n".encode("utf-16"),
        '"term","year","tier"\n"café society","1937.0","2"\n"widget","",""\n'.encode("cp1252"),
    ],
)
def test_a_table_of_terms_reads_as_people_save_it(tmp_path, saved):
    (tmp_path / "terms.csv").write_bytes(saved)
    first, second = read_terms(tmp_path / "terms.csv")
    assert (first.text, first.tier, second) == ("café society", 2, Term("widget", NEVER))
    assert 1937 <= first.year < 1945


@pytest.mark.parametrize("top", ["# Mine", "Term"])
def test_a_plain_list_bans_its_terms(tmp_path, top):
    (tmp_path / "banned.txt").write_text(f"{top}\nwidget\n\nMars, Incorporated\n")
    assert list(read_terms(tmp_path / "banned.txt")) == [
        Term("widget", NEVER),
        Term("Mars, Incorporated", NEVER),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("term,year\nwidget,soon\n", "line 2: 'soon' is not a year"),
        ("term,year,tier\n\nwidget,1931,7\n", "line 3: '7' is not a tier"),
        ("term,year\n,1931\n", "line 2: '' is not a term"),
        ('term,year\n"widget,1931\ngadget,1932\n', "line 2: a quoted cell is malformed"),
        ("term,year\nwidget,1931,1932\n", "line 2: it has 3 cells, the header 2"),
        ("widget\nC++\n", "line 2: .* would match one letter"),
        ("widget,1931\n", "line 1: .* Begin the file with `term,year`"),
    ],
)
def test_a_fault_names_its_line(tmp_path, text, message):
    (tmp_path / "terms.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        list(read_terms(tmp_path / "terms.csv"))
