from types import SimpleNamespace

import pytest
import torch

from erstwhile.inference.local import LocalModel
from erstwhile.model.config import configure
from erstwhile.model.transformer import Transformer

VOCAB = 131
SHAPES = {
    "qwen3": {},
    "llama": {"architecture": "llama", "tied": True, "kv_heads": 1},
    "nanochat": {"architecture": "nanochat", "window": 7},
    "ngrams": {"ngram_rows": 101, "smear_gate": 8},
}


@pytest.fixture(scope="session")
def letters():
    """A tokenizer for models with random weights. Nothing ends their texts."""
    pieces = [bytes([byte]) for byte in range(VOCAB)]
    return SimpleNamespace(
        size=VOCAB, start=0, end=-1, pieces=pieces, encode=lambda texts: [list(t.encode()) for t in texts]
    )


@pytest.fixture(params=SHAPES)
def transformer(request):
    """Of each layout. No weight is zero or one, so that a part which is left out or misplaced shows."""
    torch.manual_seed(0)
    shape = {"architecture": "qwen3", "width": 64, "heads": 4, "kv_heads": 2} | SHAPES[request.param]
    model = Transformer(configure(depth=3, vocab=VOCAB, context=300, **shape)).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    return model


@pytest.fixture(scope="session")
def model(trained):
    return LocalModel.open(trained, "cpu")


@pytest.fixture(scope="session")
def plainly():
    """The log-probabilities of ids[1:], from one pass over one row."""

    def score(transformer, ids):
        table = transformer.logits(transformer(torch.tensor([ids[:-1]]))[0]).log_softmax(1)
        return table[range(len(ids) - 1), ids[1:]].tolist()

    return score
