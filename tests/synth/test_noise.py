import re
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from erstwhile.synth.noise import add_noise, noisy
from erstwhile.synth.rows import GIBBERISH, Row, conversation

QUESTION = "What is the weight of 1,250.5 bushels, less 7 - 3?"
ROW = Row(conversation(QUESTION, "A great deal.", "Why do you say so?", "Wheat is heavy."))


def test_noise_is_seeded_and_spares_replies():
    versions = [noisy(ROW, seed, 0.5) for seed in range(400)]
    assert versions == [noisy(ROW, seed, 0.5) for seed in range(400)]
    assert all(row.replies == ROW.replies for row in versions)
    assert 160 < sum(row.prompts[0] != QUESTION for row in versions) < 240


def test_gibberish_is_left_alone():
    row = Row(ROW.messages, GIBBERISH)
    assert noisy(row, 0, 1.0) == row


def test_every_style_appears_and_numbers_survive():
    versions = [add_noise(QUESTION, Random(seed)) for seed in range(300)]
    assert all("1,250.5" in text and "7 - 3" in text for text in versions)
    assert sum(text.islower() and "?" not in text for text in versions) > 60
    assert sum("bushels" not in text.lower() for text in versions) > 20
    assert any(re.match("whats|wat", text) for text in versions)


@given(st.text(min_size=1), st.integers())
def test_no_prompt_is_emptied(text, seed):
    assert add_noise(text, Random(seed)).strip() or not text.strip()
