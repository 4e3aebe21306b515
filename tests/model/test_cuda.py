import pytest
import torch

from erstwhile.model.attention import within_rows
from erstwhile.model.config import configure
from erstwhile.model.loss import IGNORED, summed_loss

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
