import pytest
import torch
import torch.nn.functional as F

from erstwhile.model import flex, loss
from erstwhile.model.attention import first_visible
from erstwhile.model.linear import Linear

SHAPES = {
    "qwen3": {},
    "llama": {"architecture": "llama", "tied": True, "kv_heads": 1},
    "nanochat": {"architecture": "nanochat", "window": 7},
    "ngrams": {"ngram_rows": 101},
}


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


@pytest.mark.parametrize(("rows", "length", "window"), [(2, 512, 200), (3, 100, None), (1, 1024, 300)])
def test_the_block_mask_shows_what_the_dense_one_does(rows, length, window):
    generator = torch.Generator().manual_seed(0)
    documents = (torch.rand(rows, length, generator=generator) < 0.002).cumsum(1)
    mask = flex.block_mask(first_visible(documents, window, documents))
    places, groups = torch.arange(rows * length), (documents + 100 * torch.arange(rows)[:, None]).flatten()
    behind = places[:, None] - places
    expected = (behind >= 0) & (behind <= (window or length)) & (groups[:, None] == groups)

    def spread(counts, indices):
        chosen = torch.zeros_like(indices[0, 0], dtype=torch.bool)
        chosen.scatter_(1, indices[0, 0].long(), torch.arange(len(chosen)) < counts[0, 0, :, None])
        return chosen[places // flex.BLOCK][:, places // flex.BLOCK]

    partly = spread(mask.kv_num_blocks, mask.kv_indices) & mask.mask_mod(0, 0, places[:, None], places)
    assert torch.equal(partly | spread(mask.full_kv_num_blocks, mask.full_kv_indices), expected)


@pytest.mark.parametrize("size", [1e-4, 1.0, 300.0])
def test_products_in_8_bits_follow_the_plain_ones_at_any_scale(size):
    torch.manual_seed(0)
    layer, x, results = Linear(32, 48), (size * torch.randn(64, 32)).requires_grad_(), []
    upstream = torch.randn(64, 48) * 1e-6
    for layer.fp8 in (False, True):
        product = layer(x).float()
        results.append([product, *torch.autograd.grad(product, (x, layer.weight), upstream)])
    for plain, narrow in zip(*results, strict=True):
        assert 0 < (narrow - plain).norm() / plain.norm() < 0.08
