"""Cross-entropy for training, which never holds more than a slice of the logits."""

from typing import Any

import torch
from torch import Tensor

IGNORED = -1
CPU_LOGITS, GPU_LOGITS = 1 << 20, 1 << 26
"""Logits held at once. On a CPU they should stay in its cache."""


class _SlicedCrossEntropy(torch.autograd.Function):
    """Finds the gradients while each slice is at hand, so the backward pass repeats nothing."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, table: Tensor, targets: Tensor, offsets: Tensor | None, cap: float | None
    ) -> Tensor:
        counted, targets = (targets != IGNORED)[:, None], targets.clamp_min(0)[:, None]
        table, states = table.type_as(states), states * counted
        chances = torch.empty_like(targets, dtype=torch.float32)
        state_gradient, table_gradient = (
            torch.empty_like(states),
            torch.zeros_like(table, dtype=torch.float32),
        )
        step = max(128, (CPU_LOGITS if states.is_cpu else GPU_LOGITS) // len(table))
        for start in range(0, len(states), step):
            rows = slice(start, start + step)
            logits = (states[rows] @ table.T).float()
            if cap:
                squashed = logits.div_(cap).tanh_()
                logits = cap * squashed
            errors = (logits if offsets is None else logits.add_(offsets)).softmax(1)
            chances[rows] = errors.gather(1, targets[rows])
            errors.scatter_(1, targets[rows], chances[rows] - 1)
            errors = (errors.mul_(1 - squashed.square()) if cap else errors).type_as(states)
            torch.mm(errors, table, out=state_gradient[rows])
            table_gradient += errors.T @ states[rows]
        ctx.save_for_backward(state_gradient.mul_(counted), table_gradient)
        return -(chances.clamp_min(1e-30).log() * counted).sum()

    @staticmethod
    def backward(ctx: Any, *scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale[0] for gradient in ctx.saved_tensors), None, None, None


def summed_loss(
    states: Tensor, table: Tensor, targets: Tensor, offsets: Tensor | None = None, cap: float | None = None
) -> Tensor:
    """The total cross-entropy of `states @ table.T`, capped and then offset, over targets not IGNORED."""
    loss: Tensor = _SlicedCrossEntropy.apply(states, table, targets, offsets, cap)  # type: ignore[no-untyped-call]
    return loss
