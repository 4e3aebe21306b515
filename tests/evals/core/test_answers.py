import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.evals.core.answers import begins_with, chosen_option, overlap

LABELS, OPTIONS = ["A", "B", "C"], ["present", "inferred present", "present in part"]


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        (" B", 1),
        ("**c**", 2),
        ("(A) present", 0),
        ("B\nQuestion:", 1),
        ("I think the answer is C.", 2),
        ("The answer is A because it fits", 0),
        ("Inferred present, I should say", 1),
        ("Present in part.", 2),
        ("A man came to the door.", None),
        ("The answer is A man", None),
        ("D", None),
        ("", None),
    ],
)
def test_a_choice_is_read_and_prose_is_none(reply, chosen):
    assert chosen_option(reply, LABELS, OPTIONS) == chosen


@pytest.mark.parametrize(
    ("reply", "gold", "right"),
    [
        ("East India company, of course", "the East India Company", True),
        ("1,000.", "1000", True),
        ("12", "1", False),
        ("-3", "3", False),
        ("1.5", "1", False),
        ("} ]\nInput:", "} ]", True),
        ("} ] ]", "} ]", False),
        ("anything", "the", False),
    ],
)
def test_a_written_answer_must_begin_with_the_gold_words(reply, gold, right):
    assert begins_with(reply, gold) == right


def test_overlap_is_rouge_l_on_stems():
    assert overlap("Plants breathing through leaves", "A plant breathes by its leaves.") == pytest.approx(
        2 * 3 / 9
    )


@given(st.text(), st.text(min_size=1).filter(str.strip))
def test_any_reply_can_be_read_and_the_gold_answer_is_right(reply, gold):
    assert chosen_option(reply, LABELS, OPTIONS) in (None, 0, 1, 2)
    assert 0 <= overlap(reply, gold) <= 1
    assert begins_with(gold, gold)
