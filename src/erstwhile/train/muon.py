"""Muon, the optimizer for a transformer's matrices."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from erstwhile.model.device import has_bf16
from erstwhile.train.sharding import laid_out_as, whole

# The Polar Express (Amsel et al., 2025): five odd quintics that together send singular values to one.
POLAR_STEPS = (
    (8.156555, -22.483293, 15.878770),
    (4.042930, -2.808917, 0.500018),
    (3.891668, -2.772484, 0.506065),
    (3.285754, -2.368129, 0.464490),
    (2.346541, -1.709783, 0.423236),
)
STACK_ELEMENTS = 1 << 26
POWER_DECAY = 0.95


def orthogonalize(matrices: Tensor, bf16: bool = False) -> Tensor:
    """Push the singular values of each matrix in a stack toward one."""
    tall = matrices.shape[1] > matrices.shape[2]
    x: Tensor = (matrices.mT if tall else matrices).float()
    x = x / (1.02 * torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    # In fp32 the steps can be chained on the small Gram matrix, which is cheaper. bf16 would not survive it.
    x, links = (x.bfloat16(), 1) if bf16 else (x, len(POLAR_STEPS))
    for step, (a, b, c) in enumerate(POLAR_STEPS):
        if opens := step % links == 0:
            gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product: Tensor = factor if opens else factor @ product  # noqa: F821
        if (step + 1) % links:
            gram = factor @ gram @ factor
        else:
            x = product @ x
    return (x.mT if tall else x).float()


def _updates(directions: Tensor, powers: Tensor | None, lr: Tensor | float, bf16: bool) -> Tensor:
    """What to add to each matrix of a stack. `powers`, each row's running mean square, is moved on."""
    rows, columns = directions.shape[1:]
    updates = orthogonalize(directions, bf16)
    step: Tensor | float = -lr * max(1, rows / columns) ** 0.5
    if powers is not None:
        # A scale for each row, which leaves the size of the whole update as it was.
        fresh = updates.square().mean(2)
        scales = powers.lerp_(fresh, 1 - POWER_DECAY).clamp_min(1e-20).rsqrt()
        scaled = (fresh * scales.square()).sum(1, keepdim=True).clamp_min(1e-20)
        step = step * (scales * (fresh.sum(1, keepdim=True) / scaled).sqrt())[..., None]
    return (updates * step).contiguous()


class Muon(torch.optim.Optimizer):
    """Orthogonalized Nesterov momentum. With `even`, NorMuon: all output neurons move at a like pace."""

    compiled = False

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float, even: bool) -> None:
        stacks: defaultdict[object, list[Tensor]] = defaultdict(list)
        seen: defaultdict[torch.Size, int] = defaultdict(int)
        for matrix in matrices:
            stacks[matrix.shape, seen[matrix.shape] // STACK_ELEMENTS].append(matrix)
            seen[matrix.shape] += matrix.numel()
        defaults = {"lr": lr, "momentum": 0.95, "weight_decay": weight_decay, "even": even}
        super().__init__([{"params": stack} for stack in stacks.values()], defaults)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, lr = group["params"], group["lr"]
            directions = self._directions(matrices, group["momentum"])
            kept = [self.state[matrix]["power"] for matrix in matrices]
            powers = torch.stack(kept) if group["even"] else None
            if self.compiled:
                # As a number, the rate would be compiled in.
                rate = directions.new_ones((), dtype=torch.float32) * lr
                updates = _compiled_updates()(directions, powers, rate, has_bf16(directions.device))
            else:
                updates = _updates(directions, powers, lr, has_bf16(directions.device))
            if powers is not None:
                torch._foreach_copy_(kept, powers.unbind())
            torch._foreach_mul_(matrices, 1 - lr * group["weight_decay"])
            torch._foreach_add_(matrices, list(map(laid_out_as, matrices, updates)))

    def _directions(self, matrices: list[Tensor], momentum: float) -> Tensor:
        """It uses up the gradients."""
        for matrix in matrices:
            if not (state := self.state[matrix]):
                state["velocity"] = torch.zeros_like(matrix)
                state["power"] = torch.zeros(len(matrix), device=matrix.device)
        gradients = [matrix.grad for matrix in matrices if matrix.grad is not None]
        velocities = [self.state[matrix]["velocity"] for matrix in matrices]
        torch._foreach_lerp_(velocities, gradients, 1 - momentum)
        torch._foreach_lerp_(gradients, velocities, momentum)
        return torch.stack([whole(gradient) for gradient in gradients])


@functools.cache
def _compiled_updates() -> Callable[[Tensor, Tensor | None, Tensor, bool], Tensor]:
    return torch.compile(_updates, dynamic=False)
