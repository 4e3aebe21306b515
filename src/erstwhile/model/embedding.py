"""From token ids to the first layer's input."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from erstwhile.model.config import ModelConfig

NGRAM_ORDERS = (2, 3)
HASH_MULTIPLIER, HASH_MODULUS = 1_000_003, 2**31 - 1


def _one_later(x: Tensor) -> Tensor:
    return torch.cat((torch.zeros_like(x[:, :1]), x[:, :-1]), dim=1)


class Embedding(nn.Module):
    reach = max(NGRAM_ORDERS)
    """How many earlier tokens can bear on one token's embedding."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = nn.Embedding(config.vocab, config.width)
        if config.ngram_rows:
            self.ngrams = nn.Embedding(len(NGRAM_ORDERS) * config.ngram_rows, config.width)
        if config.smear_gate:
            self.smear_gate = nn.Linear(config.smear_gate, 1, bias=False)
            self.smear = nn.Parameter(torch.zeros(1))

    def forward(self, ids: Tensor) -> Tensor:
        x: Tensor = self.tokens(ids)
        if self.config.ngram_rows:
            x = x + self.ngrams(self._ngram_rows(ids)).sum(0)
        if self.config.embedding_norm:
            x = F.rms_norm(x, x.shape[-1:], eps=self.config.norm_eps)
        if self.config.smear_gate:
            x = x + self.smear * self.smear_gate(x[..., : self.config.smear_gate]).sigmoid() * _one_later(x)
        return x

    def _ngram_rows(self, ids: Tensor) -> Tensor:
        rows, hashes = [], ids
        for table in range(len(NGRAM_ORDERS)):
            hashes = (_one_later(hashes) * HASH_MULTIPLIER + ids) % HASH_MODULUS
            rows.append(hashes % self.config.ngram_rows + table * self.config.ngram_rows)
        return torch.stack(rows)
