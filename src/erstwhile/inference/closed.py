"""A transformers model whose attention cannot be replaced. It reads one sequence at a time."""

from typing import Any

import torch
from torch import Tensor

from erstwhile.errors import UserError
from erstwhile.inference.decoder import Decoder, Texts
from erstwhile.inference.network import Attend, Network

UNSTATED_CONTEXT = 2048
MOST_TEXTS = 4
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


def describe(network: Network, model: Any) -> None:
    config = model.config.get_text_config()
    network.device, network.dtype, network.vocab = model.device, model.dtype, config.vocab_size
    stated = getattr(config, "max_position_embeddings", None)
    network.context = stated or UNSTATED_CONTEXT
    network.limit = None if getattr(config, "rope_parameters", None) else stated


class ClosedNetwork(Network):
    takes_attention = False

    def __init__(self, model: Any) -> None:
        describe(self, model)
        self.model, self.windows = model, []

    def states(self, recent: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """The logits themselves, since what lies between them and the last layer is not known."""
        logits: Tensor = self.model(recent.T, use_cache=False).logits[0]
        return logits

    def logits(self, states: Tensor) -> Tensor:
        return states.float()

    def require_causal(self, ids: list[int]) -> None:
        """transformers also opens encoders such as BERT, whose scores would mean nothing."""
        rows = (torch.tensor([row], device=self.device) for row in (ids, [*ids[:2], *ids[:1:-1]]))
        one, other = (self.model(row, use_cache=False).logits[0, 0].float() for row in rows)
        if (one - other).norm() > (1e-4 if self.dtype == torch.float32 else 0.02) * one.norm():
            raise UserError("This model sees the tokens that it is to predict. Give a causal language model.")


class ClosedDecoder(Decoder):
    network: ClosedNetwork

    def __init__(self, network: ClosedNetwork) -> None:
        self.network = network
        self._kept: dict[int, dict[str, Any]] = {}

    def has_room(self, slots: int, length: int) -> bool:
        return slots <= MOST_TEXTS

    def reserve(self, slots: int, length: int) -> None:
        self._kept[slots - 1] = {}

    def move(self, source: int, target: int, length: int) -> None:
        self._kept[target] = self._kept.pop(source)

    def begin(self, slot: int, texts: Texts) -> Tensor:
        return torch.stack([self._next(number, ids) for number, ids in enumerate(texts, slot)])

    def advance(self, texts: Texts) -> Tensor:
        return self.begin(0, texts)

    def _next(self, slot: int, ids: list[int]) -> Tensor:
        fed = torch.tensor([ids[-1:] if self._kept[slot] else ids], device=self.network.device)
        outcome = self.network.model(fed, use_cache=True, **self._kept[slot])
        self._kept[slot] = {name: outcome[name] for name in outcome if name in _CACHE_NAMES}
        logits: Tensor = outcome.logits[0, -1]
        return logits.float()
