import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from erstwhile.inference.decoder import GraphDecoder
from erstwhile.inference.interface import Span
from erstwhile.inference.local import LocalModel
from erstwhile.inference.network import place
from erstwhile.inference.sampling import Sampler, choose
from erstwhile.inference.settings import Sampling

pytestmark = pytest.mark.cuda
CUDA = torch.device("cuda")


def assert_near(found, expected):
    """As near as bf16 comes."""
    found, expected = np.concatenate(found), np.concatenate(expected)
    errors = np.abs(found - expected) / (1 - expected)
    assert errors.mean() < 0.008
    assert errors.max() < 0.2


def test_graphs_give_the_cpus_logits_as_texts_join_and_leave(transformer, letters, plainly):
    model = LocalModel(place(copy.deepcopy(transformer), CUDA), letters)
    assert isinstance(model.engine.decoder, GraphDecoder)
    prompts = ["a", "Once upon", "Once more", "xy" * 61, "z" * 250, *"bcdefg"]
    jobs = [
        model.job(prompt, Sampling(max_tokens=9 + 3 * (number % 3), seed=number), alternatives=2)
        for number, prompt in enumerate(prompts)
    ]
    for arriving in (jobs[:4], [], jobs[4:]):
        model.engine.waiting.extend(arriving)
        model.engine.step()
    # In another thread, as a server runs it.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.engine.run_until, lambda: all(job.is_done() for job in jobs)).result()
    expected = [plainly(transformer, job.prompt + job.reply().ids)[-len(job.steps) :] for job in jobs]
    assert_near([[step.logprob for step in job.steps] for job in jobs], expected)


def test_shared_prefixes_score_as_on_the_cpu(transformer, letters):
    stem = list(b"It was the best of times, it was the worst")
    spans = [Span([*stem, *ending], 30) for ending in (b" of times", b" of all", b"!")] + [Span(stem[5:], 1)]
    expected = LocalModel(transformer, letters).score_ids(spans)
    model = LocalModel(place(transformer, CUDA), letters)
    found = model.score_ids(spans[:3]) + model.score_ids(spans[3:])
    assert_near(*([scored.logprobs for scored in scores] for scores in (found, expected)))


def test_a_model_in_training_writes_under_autocast_and_trains_on(transformer, letters):
    transformer.to(CUDA).requires_grad_(True)
    with torch.autocast("cuda", torch.bfloat16):
        [reply] = LocalModel(transformer, letters).complete(["Once"], Sampling(max_tokens=5))
        transformer(torch.tensor([reply.ids], device=CUDA)).sum().backward()
    assert reply.tokens == 5


def test_a_seed_draws_the_same_tokens_as_on_the_cpu():
    logits = 3 * torch.randn(40, 1000, generator=torch.Generator().manual_seed(0))
    ways = [{"temperature": 0}, {"top_k": 5}, {"top_p": 0.5, "repetition_penalty": 1.5}, {"min_p": 0.1}]

    def drawn(device):
        samplers = [Sampler(Sampling(seed=row, **ways[row % 4]), range(50)) for row in range(40)]
        return choose(logits.to(device, copy=True), samplers)

    assert drawn(CUDA) == drawn("cpu")


def test_a_transformers_model_shares_prefixes_and_batches(letters):
    import transformers

    from erstwhile.inference.foreign import adopt

    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=131, n_embd=64, n_layer=2, n_head=2, initializer_range=0.2)
    theirs = transformers.GPT2LMHeadModel(config)
    here, there = (LocalModel(adopt(copy.deepcopy(theirs).to(device)), letters) for device in ("cpu", CUDA))
    prompts, greedy = ["Once upon a time", "Once upon a hill", "O"], Sampling(temperature=0, max_tokens=6)
    assert there.network.takes_attention
    assert there.score(prompts) == pytest.approx(here.score(prompts), rel=1e-2)
    assert there.complete(prompts, greedy) == here.complete(prompts, greedy)
