"""Which optimizer moves which parameters, and how fast."""

import inspect
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from erstwhile.errors import UserError
from erstwhile.model.transformer import Transformer
from erstwhile.train.muon import Muon
from erstwhile.train.plan import Plan
from erstwhile.train.row_adam import RowAdam, summed_rows
from erstwhile.train.settings import OptimizerSettings
from erstwhile.train.sharding import whole

SMALL_PARAMETER_LR = 0.01
HEAD_BETAS = (0.8, 0.99)


class Dials:
    """The learning rates and Muon's momentum, which the schedule turns at each step."""

    def __init__(self, optimizers: Sequence[Optimizer]) -> None:
        self._groups = [group for each in optimizers for group in each.param_groups]
        self._muon = [group for each in optimizers if isinstance(each, Muon) for group in each.param_groups]
        self._peaks = [group["lr"] for group in self._groups]
        self._kept: Tensor | None = None

    def move_to(self, device: torch.device) -> None:
        """Keep the rates in a tensor, since a CUDA graph would replay a number as it was."""
        self._kept = torch.zeros(len(self._groups), device=device)
        for group, rate in zip(self._groups, self._kept, strict=True):
            group.update(lr=rate, capturable=True)

    def set(self, rate: float, momentum: float) -> None:
        rates = [peak * rate for peak in self._peaks]
        if self._kept is None:
            for group, lr in zip(self._groups, rates, strict=True):
                group["lr"] = lr
        else:
            self._kept.copy_(torch.tensor(rates, pin_memory=self._kept.is_cuda), non_blocking=True)
        for group in self._muon:
            group["momentum"] = momentum


def gradient_norm(model: nn.Module, limit: float | None) -> Tensor:
    """The norm of all gradients, before they are scaled down to any `limit`."""
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    norm = whole(nn.utils.get_total_norm([summed_rows(g)[1] if g.is_sparse else g for g in gradients]))
    if limit:
        scale = (limit / (norm + 1e-6)).clamp_max(1)
        for gradient in gradients:
            (gradient._values() if gradient.is_sparse else gradient).mul_(scale)
    return norm


def make_optimizers(model: Transformer, plan: Plan, settings: OptimizerSettings) -> list[Optimizer]:
    """Each group's `lr` is its peak."""
    if not settings.is_muon:
        return [_for_everything(model, plan, settings)]
    output = model.output_table
    tables = [
        part.weight
        for part in model.modules()
        if isinstance(part, nn.Embedding) and part.weight is not output
    ]
    matrices = [layer.weight for block in model.blocks for layer in block.matrices]
    placed = {output, *tables, *matrices}
    small = [parameter for parameter in model.parameters() if parameter not in placed]
    forgetting = plan.lr * plan.weight_decay * plan.table_decay
    adam_groups = [
        {"params": [output], "lr": plan.head_lr, "weight_decay": forgetting / plan.head_lr},
        {"params": small, "lr": SMALL_PARAMETER_LR, "weight_decay": 0.0},
    ]
    rows = {"params": tables, "lr": plan.embedding_lr, "weight_decay": forgetting / plan.embedding_lr}
    return [
        Muon(matrices, plan.lr, plan.weight_decay, even=settings.name == "normuon"),
        torch.optim.AdamW(adam_groups, betas=HEAD_BETAS, eps=1e-10, fused=True),
        *([RowAdam([rows])] if tables else []),
    ]


def _for_everything(model: Transformer, plan: Plan, settings: OptimizerSettings) -> Optimizer:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": plan.weight_decay},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    kind, options = _optimizer_named(settings.name), settings.options
    if kind is torch.optim.AdamW:
        options = {"betas": (0.9, 0.95), "fused": True} | options
    elif "weight_decouple" in inspect.signature(kind).parameters:
        # Some default to an L2 penalty, which at this strength would swamp the gradient.
        options = {"weight_decouple": True} | options
    try:
        return kind([group for group in groups if group["params"]], lr=plan.lr, **options)  # type: ignore[call-arg]
    except (TypeError, ValueError) as error:
        raise UserError(
            f"The optimizer {settings.name} refuses its settings: {error}. Mend optimizer.options."
        ) from None


def _optimizer_named(name: str) -> type[Optimizer]:
    if name == "adamw":
        return torch.optim.AdamW
    try:
        import pytorch_optimizer

        kind: type[Optimizer] = pytorch_optimizer.load_optimizer(name)
    except ImportError:
        raise UserError(
            f"The optimizer {name} is not built in. Choose normuon, muon or adamw, or install the extra: "
            'pip install ".[optimizers]"'
        ) from None
    except NotImplementedError:
        raise UserError(
            f"There is no optimizer {name}. Choose normuon, muon, adamw, lion or ademamix."
        ) from None
    return kind
