import math
import random

import pytest

from erstwhile.errors import UserError
from erstwhile.inference import scoring
from erstwhile.inference.interface import Span
from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling

PROMPT = "The Government of the"


def test_spans_that_share_beginnings_score_as_they_do_alone(transformer, letters, plainly, monkeypatch):
    monkeypatch.setattr(scoring, "CPU_LOGITS", 1)
    rng, spans = random.Random(0), []
    for length in (1, 2, 12, 13, 40, 320):
        stem = rng.choices(range(100), k=length)
        for _ in range(6):
            ids = stem + rng.choices(range(3), k=rng.randrange(5))
            spans.append(Span(ids, rng.randint(1, len(ids))))
    spans += spans[::5]
    scores = LocalModel(transformer, letters).score_ids(spans)
    for (ids, first), scored in zip(spans, scores, strict=True):
        expected = plainly(transformer, ids)[first - 1 :] if first < len(ids) else []
        assert scored.logprobs == pytest.approx(expected, abs=2e-3)
    assert scores[36:] == scores[:36:5]


def test_choices_cost_one_reading_of_their_question(model, monkeypatch):
    read, logits, network = [], [], model.network
    states, output = network.states, network.logits
    monkeypatch.setattr(network, "states", lambda *given: read.append(len(given[0])) or states(*given))
    monkeypatch.setattr(network, "logits", lambda rows: logits.append(len(rows)) or output(rows))
    model.score_ids([Span([*range(50), choice], 50) for choice in range(4)])
    assert (read, logits) == ([50], [1])


def test_greedy_flags_mark_what_greedy_writing_gives(model):
    [reply] = model.complete([PROMPT], Sampling(temperature=0, max_tokens=5))
    ids = [model.start, *model.encode([PROMPT])[0]]
    [scored] = model.score_ids([Span([*ids, *reply.ids[:4], reply.ids[4] + 1], len(ids))])
    assert scored.greedy == [True] * 4 + [False]


def test_each_token_of_a_long_text_is_scored_once(trained):
    blank, text = LocalModel.open(trained, "cpu"), "Zoöl. " + PROMPT * 77
    blank.transformer.head.weight.zero_()
    tokens, nothing = blank.score_tokens([text, ""])
    assert tokens.logprobs == pytest.approx([-math.log(2048)] * len(blank.encode([text])[0]))
    assert (sum(tokens.sizes), nothing.nats) == (len(text.encode()), 0)


def test_a_continuation_costs_the_whole_less_its_context(model):
    whole, context = model.score([PROMPT + " United States", PROMPT])
    pairs = [(PROMPT, " United States"), (PROMPT + " ", "United States"), ("", PROMPT), (PROMPT * 50, " of")]
    first, second, bare, cut = model.score_continuations(pairs)
    assert [first.nats, second.nats, bare.nats] == pytest.approx([whole - context] * 2 + [context], abs=1e-3)
    assert len(cut.logprobs) == 1


@pytest.mark.parametrize("span", [Span([1, 2], 0), Span([1, 2], 3), Span([1, 2048], 1), Span([-1, 2], 1)])
def test_an_impossible_span_is_refused(model, span):
    with pytest.raises(UserError):
        model.score_ids([span])
