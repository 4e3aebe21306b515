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
                rows, sums, owners = summed_rows(table.grad)
                wholes = table, state["power"], state["weight"]
                parts = [tensor[rows] for tensor in wholes]
                _update(parts[0], sums[owners], parts[1], parts[2], group)
                for tensor, part in zip(wholes, parts, strict=True):
                    tensor[rows] = part


def summed_rows(gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | slice]:
    """A sparse gradient's rows, which may repeat, each row's sum once, and where in those to find it."""
    if gradient.is_cpu:
        gradient = gradient.coalesce()
        return gradient.indices()[0], gradient.values(), slice(None)
    # Dropping the repeats would mean waiting to hear from the GPU how many rows are left.
    rows, values = gradient._indices()[0], gradient._values()
    places = torch.arange(len(rows), device=rows.device)
    owners = rows.new_empty(len(gradient)).scatter_(0, rows, places)[rows]
    return rows, torch.zeros_like(values).index_add_(0, owners, values), owners


def _update(table: Tensor, gradient: Tensor, power: Tensor, weight: Tensor, group: dict[str, Any]) -> None:
    """`weight` is how much of the running mean `power` has been filled: Adam's bias correction."""
    fresh = torch.linalg.vector_norm(gradient, dim=1, keepdim=True).float().square() / table.shape[1]
    used = (fresh > 0).float()
    power.lerp_(fresh, used * (1 - POWER_DECAY))
    weight.lerp_(used, used * (1 - POWER_DECAY))
    if group["weight_decay"]:
        table.mul_(1 - group["lr"] * group["weight_decay"] * used)
    table.addcmul_(gradient, (weight / (power + 1e-24)).sqrt() * -group["lr"])
