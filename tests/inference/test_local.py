import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.inference.local import LocalModel
from erstwhile.inference.sampling import choose, until_stop
from erstwhile.inference.settings import Sampling

PROMPT = "The Government of the"


@pytest.fixture(scope="module")
def model(trained):
    return LocalModel.open(trained, "cpu")


def write(model, prompt=PROMPT, **settings):
    return "".join(model.generate(prompt, Sampling(**settings)))


def test_greedy_text_is_what_the_model_gives_without_a_cache(model):
    ids = [model.tokenizer.start, *model.tokenizer.encode([PROMPT])[0]]
    for _ in range(20):
        ids.append(int(model.transformer.logits(model.transformer(torch.tensor([ids])))[0, -1].argmax()))
    assert PROMPT + write(model, temperature=0, max_tokens=20) == model.tokenizer.decode(ids)


def test_a_seed_fixes_the_text(model):
    assert (
        write(model, seed=1, max_tokens=30)
        == write(model, seed=1, max_tokens=30)
        != write(model, seed=2, max_tokens=30)
    )


def test_prompt_and_text_may_be_longer_than_the_context(model):
    prompt = model.tokenizer.encode([PROMPT * 100])[0]
    assert len(list(model.continue_ids(prompt, Sampling(max_tokens=200, temperature=0)))) == 200


def test_a_space_after_the_prompt_changes_nothing(model):
    assert (
        write(model, PROMPT + " ", temperature=0, max_tokens=9)
        == write(model, temperature=0, max_tokens=9)[1:]
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"top_p": 1}, [0.5, 0.3, 0.15, 0.05]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.7}, [0.625, 0.375, 0, 0]),
        ({"top_p": 1, "min_p": 0.2}, [0.526, 0.316, 0.158, 0]),
        ({"temperature": 0, "repetition_penalty": 2}, [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_as_the_settings_say(settings, expected):
    logits, generator = torch.tensor([0.5, 0.3, 0.15, 0.05]).log(), torch.Generator().manual_seed(0)
    sampling = Sampling(**{"temperature": 1} | settings)
    drawn = torch.tensor([choose(logits, [0], sampling, generator) for _ in range(2000)])
    assert (drawn.bincount(minlength=4) / 2000).tolist() == pytest.approx(expected, abs=0.03)


@given(st.lists(st.text("abc", max_size=3)), st.text("abc", min_size=1, max_size=4))
def test_a_stop_string_is_found_across_pieces(pieces, stop):
    assert "".join(until_stop(pieces, [stop])) == "".join(pieces).partition(stop)[0]


def test_a_score_does_not_depend_on_its_neighbours(model):
    texts = [PROMPT, "", PROMPT * 40, "A"]
    assert model.score(texts) == pytest.approx([model.score([text])[0] for text in texts], rel=1e-5)


def test_each_token_of_a_long_text_is_scored_once(trained):
    blank = LocalModel.open(trained, "cpu")
    blank.transformer.head.weight.zero_()
    tokens = len(blank.tokenizer.encode([PROMPT * 77])[0])
    assert blank.score([PROMPT * 77]) == pytest.approx([tokens * math.log(2048)], rel=1e-5)
