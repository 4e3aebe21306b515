from itertools import islice
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.evals.chat import Probe, judge_reply
from erstwhile.evals.examiner import Written
from erstwhile.evals.faults import echoes, has_debris, longest_shared, loop_period, loops
from erstwhile.items.builtin import read_items
from erstwhile.synth.generators.manners import unclear
from erstwhile.synth.generators.robustness import confusing

FIFTEEN = "The story of the town is the story of the growth of the old mill. "


@pytest.mark.parametrize(
    "text",
    [
        FIFTEEN * 2,
        "It was " + "the " * 6,
        "In 18" + "12" * 9,
        "See 4, 5, 4, 5, 4, 5, 4, 5, and so on",
        "-" * 30,
    ],
)
def test_a_loop_of_any_period_is_found(text):
    assert loop_period(text)


@given(st.text("abc 01", min_size=1, max_size=90).filter(str.strip), st.text("xyz ", max_size=30))
def test_whatever_is_said_over_and_over_is_a_loop(cycle, opening):
    assert loops(opening + cycle * (3 + 40 // len(cycle.strip().replace(" ", ""))))


def test_sound_prose_has_no_fault():
    texts = [item.fields[1] for item in read_items("replies")]
    texts += ["No, no, no, said he. In 1850 the town had 3,400 souls.", "", " ".join(texts)]
    assert not [
        text for text in texts if loops(text) or has_debris(text) or echoes(text, "It was a fine day")
    ]


@pytest.mark.parametrize(
    "text", ["and so he died.\n\n214\n\nIt", "so.\nTHE END.", "Abbot, 12, 45, 301; Acre, 77, 102"]
)
def test_debris(text):
    assert has_debris(text)


def test_echo():
    assert echoes("Yes. The rain had not ceased since", "The rain had not ceased since morning")
    assert longest_shared(list("abcabd"), list("xcabdy")) == 4


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("The sheep.\nUser: And beef?", "leaked_role"),
        ("The sheep.<|user|>", "leaked_role"),
        ("The sheep. Q. And beef? A. The ox.", "answers_itself"),
        ("The sheep, " * 9, "looped"),
        ("I beg your pardon?", "evasive"),
        (" ", "empty"),
        ("Why, the sheep. Did you not know it?", None),
    ],
)
def test_a_chat_reply_is_judged(reply, fault):
    record = judge_reply(Probe("", "clean", ["?"], "uses", "sheep"), Written(reply, True, 0))
    assert record[fault or "right"]
    assert record["failed"] == bool(fault) != record["right"]


@pytest.mark.parametrize("generator", [confusing, unclear])
def test_the_non_answers_that_chat_data_teaches_are_recognised(generator):
    probe, rows = Probe("", "clean", ["?"]), islice(generator(None, Random(0)), 200)
    assert all(judge_reply(probe, Written(row.replies[0], True, 0))["non_answer"] for row in rows)


@pytest.mark.parametrize(
    ("rule", "wanted", "keeps", "breaks"),
    [
        ("most words", "1", "White.", "It is white."),
        ("sentences", "2", "It is wide. It is salt!", "It is wide."),
        ("list", "2", "1. Pears\n2. Plums", "Pears and plums."),
        ("begins", "yes, no", "Yes, it is.", "Nothing is colder, no."),
        ("avoids", "star", "We start at dusk.", "A star shone."),
    ],
)
def test_constraints(rule, wanted, keeps, breaks):
    probe = Probe("", "constraint", ["?"], rule, wanted)
    assert [judge_reply(probe, Written(each, True, 0))["right"] for each in (keeps, breaks)] == [True, False]
