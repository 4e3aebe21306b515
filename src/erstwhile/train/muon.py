"""Muon, the optimizer for a transformer's matrices."""

from collections import defaultdict
from collections.abc import Iterable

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


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push the singular values of each matrix in a stack toward one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x: Tensor = matrices.float()
    x = x / (1.02 * torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    # In fp32 the steps can be chained on the small Gram matrix, which is cheaper. bf16 would not survive it.
    links = len(POLAR_STEPS)
    if has_bf16(x.device):
        x, links = x.bfloat16(), 1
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
    return x.float()


class Muon(torch.optim.Optimizer):
    """Orthogonalized Nesterov momentum. With `even`, NorMuon: all output neurons move at a like pace."""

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
            directions = torch.stack(
                [self._direction(matrix, group["momentum"]) for matrix in group["params"]]
            )
            rows, columns = directions.shape[1:]
            for matrix, update in zip(group["params"], orthogonalize(directions), strict=True):
                if group["even"]:
                    update *= self._evening(matrix, update)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(laid_out_as(matrix, update), alpha=-group["lr"] * max(1, rows / columns) ** 0.5)

    def _direction(self, matrix: Tensor, momentum: float) -> Tensor:
        state = self.state[matrix]
        assert matrix.grad is not None
        if not state:
            state["velocity"] = torch.zeros_like(matrix)
            state["power"] = torch.zeros(len(matrix), device=matrix.device)
        return whole(matrix.grad.lerp(state["velocity"].lerp_(matrix.grad, 1 - momentum), momentum))

    def _evening(self, matrix: Tensor, update: Tensor) -> Tensor:
        """A scale for each row, which leaves the size of the whole update as it was."""
        power = update.square().mean(1)
        scale: Tensor = self.state[matrix]["power"].lerp_(power, 1 - POWER_DECAY).clamp_min(1e-20).rsqrt()
        return (scale * (power.sum() / (power * scale.square()).sum().clamp_min(1e-20)).sqrt())[:, None]
