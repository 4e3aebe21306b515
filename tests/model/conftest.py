import pytest
import torch

from erstwhile.model.config import configure
from erstwhile.model.transformer import Transformer


@pytest.fixture
def random_model():
    """No weight is zero or one, so that a part which is left out or misplaced shows."""

    def make(architecture="qwen3", depth=3, vocab=128, context=64, **chosen):
        torch.manual_seed(0)
        shape = {"width": 64, "heads": 4, "kv_heads": 2} | chosen
        model = (
            Transformer(configure(architecture, depth, vocab, context, **shape)).eval().requires_grad_(False)
        )
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
        return model

    return make


@pytest.fixture
def ids():
    return torch.randint(128, (2, 40), generator=torch.Generator().manual_seed(1))
