from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.synth.extract.context import is_dependent
from erstwhile.synth.extract.qa import find_qa
from erstwhile.synth.settings import ExtractSettings

PAIRS = [
    ("What is a harbour?", "A harbour is a sheltered water where ships may lie at anchor."),
    ("Why does iron rust?", "Because iron unites with the oxygen of damp air."),
    ("Name the parts of a flower.", "The calyx, corolla, stamens and pistil of the flower."),
    ("Where is Lisbon? For what is it noted?", "Lisbon is on the Tagus. It is noted for its wines."),
    ("How is cheese made?", "Milk is curdled with rennet, and the curd is pressed into cheese."),
    ("Who was Dr. Jenner?", "Jenner was the physician who introduced vaccination."),
]


def found(text, **settings):
    return list(find_qa(text, ExtractSettings(**settings)))


def kept(text, **settings):
    return [tuple(each.turns) for each in found(text, **settings) if not each.rejection]


def book(layout, between="\n\n", pairs=PAIRS):
    return between.join(layout.format(n=n, q=q, a=a) for n, (q, a) in enumerate(pairs, 1)) + "\n"


@pytest.mark.parametrize(
    "layout",
    [
        "Q. {q}\nA. {a}",
        "Q: {q}\n\nA: {a}",
        "Q. {q} A. {a}",
        "*{n} Q. {q}\nA. {a}",
        "Q. {n}. {q}\nA. {n}. {a}",
        "{n}. _Q._--{q}\n\n_A._--{a}",
        "=Ques. {q}=\n\nAns. {a}",
        "**Question:** {q}\n\n**Answer:** {a}",
        "QUESTION {n}. {q}\n\nANSWER. {a}",
        "Question {n}: {q}\nAnswer: {a}",
        "{n}. {q}\nAns.—{a}",
        "{n}. {q}\nA. {a}",
        "{n}. _{q}_\n{a}",
        "{n}. *{q}* {a}",
        "{n}. {q}\n\n{a}",
        "({n}) {q} {a}",
        "{n}.Q.--{q}\nA.--{a}",
        "{n} {q}\n{a}",
        "{n}) {q}\n{a}",
        "{q}\n\n{a}",
        "_{q}_\n\n{a}",
        "{q}\n{a}",
    ],
)
def test_every_layout_gives_the_same_pairs(layout):
    assert kept("THE YOUNG SCHOLAR.\n\n" + book(layout) + "\nTHE END.\n\nPrinted by J. Smith.") == PAIRS


@pytest.mark.parametrize("layout", ["Q. {q} A. {a}", "{n}. {q} {a}", "{n}. {q} Ans. {a}"])
def test_entries_that_reflowing_ran_together(layout):
    assert kept(book(layout, " ")) == PAIRS


@pytest.mark.parametrize("heading", ["ANSWERS.", "Key to the Questions", "Answers to Chapter I.", ""])
@pytest.mark.parametrize("mark", ["{n}.", "({n})", "Ans. {n}."])
def test_answers_listed_apart(heading, mark):
    text = book("{n}. {q}", "\n") + f"\n{heading}\n\n" + book(mark + " {a}", "\n")
    assert kept(text) == PAIRS


def test_each_list_finds_its_own_key_and_a_missing_answer_shifts_nothing():
    first, second = PAIRS[:3], PAIRS[3:]
    questions = (
        f"Science.—\n{book('({n}) {q}', chr(10), first)}\nHistory.—\n{book('({n}) {q}', chr(10), second)}"
    )
    keys = f"History.—\n{book('({n}) {a}', chr(10), second)}\nScience.—(1) {first[0][1]}\n(3) {first[2][1]}\n"
    assert kept(f"{questions}\nANSWERS.\n\n{keys}") == [first[0], first[2], *second]


def test_questions_without_a_key_do_not_take_the_next_list_s():
    unanswered = "".join(f"{n}. What did you see on your walk?\n" for n in range(1, 7))
    answered = book("{n}. {q}", "\n") + "\nANSWERS.\n\n" + book("{n}. {a}", "\n")
    assert kept(f"{unanswered}\n{answered}") == PAIRS


def test_a_list_that_is_no_key_answers_nothing():
    books = "".join(f"{n}. A Treatise on Sermons, volume the last.\n" for n in range(1, 7))
    assert kept(book("{n}. {q}", "\n") + "\nBOOKS FOR SALE.\n\n" + books) == []


def test_a_key_whose_numbers_slip_is_not_followed():
    rng = Random(0)
    names = ["".join(rng.choices("bcdfglmnprst", k=6)) for _ in range(61)]
    questions = "".join(f"{n}. What is {names[n]}?\n" for n in range(1, 61))
    answers = "".join(f"{n}. {names[n - (n > 30)].title()} is a mineral.\n" for n in range(1, 61))
    pairs = kept(f"{questions}\nANSWERS.\n\n{answers}")
    assert len(pairs) >= 25
    assert all(question[8:-1] in answer.lower() for question, answer in pairs)


def test_a_list_inside_an_answer_stays_whole():
    listed = ("Which are the seasons?", "They are four:\n1. Spring.\n2. Summer.\n3. Autumn.\n4. Winter.")
    for place in range(7):
        pairs = [*PAIRS[:place], listed, *PAIRS[place:]]
        assert kept(book("{n}. {q}\n{a}", pairs=pairs)) == pairs
        assert kept(book("{n}. {q}", "\n", pairs) + "\nANSWERS.\n" + book("{n}. {a}", "\n", pairs)) == pairs


@pytest.mark.parametrize(
    "after",
    [
        "Note.—The pupil should see one.",
        "[Illustration: A ship.]",
        "LESSON II.",
        "* So says Pliny.",
        "Of Metals.",
    ],
)
def test_notes_and_headings_are_not_part_of_an_answer(after):
    assert kept(book("{n}. {q}\n\n{a}\n\n" + after)) == PAIRS


def test_comment_is_left_out_but_a_second_paragraph_is_kept():
    more = "This is worth remembering, as we shall find."
    assert kept(book("Q. {q}\nA. {a}\n\n" + more)) == PAIRS
    assert kept(book("Q. {q}\n\nA. {a}\n\n" + more)) == [(q, f"{a}\n\n{more}") for q, a in PAIRS]


def test_a_letter_under_a_title_is_one_question():
    crops = ["Beans", "Oats", "Hops", "Pears", "Plums", "Vines", "Leeks", "Figs", "Melons", "Turnips"]
    pairs = [
        (f"When do I plant {c}? My land is wet.", f"Plant {c} when the ground has dried.") for c in crops
    ]
    assert (
        kept("".join(f"Planting {c}.\n\n{q}\n\n{a}\n\n" for c, (q, a) in zip(crops, pairs, strict=True)))
        == pairs
    )


def test_type_is_cleaned():
    text = (
        "Q. Did the army sur-render to-day ?\nA. The _army_ did not sur- render ; its *well-known* chief[3]"
        " fled. (See p. 4).\n"
    )
    assert kept(text) == [
        ("Did the army surrender to-day?", "The army did not surrender; its well-known chief fled.")
    ]


def test_a_dependent_question_joins_its_predecessor_or_is_dropped():
    leaning = ("What is its use?", "It saves ships from storms.")
    pairs = [PAIRS[0], leaning, PAIRS[1], ("What is shown in fig. 4?", "A pump."), leaning]
    text = book("Q. {q}\nA. {a}", pairs=pairs)
    assert kept(text) == [PAIRS[0] + leaning, PAIRS[1]]
    assert [each.rejection.rule for each in found(text) if each.rejection] == [
        "refers elsewhere",
        "lacks its context",
    ]
    assert kept(text, most_exchanges=1) == PAIRS[:2]


@pytest.mark.parametrize(
    "question",
    [
        "Why?",
        "Give an example.",
        "What are they?",
        "Where did he die?",
        "What was the result?",
        "Name these rivers.",
    ],
)
def test_questions_that_lean(question):
    assert is_dependent(question)


@pytest.mark.parametrize(
    "question",
    [
        "Why does it rain?",
        "Who was Nelson, and where did he die?",
        "Are there fish in the Dead Sea?",
        "Define heat.",
    ],
)
def test_questions_that_stand_alone(question):
    assert not is_dependent(question)


def test_answers_are_dropped_rather_than_cut():
    text = book("Q. {q}\nA. {a}", pairs=[*PAIRS, ("What are the tides?", "They are as follows:")])
    assert kept(text, longest_reply=50) == [pair for pair in PAIRS if len(pair[1]) <= 50]


def test_speeches_and_stories_hold_no_pairs(messages):
    story = '"Where are you going?"\n\n"To the fair."\n\nWhy had she come?\n\nShe could not tell.\n\n' * 4
    assert not kept(story)
    assert not any(kept(row["text"]) for row in messages[::6])


PIECES = [
    "Q. ",
    "A. ",
    "Ans.—",
    "1. ",
    "2. ",
    "3. ",
    "(1) ",
    "What is tin? ",
    "Name it. ",
    "A metal. ",
    "_",
    "*",
]


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n\n", "ANSWERS.\n", ":", "[", "é", " "]), max_size=80))
def test_any_text_gives_whole_conversations_within_it(pieces):
    text = "".join(pieces)
    for each in found(text):
        assert len(each.turns) % 2 == 0
        assert each.rejection or all(each.turns)
        assert all(0 <= start <= end <= len(text) for start, end in each.spans)
