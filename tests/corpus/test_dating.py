import pytest

from erstwhile.corpus.dating import decide
from erstwhile.corpus.document import DEATH, DateEvidence, Document

PROSE = "It was late in the evening when we came down to the mill, and the water was low.\n" * 8


def year(front, stated=None, whole=True, basis="manifest", earliest=None):
    dates = [DateEvidence(earliest, stated, basis, "")] if stated else []
    found = decide(Document("id", "source", f"{front}\n\n{PROSE}", dates=dates, whole=whole))
    return found and found.latest


@pytest.mark.parametrize(
    "front",
    [
        "THE MILL\n\nLONDON\nHALE & CO.\n1912",
        "THE MILL\n\nBY A. MILLER\n\n1912.",
        "THE MILL\n\nBoston: Hale, 1912.",
        "THE MILL\n\nOXFORD\nMCMXII",
        "THE MILL\n\nCopyright, 1850, 1912, by A. Miller",
        "THE MILL\n\nCopyright 1912 by A. Miller. " + "No part of this book may be copied in any form. " * 3,
        "THE MILL\n\n_Copyright 1912_",
        "THE MILL\n\nCOPYRIGHT,\n1912,\nBY A. MILLER",
        "THE MILL\n\nFirst published 1850\nReprinted March, 1912",
        "THE MILL\n\nFirst Edition . . . 1850\nSecond Impression, 1880\nThird ,, 1912",
        "THE MILL\n\nCOMPLETELY REVISED FOR 1912",
        "Entered according to Act of Congress, in the year 1912, by\nA. MILLER",
        "Transcribed from the 1912 Hale and Sons edition by a volunteer",
        "THE MILL\n\nThe Miller's Library\n\nHALE AND COMPANY\nEstablished 1790\n\nPublished 1912",
        "THE COURIER.\nVOL. LXII. No. 9. SATURDAY, MAY 4, 1912. ONE PENNY.\nEstablished 1850",
    ],
)
def test_the_front_dates_a_work_and_overrules_an_earlier_year(front):
    assert year(front) == 1912
    assert year(front, stated=1850) == 1912
    assert year(front, stated=1920) == 1920


@pytest.mark.parametrize(
    "front",
    [
        "The Project Gutenberg eBook of The Mill\nRelease Date: May 1, 1971 [EBook #9]\nCopyright 1975\n"
        "*** START OF THE PROJECT GUTENBERG EBOOK THE MILL ***",
        "Transcriber's note: first published 1923 in this spelling.",
        "Digitized by the Internet Archive\nin 2007 with funding from\nA Corporation",
        "Electronic edition, copyright 2004",
        "HARVARD COLLEGE LIBRARY\nCAMBRIDGE\nTHE GIFT OF A FRIEND\n1932",
        "THE NEW YORK\nPUBLIC LIBRARY\nASTOR, LENOX AND\nTILDEN FOUNDATIONS\n1932",
        "BOSTON ATHENAEUM\nReceived March 12, 1941",
        "MAR 12 1941",
        "PR\n4034\n1906",
        "The garrison of the town had numbered in all\n1950.",
        "See paragraph 1950.",
        "BY A. MILLER\n(1820-1901)",
        "CONTENTS\n\nThe Siege of London . . . . 1950",
        "BY A. MILLER, M.D., M.D.C.",
        "Price $1950",
        "The plan is taken from the large atlas that was published by Hale &\nSons, London, 1921.",
        f"PREFACE.\n\n{PROSE}\nBoston, December 26, 1984.",
    ],
)
def test_other_years_date_nothing(front):
    assert year(front) is None
    assert year(front, stated=1850) == 1850


@pytest.mark.parametrize("foot", ["York, June 3rd, 1872.", "Mill House, York, 1872."])
def test_a_preface_makes_a_year_later_but_cannot_supply_one(foot):
    front = f"PREFACE.\n\n{PROSE}\n{foot}"
    assert year(front, stated=1850) == 1872
    assert year(front) is None


def test_an_imprint_that_is_cited_does_not_date_an_undated_work():
    assert year(f"{PROSE * 5}\nWORKS CONSULTED\n\nLondon: Hale & Co., 1850.") is None


def test_an_excerpt_has_no_title_page():
    assert year("LONDON\nHALE & CO.\n1912", stated=1850, whole=False) == 1850


def test_one_misread_digit_does_not_lose_a_book():
    front = "LONDON\nHALE & CO.\n1887.\n\nEntered according to Act of Congress, in the year 1827"
    assert year(f"^ • ■ » ^\n{front}", stated=1827) == 1827
    assert year(front, stated=1827) == 1887


def test_a_death_is_only_a_fallback():
    imprint = "LONDON\nHALE & CO.\n1850"
    assert year("THE MILL", stated=1901, basis=DEATH) == 1901
    assert year(imprint, stated=1901, basis=DEATH, earliest=1820) == 1850
    assert year(imprint, stated=1840, basis=DEATH, earliest=1780) == 1850


def test_a_facsimile_title_page_older_than_the_editor_is_not_believed():
    assert year("LONDON\nHALE & CO.\n1730", stated=1950, basis=DEATH, earliest=1880) == 1950


def test_deciding_twice_adds_the_evidence_once():
    document = Document("id", "source", "THE MILL\n\nCopyright 1912\n", whole=True)
    assert decide(document) == decide(document) == DateEvidence(1912, 1912, "title page", "Copyright 1912")
    assert len(document.dates) == 1
