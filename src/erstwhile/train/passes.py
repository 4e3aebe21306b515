"""A step's batch, cut into the passes that one process makes, each with its sample of the vocabulary."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from erstwhile.model.config import next_multiple
from erstwhile.model.loss import IGNORED
from erstwhile.tokenizer.shards import Ids
from erstwhile.train.plan import SHARED_SAMPLE_TOKENS, Plan
from erstwhile.train.processes import Processes
from erstwhile.train.stream import Batch

TILE, GPU_TILE = 64, 512
"""Matrix products are fastest in whole tiles."""
SPARE_PLACES = 1.05

Sample = tuple[Ids, NDArray[np.float32]]


class Pass(NamedTuple):
    inputs: Tensor
    targets: Tensor
    documents: Tensor | None
    candidates: Tensor | None
    """The tokens that the softmax is taken over, by which the targets are numbered. None for all."""
    offsets: Tensor | None
    """Added to the logits, so that each sampled token stands for those that were left out."""
    counted: Tensor
    """The targets in the whole step."""

    def to(self, device: torch.device) -> "Pass":
        # From pinned memory the copy waits in the GPU's queue, and the host goes on.
        parts = (part if part is None else part.to(device, non_blocking=part.is_pinned()) for part in self)
        return Pass._make(parts)


def draw_candidates(
    targets: Ids, vocab: int, negatives: int, rng: np.random.Generator, places: int | None = None
) -> Sample | None:
    """The targets and a uniform sample of the other tokens, with offsets. None if `places` are too few."""
    present = np.zeros(vocab, bool)
    present[targets[targets != IGNORED]] = True
    own, others = np.flatnonzero(present), np.flatnonzero(~present)
    count = (places or next_multiple(len(own) + negatives, TILE)) - len(own)
    if not negatives / 4 <= count < len(others):
        return None
    offsets = np.zeros(len(own) + count, np.float32)
    offsets[len(own) :] = np.log(len(others) / count)
    return np.concatenate((own, rng.choice(others, count, replace=False))), offsets


@dataclass
class Cutter:
    plan: Plan
    seed: int
    processes: Processes
    micro_batch: int
    places: int | None = None
    """The size of every sample, where compiled kernels and CUDA graphs need one shape."""

    def count(self, batch: Batch) -> int:
        return -(-batch.targets.size // (self.micro_batch * self.processes.count))

    def fix_places(self, typical: Batch) -> None:
        most = max(len(np.unique(self._pool(typical, rows))) for rows in self._shares(typical))
        wanted = int(SPARE_PLACES * most) + (self.plan.negatives or 0)
        self.places = next_multiple(wanted, GPU_TILE)

    def passes(self, batch: Batch, step: int, sampled: bool) -> Iterator[Pass]:
        """On the host. All are filled up to one shape, and every process makes as many."""
        counted = np.array(max(1, (batch.targets != IGNORED).sum()), np.float32)
        shares = self._shares(batch)
        samples = [self._sample(batch, rows, step) if sampled else None for rows in shares]
        for rows, sample in zip(shares, samples if all(samples) else repeat(None), strict=False):
            inputs, targets, documents = (
                None if part is None else _filled(part, rows, filler)
                for part, filler in zip(batch, (0, IGNORED, 0), strict=True)
            )
            if sample:
                # The last entry is the one that IGNORED picks.
                numbers = np.full(self.plan.model.vocab + 1, IGNORED)
                numbers[sample[0]] = np.arange(len(sample[0]))
                targets = numbers[targets]
            parts = inputs, targets, documents, *(sample or (None, None)), counted
            yield Pass._make(None if part is None else self._staged(part) for part in parts)

    def _shares(self, batch: Batch) -> list[slice]:
        rows, processes = self.micro_batch // batch.inputs.shape[1], self.processes
        firsts = ((index * processes.count + processes.rank) * rows for index in range(self.count(batch)))
        return [slice(first, first + rows) for first in firsts]

    def _pool(self, batch: Batch, rows: slice) -> Ids:
        """A small batch has one sample however it is cut. A large one holds nearly every token."""
        return batch.targets if batch.targets.size <= SHARED_SAMPLE_TOKENS else batch.targets[rows]

    def _sample(self, batch: Batch, rows: slice, step: int) -> Sample | None:
        if not self.plan.negatives:
            return None
        pool = self._pool(batch, rows)
        rng = np.random.default_rng([self.seed, step, 0 if pool is batch.targets else rows.start])
        return draw_candidates(pool, self.plan.model.vocab, self.plan.negatives, rng, self.places)

    def _staged(self, array: NDArray[np.generic]) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor.pin_memory() if self.processes.device.type == "cuda" else tensor


def _filled(whole: Ids, rows: slice, filler: int) -> Ids:
    part = whole[rows]
    return np.pad(part, ((0, rows.stop - rows.start - len(part)), (0, 0)), constant_values=filler)
