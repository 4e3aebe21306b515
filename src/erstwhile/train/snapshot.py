"""All that a step changes, in a form that is the same for any device and number of processes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from erstwhile.train.sharding import laid_out_as, whole


def take(model: nn.Module, optimizers: Sequence[Optimizer], keep: bool) -> dict[str, Any]:
    """A copy on the CPU. Every process must take part, but only those that `keep` it get the tensors."""

    def copied(value: object) -> object:
        if isinstance(value, Tensor):
            gathered = whole(value.detach())
            return gathered.to("cpu", copy=True) if keep else None
        return [copied(item) for item in value] if isinstance(value, list | tuple) else value

    names: dict[Tensor, str] = {parameter: name for name, parameter in model.named_parameters()}
    return {
        "weights": {name: copied(parameter) for parameter, name in names.items()},
        "optimizer": {
            names[parameter]: {key: copied(value) for key, value in state.items()}
            for optimizer in optimizers
            for parameter, state in optimizer.state.items()
        },
        # Some optimizers count their steps in the group.
        "steps": [group.get("step") for optimizer in optimizers for group in optimizer.param_groups],
    }


@torch.no_grad()
def restore(model: nn.Module, optimizers: Sequence[Optimizer], snapshot: dict[str, Any]) -> None:
    """A snapshot with only weights leaves the optimizers as new."""
    groups = [(optimizer, group) for optimizer in optimizers for group in optimizer.param_groups]
    owners = {parameter: optimizer for optimizer, group in groups for parameter in group["params"]}
    for name, parameter in model.named_parameters():
        parameter.copy_(laid_out_as(parameter, snapshot["weights"][name]))
        state = snapshot.get("optimizer", {}).get(name, {})
        owners[parameter].state[parameter] = {key: _placed(value, parameter) for key, value in state.items()}
    for (_, group), steps in zip(groups, snapshot.get("steps") or [None] * len(groups), strict=True):
        group.pop("step", None)
        if steps is not None:
            group["step"] = steps


def _placed(value: object, parameter: Tensor) -> object:
    if not isinstance(value, Tensor):
        return [_placed(item, parameter) for item in value] if isinstance(value, list) else value
    same_kind = value.shape == parameter.shape and value.is_floating_point()
    copy = value.to(parameter.dtype if same_kind else value.dtype, copy=True)
    by_row = copy.ndim == parameter.ndim and len(copy) == len(parameter)
    return laid_out_as(parameter, copy) if by_row else copy.to(parameter.device)
