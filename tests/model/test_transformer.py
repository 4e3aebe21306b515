import pytest
import torch
import torch.nn.functional as F

from erstwhile.model import loss
from erstwhile.model.attention import Cache

SHAPES = {
    "qwen3": {},
    "llama": {"architecture": "llama", "tied": True, "kv_heads": 1},
    "nanochat": {"architecture": "nanochat", "window": 7},
    "ngrams": {"ngram_rows": 101},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_cache_gives_the_same_states_as_one_pass(random_model, ids, shape):
    model = random_model(**SHAPES[shape])
    cache = Cache(model.config)
    stepwise = torch.cat(
        [model(part, cache=cache) for part in ids.split([9, 1, 1, 12, *[1] * 17], dim=1)], dim=1
    )
    torch.testing.assert_close(stepwise, model(ids), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_token_sees_a_later_one(random_model, ids, shape):
    model, changed = random_model(**SHAPES[shape]), ids.clone()
    changed[:, 20:] = 5
    torch.testing.assert_close(model(ids)[:, :20], model(changed)[:, :20])


def test_masked_documents_do_not_see_each_other(random_model, ids):
    model, documents = random_model(), (torch.arange(40) >= 15).expand(2, -1)
    torch.testing.assert_close(model(ids, documents)[:, 15:], model(ids[:, 15:]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("cap", [None, 2.0])
def test_the_sliced_loss_and_its_gradients_are_those_of_cross_entropy(cap, monkeypatch):
    monkeypatch.setattr(loss, "CPU_LOGITS", 1)
    torch.manual_seed(0)
    states, table = torch.randn(300, 16, requires_grad=True), torch.randn(50, 16, requires_grad=True)
    targets, offsets = torch.randint(loss.IGNORED, 50, (300,)), torch.randn(50)
    logits = states @ table.T
    logits = cap * torch.tanh(logits / cap) if cap else logits
    plain = F.cross_entropy(logits + offsets, targets, ignore_index=loss.IGNORED, reduction="sum")
    sliced = loss.summed_loss(states, table, targets, offsets, cap)
    torch.testing.assert_close(sliced, plain)
    gradients = [torch.autograd.grad(0.5 * each, (states, table)) for each in (sliced, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_batch_with_every_target_masked_costs_nothing():
    states, table = torch.randn(8, 4, requires_grad=True), torch.randn(5, 4, requires_grad=True)
    total = loss.summed_loss(states, table, torch.full((8,), loss.IGNORED))
    total.backward()
    assert total == 0
    assert not states.grad.any()
    assert not table.grad.any()
