import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.inference import decoder
from erstwhile.inference.conversation import fitting
from erstwhile.inference.engine import Engine
from erstwhile.inference.job import Stopper
from erstwhile.inference.local import LocalModel
from erstwhile.inference.sampling import Sampler, choose
from erstwhile.inference.settings import Sampling

PROMPT = "The Government of the"


def write(model, prompt=PROMPT, **settings):
    return "".join(model.generate(prompt, Sampling(**settings)))


@pytest.mark.parametrize("way", ["default", "graphs"])
def test_texts_that_join_and_leave_get_the_logits_of_a_plain_pass(
    transformer, letters, plainly, way, monkeypatch
):
    model = LocalModel(transformer, letters)
    if way == "graphs":
        monkeypatch.setattr(decoder.GraphDecoder, "_record", lambda _, work: work)
        model.engine = Engine(decoder.GraphDecoder(model.network), letters.size)
    model.engine.batch = 7
    prompts = ["a", "Once upon", "Once upon", "Once more", "xy" * 70, "", "Once upon a time", "z" * 250, "q"]
    jobs = [
        model.job(prompt or "b", Sampling(max_tokens=3 + 5 * (number % 4), seed=number), alternatives=0)
        for number, prompt in enumerate(prompts)
    ]
    for arriving in (jobs[:3], jobs[3:4], jobs[4:]):
        model.engine.waiting.extend(arriving)
        model.engine.step()
    model.engine.run_until(lambda: all(job.is_done() for job in jobs))
    for job in jobs:
        expected = plainly(transformer, job.prompt + job.reply().ids)[-job.sampling.max_tokens :]
        assert [step.logprob for step in job.steps] == pytest.approx(expected, abs=2e-3)


def test_a_model_in_training_writes_the_same_text_and_trains_on(model, trained):
    learner = LocalModel.open(trained, "cpu").transformer.requires_grad_(True)
    with torch.autocast("cpu"):
        text = write(LocalModel(learner, model.tokenizer), seed=0, max_tokens=12)
    assert text == write(model, seed=0, max_tokens=12)
    learner(torch.tensor([[1, 2, 3]])).sum().backward()


def test_a_seed_fixes_the_text_whatever_shares_its_batch(model):
    samplings = [Sampling(seed=seed, max_tokens=30, top_k=40 * (seed % 2)) for seed in range(6)]
    alone = ["".join(model.generate(PROMPT, sampling)) for sampling in samplings]
    assert len(set(alone)) == 6
    assert [reply.text for reply in model.complete([PROMPT] * 6, samplings)] == alone
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda sampling: "".join(model.generate(PROMPT, sampling)), samplings)) == alone


def test_writing_keeps_to_the_threads_that_it_was_given(model):
    write(model, max_tokens=3)
    assert torch.get_num_threads() == min(int(os.environ["OMP_NUM_THREADS"]), os.cpu_count())


def test_prompt_and_text_may_be_longer_than_the_context(model):
    replies = model.complete([PROMPT * 100, PROMPT], Sampling(max_tokens=150, temperature=0))
    assert [(reply.tokens, reply.finish) for reply in replies] == [(150, "length")] * 2


def test_texts_wait_when_memory_is_short(transformer, letters):
    model, sampling = LocalModel(transformer, letters), Sampling(max_tokens=4, seed=0)
    model.engine.decoder.cache.most_tokens = 256
    assert len(model.complete(["a", "b", "c", "d" * 280, "e"], sampling)) == 5
    assert model.engine.decoder.cache.slots * model.engine.decoder.cache.length <= 512


def test_an_abandoned_stream_leaves_the_batch(model):
    stream = model.generate(PROMPT, Sampling(max_tokens=50, temperature=0))
    next(stream)
    stream.close()
    model.engine.step()
    assert not model.engine.running


def test_a_reply_says_why_it_ended(model):
    greedy = Sampling(temperature=0, max_tokens=9)
    [whole] = model.complete([PROMPT], greedy)
    [stopped] = model.complete([PROMPT], greedy.model_copy(update={"stop": (whole.text[4:8],)}))
    [ended] = LocalModel(model.transformer, model.tokenizer, ends=whole.ids[1:2]).complete([PROMPT], greedy)
    assert (stopped.text, stopped.finish) == (whole.text.partition(whole.text[4:8])[0], "stop")
    assert (ended.ids, ended.finish) == (whole.ids[:1], "end")


def test_a_space_after_the_prompt_changes_nothing(model):
    settings = {"temperature": 0, "max_tokens": 9}
    assert write(model, PROMPT + " ", **settings) == write(model, **settings)[1:]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"top_p": 1}, [0.5, 0.3, 0.15, 0.05]),
        ({"top_p": 1, "temperature": 0.5}, [0.685, 0.247, 0.062, 0.007]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.7}, [0.625, 0.375, 0, 0]),
        ({"top_p": 1, "min_p": 0.2}, [0.526, 0.316, 0.158, 0]),
        ({"temperature": 0, "repetition_penalty": 2}, [0, 1, 0, 0]),
        ({"temperature": 0, "presence_penalty": 0.3, "frequency_penalty": 0.3}, [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_as_the_settings_say(settings, expected):
    ids, logits = [200, 3, 201, 299], torch.full((3000, 300), -torch.inf)
    logits[:, ids] = torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    samplers = [Sampler(Sampling(**{"temperature": 1, "seed": seed} | settings)) for seed in range(3000)]
    for sampler in samplers:
        sampler.note(200)
    shares = torch.tensor(choose(logits, samplers)).bincount(minlength=300)[ids] / 3000
    assert shares.tolist() == pytest.approx(expected, abs=0.025)
    assert [share == 0 for share in shares] == [share == 0 for share in expected]


def test_a_diverged_model_still_gets_a_token():
    assert choose(torch.full((1, 10), torch.nan), [Sampler(Sampling())])[0] in range(10)


@given(st.lists(st.text("abc", max_size=3)), st.text("abc", min_size=1, max_size=4))
def test_a_stop_string_is_found_across_pieces(pieces, stop):
    stopper = Stopper([stop])
    shown = "".join(stopper.feed(piece) for piece in pieces if not stopper.found)
    assert shown + stopper.held == "".join(pieces).partition(stop)[0]


@pytest.mark.parametrize(
    ("limit", "kept"), [(None, "Sa1b2ccc"), (7, "Sb2ccc"), (5, "Sccc"), (3, "ccc"), (2, "cc")]
)
def test_a_long_history_loses_its_oldest_turns(limit, kept):
    chat = fitting(lambda messages: list("".join(message["content"] for message in messages)), ())
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    messages = [{"role": r, "content": c} for r, c in zip(roles, [*"Sa1b2", "ccc"], strict=True)]
    assert "".join(chat.encode(messages, limit)) == kept
