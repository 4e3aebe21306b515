import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.corpus.clean.cleaning import clean
from erstwhile.corpus.document import Document
from erstwhile.corpus.settings import CleanSettings

PROSE = (
    "The road ran down between high hedges to the ford, where Mr. Aldous, who had walked from "
    "Thornbury that morning, sat upon the bank and considered whether he should take off his "
    "boots or wait for the carrier's cart, which was then as always somewhat behind its time."
)
BOOK = f"CHAPTER I.\n\n{PROSE}\n\nSo he waited."
LICENCE = "\n\n".join(
    f"1.{letter}. You may copy this Project Gutenberg-tm work on these terms.\n\nIt comes with no warranty."
    for letter in "ABC"
)


def run(*texts, reflowed=False, **settings):
    return clean([Document("", "", text, reflowed=reflowed) for text in texts], CleanSettings(**settings))


def cleaned(text, **options):
    return run(text, **options).batch.to_arrow()[0].as_py().removesuffix("\n\n")


def rules(text):
    return {cut["rule"] for cut in run(text).cuts[0].as_py()}


def pages(count, head):
    """A scan in which a head falls in the middle of a sentence on every page."""
    page = "\n".join(textwrap.wrap(f"and so {PROSE} {PROSE} Then he rose and went on towards the", 60))
    return "".join(f"{head(number)}\n\n{page}\n\n" for number in range(10, 10 + count))


@pytest.mark.parametrize(
    "text",
    [
        "Title: A Walk\n\n*** START OF THE PROJECT GUTENBERG EBOOK A WALK ***\n\n{}\n\n"
        "*** END OF THE PROJECT GUTENBERG EBOOK A WALK ***\n\n" + LICENCE,
        " ***start of this project gutenberg ebook a walk\nto the ford***\n\nProduced by Anon\n\n{}\n\n"
        "End of Project Gutenberg's A Walk\n\n" + LICENCE * 200,
        "The Project Gutenberg Etext of A Walk\n\nWe need donations.\n\n*END*THE SMALL PRINT! Ver.1*END*\n\n"
        "This etext was prepared by A. Volunteer\n\n{}\n\nEnd of the Project Gutenberg Etext of A Walk",
        "The Project Gutenberg Etext of A Walk\n\nRelease Date: May, 2003 [Etext #1]\n\n{}\n\n"
        "Project Gutenberg needs your help.\n\n***START**THE SMALL PRINT!**\n"
        "No warranty.\n*END THE SMALL PRINT!",
        "*** START OF THE PROJECT GUTENBERG EBOOK A WALK ***\n\n[Transcriber's Notes]\n\nMy father liked it."
        "\n\nSo do I.\n\n[End Transcriber's notes]\n\n{}\n\nEnde dieses Projekt Gutenberg Etextes",
        "Transcriber's note:\n\nItalics are shown by underscores.\n\nSome misprints were corrected.\n\n{}",
    ],
)
def test_gutenberg_wrapping_of_every_vintage_goes(text):
    assert cleaned(text.format(BOOK)) == BOOK


def test_a_licence_in_mid_text_goes_and_both_halves_stay():
    half = "\n\n".join([PROSE] * 20)
    insert = "<<THIS ELECTRONIC VERSION OF THE WORKS IS\nPROVIDED BY PROJECT GUTENBERG ETEXT.>>"
    full = f"*** START: FULL LICENSE ***\n\nTHE FULL PROJECT GUTENBERG LICENSE\n\n{LICENCE}\ngutenberg.org"
    for block in (insert, full):
        assert cleaned(f"{half}\n\n{block}\n\n{half}") == f"{half}\n\n{half}"


def test_two_books_in_one_file_both_stay():
    book = "\n\n".join([BOOK] * 20)
    one = (
        "The Project Gutenberg EBook of A Walk\n\nTitle: A Walk\n\n"
        "*** START OF THE PROJECT GUTENBERG EBOOK ***\n\n"
        f"{book}\n\n*** END OF THE PROJECT GUTENBERG EBOOK ***\n\n{LICENCE}\n\n"
    )
    assert cleaned(one * 2) == f"{book}\n\n{book}"


@pytest.mark.parametrize(
    "notice",
    [
        "Digitized by VjOOQ IC",
        "Digitized\n\n\n\nby Google",
        "Digitized by\nGoogle",
        "by Google \n\n\nby Google ",
        "Hosted by\n\nGoogle",
        "Digitized by the Internet Archive\nin 2007 with funding from\nMicrosoft Corporation",
        "Univ Calif - Digitized by Microsoft ®",
        "This is a digital copy of a book that was scanned by Google.\n\nIt is in the public domain.\n\n"
        "About Google Book Search\n\nat |http : //books . google . com/",
        "Early Journal Content on JSTOR, Free to Anyone in the World\n\nThis article is one of many.\n\n"
        "JSTOR is a digital library. Write to support@jstor.org.",
        "HARVARD COLLEGE\nLIBRARY\n\nTHE GIFT OF\n\n3 2044 012 345 678",
        "THE LIBRARY OF THE\nUNIVERSITY OF CALIFORNIA\nLOS ANGELES",
        "This book is DUE on the last date stamped below",
    ],
)
def test_notices_and_stamps_go(notice):
    assert cleaned(f"{PROSE}\n\n{notice}\n\n{PROSE}") == f"{PROSE}\n\n{PROSE}"


def test_a_garbled_watermark_goes_where_plain_ones_abound():
    marks = ["Digitized by Google"] * 3 + ["igiiizea oy -v^jOOVt Iv", "Digitixed hy"]
    assert cleaned("".join(f"{PROSE}\n\n{mark}\n\n" for mark in marks) + PROSE) == "\n\n".join([PROSE] * 6)


@pytest.mark.parametrize(
    "text",
    [
        "Patience is the gift of a quiet mind.",
        "We rode on to Los Angeles.",
        "He was left in the custody of the sheriff.",
        '"No," said she.\n\n"No?"\n\n"No."',
        "IN THE LIBRARY",
        "She went to the public library.",
        "The art is ascribed to John Gutenberg, of Mentz.",
        "Produced by heat, the vapour rises; and under this pretext the transcriber left it out.",
        "x + y = 12\n\nwhence\n\n2x = 7\n\n* * * * *",
        "To-day I shew ye olde Zoöl & its colour.",
        "The curfew bell had rung its last,\nThe cattle sought the fold,\n"
        "And down the lane the carrier passed\nAs he had done of old.",
        "Wheat  12  14\nBarley  7  9\nOats  3  4",
    ],
)
def test_the_authors_text_stays(text):
    whole = f"{PROSE}\n\n{text}\n\n{PROSE}"
    assert cleaned(whole.replace("  ", "     ")) == whole


@pytest.mark.parametrize("width", [34, 50, 72, 100])
def test_wrapped_prose_is_joined(width):
    assert cleaned("\n\n".join([textwrap.fill(PROSE, width)] * 3)) == "\n\n".join([PROSE] * 3)


def test_a_readers_lines_are_left_alone():
    text = "- a list\n  - within a\n    list of lines"
    assert cleaned(text, reflowed=True) == text


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        ("cham-\npion", "champion"),
        ("cham¬\npion", "champion"),
        ("cham-\n\f\npion", "champion"),
        ("to-\nmorrow", "to-morrow"),
        ("Anglo-\nSaxon", "Anglo-Saxon"),
        ("velvet-\ncollared", "velvet-collared"),
        ("rail-road and rail-\nroad", "rail-road and rail-road"),
        ("ſecret oﬃce of\xa0ours", "secret office of ours"),
    ],
)
def test_hyphens_and_old_letters(broken, whole):
    frame = "It was at that time that they first spoke of the {} with any great respect in the town."
    assert cleaned(frame.format(broken)) == frame.format(whole)


def test_long_s_is_mended_only_where_certain():
    misread = "His fame was fuch that fome perfons fat in the houfe of the fifherman."
    assert cleaned(misread) == "His fame was such that some persons fat in the house of the fisherman."
    assert (
        cleaned("They slept in the fo'c'sle, fuch as it was.")
        == "They slept in the fo'c'sle, fuch as it was."
    )
    assert cleaned(misread, long_s=False) == misread


@pytest.mark.parametrize(
    "head",
    [
        lambda n: f"{n} THE WALK TO THE FORD.",
        lambda n: f"A WALK.\n\n{n}",
        lambda n: f"A Country Walk. {n}",
        str,
    ],
)
def test_running_heads_go_and_the_sentence_heals(head):
    text = cleaned(PROSE + "\n\nand\n" + pages(12, head))
    assert "towards the and so The road" in text
    assert len(re.findall(r"\d+", text)) <= 1


@pytest.mark.parametrize(
    "heading", ["CHAPTER {}", "SONNET {}", "{}", "HAMLET.", "Fig. {}", "{} And he went on."]
)
def test_headings_that_recur_stay(heading):
    assert not rules("".join(f"{heading.format(n)}\n\n{PROSE} {PROSE}\n\n" for n in range(1, 30)))


def test_pages_are_found_again_in_the_cleaned_text():
    result = run("first", "One page ends in the middle of a long and wandering\n7\fsentence. Two.\f\fFour.")
    text = result.batch.to_arrow()[1].as_py()
    assert [text[at:].split()[0] for at in result.page_starts[1].as_py()] == ["sentence.", "Four.", "Four."]
    assert result.cuts[1].as_py() == [{"rule": "page number", "text": "7", "page": 0}]


PIECES = [
    "the",
    "A",
    " ",
    "-",
    "\n",
    "\n\n",
    "\f",
    "12",
    "ſ",
    "é",
    "\0",
    "Google",
    "THE HEAD 3",
    "\t",
    "—",
    "\xad",
]
PIECES += [
    "Project Gutenberg",
    "*** START OF THE ",
    "End of ",
    "[Transcriber's note",
    "]",
    "fuch fome",
    "\v",
    "¬",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), min_size=1, max_size=4))
def test_a_document_is_cleaned_alike_in_any_batch(texts):
    together = run(*texts).batch.to_arrow()
    together.validate(full=True)
    assert together.to_pylist() == [f"{cleaned(text)}\n\n" for text in texts]
