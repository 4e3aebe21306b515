"""From token ids to the first layer's input."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from erstwhile.model.config import ModelConfig

NGRAM_ORDERS = (2, 3)
HASH_MULTIPLIER, HASH_MODULUS = 1_000_003, 2**31 - 1


def _one_later(x: Tensor) -> Tensor:
    return torch.cat((torch.zeros_like(x[:, :1]), x[:, :-1]), dim=1)


def recent_ids(ids: Sequence[int], position: int, reach: int) -> list[int]:
    """The token at `position`, after the `reach` before it. Where there are fewer, it is repeated."""
    return [*ids[max(0, position - reach) : position + 1], *[ids[position]] * (reach - position)]


class Table(nn.Embedding):
    def reset_parameters(self) -> None:
        # Drawing numbers for a mere shape would import the compiler, which delays loading by a second.
        if not self.weight.is_meta:
            super().reset_parameters()


class Embedding(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.reach = (max(NGRAM_ORDERS) - 1) * bool(config.ngram_rows) + bool(config.smear_gate)
        """How many earlier tokens bear on one token's embedding."""
        self.tokens = Table(config.vocab, config.width)
        if config.ngram_rows:
            self.ngrams = Table(len(NGRAM_ORDERS) * config.ngram_rows, config.width)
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

    def of_each(self, recent: Tensor, positions: Tensor) -> Tensor:
        """For tokens that do not lie in rows. `recent` is as `recent_ids` gives it."""
        x: Tensor = self(recent)
        if not self.reach:
            return x[:, 0]
        return x[torch.arange(len(x), device=x.device), positions.clamp_max(self.reach)]

    def _ngram_rows(self, ids: Tensor) -> Tensor:
        rows, hashes = [], ids
        for table in range(len(NGRAM_ORDERS)):
            hashes = (_one_later(hashes) * HASH_MULTIPLIER + ids) % HASH_MODULUS
            rows.append(hashes % self.config.ngram_rows + table * self.config.ngram_rows)
        return torch.stack(rows)
