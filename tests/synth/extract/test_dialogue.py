import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.synth.extract.dialogue import find_dialogue
from erstwhile.synth.settings import ExtractSettings

NOVEL = """It was a wet evening.

<Where have you been?> asked Mary.

<At the mill,> said Tom, <and I don't mean to go again.>

<Was the miller's dog there?>

<He was,> said Tom. <He bit me.

<But I forgave him.>

They sat a long while in silence.

<It is late,> thought Mary.

<Good night.>
"""


def turns(text):
    return [found.turns for found in find_dialogue(text, ExtractSettings())]


@pytest.mark.parametrize("marks", ['""', "“”", "‘’", "''"])
def test_a_novel_in_any_quotation_marks(marks):
    assert turns(NOVEL.translate(str.maketrans("<>", marks))) == [
        [
            "Where have you been?",
            "At the mill, and I don't mean to go again.",
            "Was the miller's dog there?",
            "He was. He bit me.\nBut I forgave him.",
        ]
    ]


def test_one_speaker_never_answers_herself():
    text = '"Come in," said Mary.\n\n"And shut the door," added Mary.\n\n"I will," said Tom.\n'
    assert turns(text) == [["And shut the door.", "I will."]]


@pytest.mark.parametrize("label", ["**{}.** ", "_{}._ ", "{}. ", "{}.\n\n", "{}: "])
def test_a_play_keeps_to_two_speakers_and_leaves_out_directions(label):
    lines = [
        ("ANN", "Who knocks? [Aside.] I am afraid."),
        ("BEN", "A friend."),
        ("CHORUS", "So night fell."),
        ("ANN", "Who spoke?"),
        ("CHORUS", "Nobody."),
        (None, "[Exeunt.]"),
        ("BEN", "I am alone."),
    ]
    text = "\n\n".join((label.format(name) if name else "") + said for name, said in lines)
    assert turns(text) == [["Who knocks? I am afraid.", "A friend."], ["So night fell.", "Who spoke?"]]


def test_a_dictionary_and_a_list_of_mottoes_are_no_dialogue():
    assert not turns("".join(f"**{word}.** A kind of tree.\n\n" for word in ("Ash", "Elm", "Oak", "Yew")))
    assert not turns('"Waste not."\n\n"Want not."\n\n' * 3)


@given(
    st.lists(
        st.sampled_from(['"', "Yes,", " said Tom. ", "no.", " ", "\n\n", "**Ann.** ", "**Ben.** ", "[", "]"])
    )
)
def test_every_word_of_a_turn_stands_in_its_passage_in_order(pieces):
    text = "".join(pieces)
    for found in find_dialogue(text, ExtractSettings()):
        [(start, end)] = found.spans
        letters = iter(text[start:end])
        assert all(letter in letters for letter in re.sub(r"\W", "", "".join(found.turns)))
