"""What training minimises, with the softmax taken over a sample of the vocabulary."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erstwhile.model.loss import IGNORED, summed_loss
from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.shards import Ids


class Candidates(NamedTuple):
    ids: Tensor
    offsets: Tensor
    """Added to the logits, so that each sampled token stands for those that were left out."""


def draw_candidates(
    targets: Ids, vocab: int, negatives: int, rng: np.random.Generator, device: torch.device
) -> tuple[Candidates, Ids]:
    """All of the step's targets, and a uniform sample of the other tokens. Also renumbers the targets."""
    present = np.zeros(vocab, bool)
    present[targets[targets != IGNORED]] = True
    own, others = np.flatnonzero(present), np.flatnonzero(~present)
    # Matrix products are fastest in whole tiles.
    count = min(len(others), negatives + -(len(own) + negatives) % 64)
    offsets = np.zeros(len(own) + count, np.float32)
    offsets[len(own) :] = np.log(max(1, len(others)) / max(1, count))
    ids = np.concatenate((own, rng.choice(others, count, replace=False)))
    renumbered = np.where(targets == IGNORED, IGNORED, own.searchsorted(targets))
    return Candidates(*(torch.from_numpy(part).to(device) for part in (ids, offsets))), renumbered


class Objective(nn.Module):
    """The model and its loss as one module, which is what DDP and FSDP need to see."""

    def __init__(self, model: Transformer, compute_type: torch.dtype) -> None:
        super().__init__()
        self.model, self.compute_type = model, compute_type

    def autocast(self, device: torch.device) -> torch.autocast:
        mixed = self.compute_type != self.model.output_table.dtype
        return torch.autocast(device.type, self.compute_type if mixed else None, enabled=mixed)

    def forward(
        self, inputs: Tensor, targets: Tensor, documents: Tensor | None, sample: Candidates | None
    ) -> Tensor:
        with self.autocast(inputs.device):
            states = self.model(inputs, documents).flatten(0, 1).to(self.compute_type)
        table, offsets = self.model.output_table, None
        if sample:
            table, offsets = table.index_select(0, sample.ids), sample.offsets
        return summed_loss(states, table, targets.flatten(), offsets, self.model.config.logit_cap)
