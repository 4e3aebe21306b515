"""What training minimises."""

import torch
from torch import Tensor, nn

from erstwhile.model.loss import summed_loss
from erstwhile.model.transformer import Transformer
from erstwhile.train.passes import Pass


class Objective(nn.Module):
    """The model and its loss as one module, which is what DDP and FSDP need to see."""

    fused = False

    def __init__(self, model: Transformer, compute_type: torch.dtype) -> None:
        super().__init__()
        self.model, self.compute_type = model, compute_type

    def autocast(self, device: torch.device) -> torch.autocast:
        mixed = self.compute_type != self.model.output_table.dtype
        # A CUDA graph must not keep autocast's copies of the weights.
        return torch.autocast(device.type, self.compute_type if mixed else None, mixed, cache_enabled=False)

    def forward(self, part: Pass) -> Tensor:
        """This pass's share of the step's mean loss."""
        with self.autocast(part.inputs.device):
            states = self.model(part.inputs, part.documents).flatten(0, 1).to(self.compute_type)
        table, cap = self.model.output_table, self.model.config.logit_cap
        if part.candidates is not None:
            table = table.index_select(0, part.candidates)
        return (
            summed_loss(states, table, part.targets.flatten(), part.offsets, cap, self.fused) / part.counted
        )
