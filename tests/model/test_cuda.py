import pytest
import torch

from erstwhile.model.attention import turns, within_rows
from erstwhile.model.config import configure
from erstwhile.model.loss import IGNORED, summed_loss
from erstwhile.model.transformer import Block, Inputs

pytestmark = pytest.mark.cuda


def assert_near(found, exact, tolerance=0.02):
    for ours, theirs in zip(found, exact, strict=True):
        assert (ours.float() - theirs).norm() / theirs.norm() < tolerance


@pytest.mark.parametrize(("window", "masked"), [(None, False), (100, False), (None, True), (100, True)])
def test_fast_attention_and_its_gradients_follow_the_plain_ones(window, masked):
    torch.manual_seed(0)
    config = configure("qwen3", 2, 100, 400, window=window, window_pattern="S")
    ids = torch.zeros(3, 400, dtype=torch.long, device="cuda")
    documents = (torch.rand(3, 400, device="cuda") < 0.005).cumsum(1) if masked else None
    given, results = [torch.randn(1200, heads, 64, device="cuda") for heads in (4, 2, 2, 4)], []
    for dtype, fast in ((torch.bfloat16, True), (torch.float32, False)):
        *parts, upstream = (each.to(dtype).requires_grad_() for each in given)
        attended = within_rows(config, ids, documents, fast, fast)(0, *parts)
        results.append([attended, *torch.autograd.grad(attended, parts, upstream)])
    assert_near(*results)


@pytest.mark.parametrize("cap", [None, 2.0])
def test_the_fused_loss_and_its_gradients_follow_the_plain_ones(cap):
    torch.manual_seed(0)
    with torch.device("cuda"):
        states, table = torch.randn(512, 64), (0.2 * torch.randn(3000, 64)).requires_grad_()
        targets, offsets, results = torch.randint(IGNORED, 20, (512,)), torch.randn(3000), []
    for dtype, fused in ((torch.bfloat16, True), (torch.float32, False)):
        typed = states.to(dtype).requires_grad_()
        loss = summed_loss(typed, table, targets, offsets, cap, fused)
        results.append([loss, *torch.autograd.grad(loss, (typed, table))])
    assert_near(*results)


@pytest.mark.parametrize("architecture", ["qwen3", "llama", "nanochat"])
def test_the_fused_rotation_and_its_gradients_follow_the_plain_ones(architecture):
    torch.manual_seed(0)
    config, results = configure(architecture, 2, 100, 400, width=288, heads=3), []
    with torch.device("cuda"):
        block, x = Block(config, 0, 0.0), torch.randn(101, 288, requires_grad=True)
        inputs = Inputs(torch.zeros(101), x, *turns(config, torch.arange(101)))
        upstream = [torch.randn(101, heads, 96) for heads in config.qkv_heads[:2]]
    gains = [*block.query_norm.parameters(), *block.key_norm.parameters()]
    for gain in gains:
        gain.data.uniform_(0.5, 2)
    for block.fused in (True, False):
        turned = block.before_attention(x, inputs)[1:3]
        results.append([*turned, *torch.autograd.grad(turned, [x, *gains], upstream)])
    assert_near(*results, tolerance=1e-4)


def test_the_transposing_kernel_transposes():
    from erstwhile.model.kernels import transposed

    x = torch.randn(272, 48, device="cuda").to(torch.float8_e5m2)
    assert transposed(x).is_contiguous()
    assert torch.equal(transposed(x).float(), x.float().T)
