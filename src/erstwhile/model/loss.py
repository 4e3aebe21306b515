"""Cross-entropy for training, which never holds more than a slice of the logits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

IGNORED = -1
CPU_LOGITS, GPU_LOGITS, FUSED_LOGITS = 1 << 20, 1 << 26, 1 << 28
"""Logits held at once. On a CPU they should stay in its cache. Fused, they are never held in fp32."""

Errors = Callable[[Tensor, Tensor, Tensor | None, float | None], tuple[Tensor, Tensor]]
"""From logits, targets, offsets and a cap, to each target's log chance and the gradient of the logits."""


def _errors_in_place(
    logits: Tensor, targets: Tensor, offsets: Tensor | None, cap: float | None
) -> tuple[Tensor, Tensor]:
    """In the fewest passes that PyTorch's own operations allow."""
    wide = logits.float()
    if cap:
        squashed = wide.div_(cap).tanh_()
        wide = cap * squashed
    errors = (wide if offsets is None else wide.add_(offsets)).softmax(1)
    chances = errors.gather(1, targets)
    errors.scatter_(1, targets, chances - 1)
    return chances.clamp_min(1e-30).log(), (errors.mul_(1 - squashed.square()) if cap else errors).type_as(
        logits
    )


def _way(states: Tensor, outputs: int, fused: bool) -> tuple[Errors, int]:
    """What works on a slice, and how many rows a slice has."""
    if fused:
        from erstwhile.model.kernels import softmax_errors

        return softmax_errors, FUSED_LOGITS // outputs // 128 * 128
    return _errors_in_place, max(128, (CPU_LOGITS if states.is_cpu else GPU_LOGITS) // outputs)


class _SlicedCrossEntropy(torch.autograd.Function):
    """Finds the gradients while each slice is at hand, so the backward pass repeats nothing."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        table: Tensor,
        targets: Tensor,
        offsets: Tensor | None,
        cap: float | None,
        fused: bool,
    ) -> Tensor:
        counted, targets = (targets != IGNORED)[:, None], targets.clamp_min(0)[:, None]
        table, states = table.type_as(states), states * counted
        logs = torch.empty_like(targets, dtype=torch.float32)
        state_gradient = torch.empty_like(states)
        table_gradient = torch.zeros_like(table, dtype=torch.float32)
        errors_of, step = _way(states, len(table), fused)
        for start in range(0, len(states), step):
            rows = slice(start, start + step)
            logs[rows], errors = errors_of(states[rows] @ table.T, targets[rows], offsets, cap)
            torch.mm(errors, table, out=state_gradient[rows])
            table_gradient += errors.T @ states[rows]
            del errors
        ctx.save_for_backward(state_gradient.mul_(counted), table_gradient)
        return -(logs * counted).sum()

    @staticmethod
    def backward(ctx: Any, *scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale[0] for gradient in ctx.saved_tensors), None, None, None, None


def summed_loss(
    states: Tensor,
    table: Tensor,
    targets: Tensor,
    offsets: Tensor | None = None,
    cap: float | None = None,
    fused: bool = False,
) -> Tensor:
    """The total cross-entropy of `states @ table.T`, capped and then offset, over targets not IGNORED."""
    loss: Tensor = _SlicedCrossEntropy.apply(states, table, targets, offsets, cap, fused)  # type: ignore[no-untyped-call]
    return loss
