"""Choosing the next token of many texts at once, each by its own settings and its own random numbers.

A draw is a race between exponential clocks, first among blocks of the vocabulary and then within the
winner. That needs few random numbers, and a rounding error in the logits seldom changes the winner.
A token outside top-p, top-k or min-p is drawn again from among the likelier ones, so nothing is sorted.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from erstwhile.inference.settings import Sampling

BLOCK = 128
GREEDY_BELOW = 1e-5


class Sampler:
    """One text's settings, random numbers and memory of its tokens."""

    def __init__(self, sampling: Sampling, prompt: Sequence[int] = ()) -> None:
        self.sampling, self.random = sampling, np.random.default_rng(sampling.seed)
        self.greedy = sampling.temperature < GREEDY_BELOW or sampling.top_k == 1
        self._prompt, self._written = set(prompt), Counter[int]()

    def note(self, token: int) -> None:
        self._written[token] += 1

    def penalise(self, logits: Tensor, row: int) -> None:
        sampling = self.sampling
        if sampling.repetition_penalty != 1 and (met := self._prompt | self._written.keys()):
            ids = _tensor(list(met), np.int64, logits)
            logits[row, ids] *= sampling.repetition_penalty ** -logits[row, ids].sign()
        if (sampling.presence_penalty or sampling.frequency_penalty) and self._written:
            counts = _tensor(list(self._written.values()), np.float32, logits)
            ids = _tensor(list(self._written), np.int64, logits)
            logits[row, ids] -= sampling.presence_penalty + sampling.frequency_penalty * counts

    def allows(self, likelier_mass: float, likelier_count: float, share_of_best: float) -> bool:
        sampling = self.sampling
        # Put so that a diverged model's NaN is allowed, and the draws end.
        return not (
            (sampling.top_p < 1 and likelier_mass >= sampling.top_p)
            or 0 < sampling.top_k <= likelier_count
            or share_of_best < sampling.min_p
        )


def choose(logits: Tensor, samplers: Sequence[Sampler]) -> list[int]:
    """A token for each row. The logits are changed."""
    for row, sampler in enumerate(samplers):
        sampler.penalise(logits, row)
    vocab = logits.shape[1]
    if vocab % BLOCK:
        logits = F.pad(logits, (0, -vocab % BLOCK), value=-torch.inf)
    chosen: dict[int, int] = {}
    for greedy in (True, False):
        if rows := [row for row, sampler in enumerate(samplers) if sampler.greedy == greedy]:
            part = logits if len(rows) == len(samplers) else logits[rows]
            ids = _likeliest(part) if greedy else _drawn(part, [samplers[row] for row in rows])
            chosen.update(zip(rows, ids, strict=True))
    return [min(chosen[row], vocab - 1) for row in range(len(samplers))]


def _likeliest(logits: Tensor) -> list[int]:
    # On a CPU, NumPy's argmax is vectorised and PyTorch's is not.
    ids: list[int] = (logits.numpy() if logits.is_cpu else logits).argmax(1).tolist()
    return ids


def _drawn(logits: Tensor, samplers: Sequence[Sampler]) -> list[int]:
    heat = _tensor([1 / sampler.sampling.temperature for sampler in samplers], np.float32, logits)
    chances = logits.mul_(heat[:, None]).softmax(1)
    ids, pending = [0] * len(samplers), list(range(len(samplers)))
    while True:
        blocks = chances.view(len(pending), -1, BLOCK)
        count = blocks.shape[1]
        times = [samplers[row].random.standard_exponential(count + BLOCK) for row in pending]
        clocks = _tensor(np.array(times) + 1e-20, np.float32, logits)
        block = (blocks.sum(2) / clocks[:, :count]).argmax(1)
        inner = blocks[torch.arange(len(pending), device=logits.device), block]
        drawn = (inner / clocks[:, count:]).argmax(1).add_(block, alpha=BLOCK)
        chance = chances.gather(1, drawn[:, None])
        settings = [samplers[row].sampling for row in pending]
        share = chance[:, 0] / chances.amax(1) if any(each.min_p for each in settings) else chance[:, 0]
        likelier = torch.gt(chances, chance, out=logits[: len(pending)])
        number = likelier.sum(1) if any(each.top_k for each in settings) else share
        verdicts = torch.stack((drawn.float(), chances.mul_(likelier).sum(1), number, share), 1).tolist()
        again = []
        for index, (row, (token, *verdict)) in enumerate(zip(pending, verdicts, strict=True)):
            ids[row] = int(token)
            if not samplers[row].allows(*verdict):
                again.append(index)
        if not again:
            return ids
        pending, chances = [pending[index] for index in again], chances[again]


def _tensor(values: object, dtype: type[np.generic], beside: Tensor) -> Tensor:
    return torch.from_numpy(np.array(values, dtype)).to(beside.device)
