import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.era.detector import detector_for
from erstwhile.era.settings import EraSettings
from erstwhile.era.verdicts import select
from erstwhile.errors import UserError

BOOK = [
    "We left the inn soon after daybreak, and took the road which winds along the foot of the hills.",
    "My companion, who had slept ill, spoke little; and I was content to look about me in silence.",
    "The corn was already cut in the lower fields, and the gleaners were going out as we passed by.",
    "At noon we came to the house of a farmer, whose wife set before us bread, cheese and a jug of ale.",
    '"You will hardly reach the town before night," said she, "unless you leave your horses here."',
    "We thanked her for her kindness, but were resolved to go on, for my father expected us that evening.",
] * 3


def book(*inserted):
    return "\n\n".join([*BOOK[:9], *inserted, *BOOK[9:]])


def judge(texts, cutoff=1850, **options):
    settings = EraSettings(**options)
    return select(detector_for(settings).scan_texts(texts), cutoff, settings)


def cut_from(text, cutoff=1850, **options):
    verdicts = judge([text], cutoff, **options)
    assert not verdicts.reasons
    return [text.encode()[cut.start : cut.end].decode().strip() for cut in verdicts.cuts]


@pytest.mark.parametrize(
    "passage",
    [
        "The compiler of these tables employed a computer for six weeks.",
        "The garrison numbered 1950 men.",
        "See paragraph 2010.",
        "They were shut up all night in the Black Hole of Calcutta.",
        "I will come anon.",
        "He laboured under a great depression of spirits.",
        "We were waked by the twitter of swallows.",
        "He was the cham- pion of the poor.",
        "It gave him great con cern to hear of it.",
        "The tomb bears the words nato dulcissimo, and no name.",
        "He was the cham-\npion of the poor.",
        "Wheat 12 14 www 16\nBarley 9 www 11 12",
        "The drone of the bees was heard in the limes, and the tweet of a sparrow in the eaves.",
        "The peasants of that country still owe the robot, or forced labour, to their lords.",
        "The digital arteries were next laid bare.",
        "It was found in 1950 cases, and the sum of £1975 was paid under No. 1984.",
        "The flood is placed in 1948 B.C., and the poison was diluted to 1 in 2000.",
        "Quo usque tandem abutere, Catilina, patientia nostra? Quam diu etiam furor iste tuus nos eludet?",
        "Je ne sais pas ce que vous voulez dire, monsieur, mais il est trop tard pour en parler ce soir.",
        "Aw dunnot knaw wheer t' maister's gooan, but he'll noan be hoam afore neeght, aw'se warrant.",
        "Whan that the Kynge hadde herde these tydynges he was ryght sorowfull and bade hys hoste abyde.",
        "Tlie fhip was ftruck by a fudden fquall, aud tbe mafter gaue orders to fhorten fail irnmediately.",
        "The sulphate of barytes is insoluble in muriatic acid, and is thrown down as a white precipitate.",
    ],
)
@pytest.mark.parametrize("alone", [False, True])
def test_period_text_is_kept(passage, alone):
    assert cut_from(passage if alone else book(passage)) == []


@pytest.mark.parametrize(
    ("passage", "year"),
    [
        ("ISBN 0-14-043072-5", 1967),
        ("isbn: 0140430725", 1967),
        ("The rest is at www.example.org for all to see.", 1985),
        ("The rest is at https://example.net/rest for all to see.", 1985),
        ("Write to somebody@example.co.uk about it.", 1985),
        ("Reprinted 1956.", 1956),
        ("The house was burnt in 1954.", 1954),
        ("His grandson (1899-1961) sold the house.", 1961),
        ("His grandson (1899–1961) sold the house.", 1961),
        ("It was sold on the 3rd of May, 1921, to a brewer.", 1921),
        ("[The house is gone.--Ed., 1938.]", 1938),
        ("© 1987 by the heirs.", 1987),
        ("It stood empty through the 1960s.", 1960),
        ("They sat all the evening before their televisions.", 1900),
        ("He had a great dislike of adolf hitler.", 1920),
        ("He had read a good deal of Schrodinger.", 1926),
        ("He never got over his shell-shock.", 1915),
    ],
)
def test_a_later_passage_is_cut_from_the_middle_of_a_book(passage, year):
    text = book(passage)
    assert cut_from(text) == [passage]
    assert judge([text]).cuts[0].year == year


def test_one_scan_serves_every_cutoff():
    settings = EraSettings(statistics=False)
    evidence = detector_for(settings).scan_texts([book("It fell in 1880.", *BOOK, "It was rebuilt in 1925.")])
    assert [len(select(evidence, year, settings).cuts) for year in (1879, 1880, 1924, 1925)] == [2, 1, 1, 0]


def test_statistics_catch_what_no_list_holds():
    passage = (
        "Researchers analyzed the data and found significant environmental impacts on local communities."
    )
    assert cut_from(book(passage), 1899, lexicon=False) == [passage]
    assert cut_from(book(passage), 1899, lexicon=False, statistics=False) == []
    assert cut_from(book(passage), 2010, lexicon=False) == []
    assert "period English seldom used" in judge([book(passage)], 1899).cuts[0].reason


def test_a_later_preface_goes_whole_and_the_book_stays():
    preface = ["EDITOR'S INTRODUCTION", BOOK[0], "The author's house was pulled down in 1954.", BOOK[1]]
    assert cut_from("\n\n".join([*preface, "CHAPTER I.", *BOOK])) == ["\n\n".join(preface)]


def test_the_authors_preface_stays():
    assert cut_from("\n\n".join(["PREFACE", BOOK[0], "CHAPTER I.", book("Reprinted 1956.")])) == [
        "Reprinted 1956."
    ]


def test_a_note_in_brackets_goes_whole():
    note = ["[The inn is still standing.", "It was repaired in 1954.", "The sign is lost.]"]
    assert cut_from(book(*note)) == ["\n\n".join(note)]


def test_a_document_with_evidence_throughout_is_dropped():
    later = [part for year in range(1921, 1927) for part in (*BOOK[:6], f"We came again in {year}.")]
    verdicts = judge([book(), "\n\n".join(later)], 1899)
    assert verdicts.dropped.tolist() == [False, True]
    assert "spread" in verdicts.reasons[1]
    assert "again in 1926" in verdicts.reasons[1]
    assert verdicts.cuts == []


def test_text_with_no_paragraphs_loses_only_a_piece():
    text = " ".join([*BOOK * 5, "It was reprinted in 1956.", *BOOK * 5])
    (piece,) = cut_from(text)
    assert "1956" in piece
    assert len(piece) < 2500


@pytest.mark.parametrize(
    ("words", "tiers", "banned"),
    [
        (["nylon"], True, True),
        (["laser"], False, False),
        (["laser", "laser"], True, False),
        (["laser", "computer"], True, False),
        (["computer", "digital", "drone"], False, False),
    ],
)
def test_the_tier_rule_and_the_banned_list(words, tiers, banned):
    text = book(*(f"He spoke of the {word}." for word in words))
    assert judge([text], 1930, rule="tiers").dropped[0] == tiers
    assert judge([text], 1930, rule="banned").dropped[0] == banned
    assert not judge([text], 1930, rule="off").dropped[0]


def test_users_add_and_allow_terms():
    text = book("He rode to Upper Farthing.")
    assert cut_from(text) == []
    assert cut_from(text, terms={"upper farthing": 1851}) == ["He rode to Upper Farthing."]
    assert cut_from(text, terms={"upper farthing": 1850}) == []
    assert cut_from(text, 2100, banned=["Farthing"]) == ["He rode to Upper Farthing."]
    assert cut_from(book("He spoke of the Nylon in 1954."), allow=["nylon", 1954]) == []
    assert cut_from(book("He rode to Nylon Hall."), allow=["Nylon Hall"]) == []
    assert cut_from(book("He wore nylon."), allow=["Nylon Hall"]) == ["He wore nylon."]


def test_the_users_census_vouches_for_words(tmp_path):
    words = ["Jakarta", "Surabaya", "Bandung", "Medan", "Bali", "Lombok"]
    passage = f"They traded at {', '.join(words)}."

    def cuts(documents, decade):
        path = tmp_path / f"{documents}-{decade}.parquet"
        rows = [{"phrase": w.lower(), "decade": decade, "count": 900, "documents": documents} for w in words]
        pq.write_table(pa.Table.from_pylist(rows), path)
        return cut_from(book(passage), 1899, lexicon=False, census=path)

    assert cuts(documents=40, decade=1880) == []
    assert cuts(documents=1, decade=1880) == [passage]
    assert cuts(documents=40, decade=1920) == [passage]


def test_a_file_that_is_no_census_is_refused(tmp_path):
    (tmp_path / "words.parquet").write_text("no")
    with pytest.raises(UserError, match="corpus census"):
        judge([book()], census=tmp_path / "words.parquet")


PIECES = [
    "\n",
    "\n\n",
    " ",
    "in 1954",
    "World",
    "War II",
    "[",
    "]",
    "PREFACE",
    "www.a.org",
    ".",
    "é",
    "-",
    BOOK[0],
]


@given(
    st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join), max_size=5)
)
def test_a_document_is_judged_alike_in_any_company(texts):
    together = judge(texts, 1899)
    for row, text in enumerate(texts):
        alone = judge([text], 1899)
        assert alone.reasons.get(0) == together.reasons.get(row)
        assert [cut[1:] for cut in alone.cuts] == [cut[1:] for cut in together.cuts if cut.document == row]
        for cut in alone.cuts:
            f"{text}\n\n".encode()[cut.start : cut.end].decode()
