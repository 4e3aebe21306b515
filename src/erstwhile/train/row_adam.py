"""A cheap Adam for tables that hold one row for each token."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

POWER_DECAY = 0.99


class RowAdam(torch.optim.Optimizer):
    """No momentum, and one second moment a row, so that a row which no token used needs no work."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"weight_decay": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                state = self.state[table]
                if not state:
                    for name in ("power", "weight"):
                        state[name] = torch.zeros_like(table[:, :1], dtype=torch.float32)
                if not table.grad.is_sparse:
                    _update(table, table.grad, state["power"], state["weight"], group)
                    continue
                gradient = table.grad.coalesce()
                rows, wholes = gradient.indices()[0], (table, state["power"], state["weight"])
                parts = [tensor[rows] for tensor in wholes]
                _update(parts[0], gradient.values(), parts[1], parts[2], group)
                for tensor, part in zip(wholes, parts, strict=True):
                    tensor[rows] = part


def _update(table: Tensor, gradient: Tensor, power: Tensor, weight: Tensor, group: dict[str, Any]) -> None:
    """`weight` is how much of the running mean `power` has been filled: Adam's bias correction."""
    fresh = torch.linalg.vector_norm(gradient, dim=1, keepdim=True).float().square() / table.shape[1]
    used = (fresh > 0).float()
    power.lerp_(fresh, used * (1 - POWER_DECAY))
    weight.lerp_(used, used * (1 - POWER_DECAY))
    if group["weight_decay"]:
        table.mul_(1 - group["lr"] * group["weight_decay"] * used)
    table.addcmul_(gradient, (weight / (power + 1e-24)).sqrt(), value=-group["lr"])
