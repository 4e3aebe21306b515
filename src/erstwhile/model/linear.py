"""A layer's matrices, whose products can be taken in 8-bit floats in training."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

VALUES, GRADIENTS = torch.float8_e4m3fn, torch.float8_e5m2
ALIGNMENT = 16
SAMPLE_STRIDE = 31
"""A scale is set from one token in this many. That spares a pass over all of them, and keeps no state."""
HEADROOM = {VALUES: 8.0, GRADIENTS: 128.0}
"""How far past the sample's greatest a number may be before it is clamped."""


class Linear(nn.Linear):
    fp8 = False
    """It pays only when compiled, which fuses each conversion into the step before."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.fp8 and self.training and not any(size % ALIGNMENT for size in (*x.shape, self.out_features)):
            product: Tensor = _Fp8Product.apply(x, self.weight)  # type: ignore[no-untyped-call]
            return product
        return F.linear(x, self.weight)


def _narrowed(x: Tensor, dtype: torch.dtype, greatest: Tensor) -> tuple[Tensor, Tensor]:
    """The numbers in 8 bits, and the factor that restores them."""
    limit = torch.finfo(dtype).max
    unit = greatest.float().clamp_min(1e-12) / limit
    return (x.float() * unit.reciprocal()).clamp(-limit, limit).to(dtype), unit


def _narrowed_tokens(x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return _narrowed(x, dtype, x[::SAMPLE_STRIDE].abs().amax().float() * HEADROOM[dtype])


def _product(left: Tensor, right: Tensor, units: tuple[Tensor, Tensor], **options: Any) -> Tensor:
    """`left @ right.T`. The hardware wants both with the summed dimension innermost."""
    return torch._scaled_mm(left.contiguous(), right.contiguous().T, *units, **options)


class _Fp8Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.dtypes = x.dtype, weight.dtype
        x, x_unit = _narrowed_tokens(x, VALUES)
        weight, weight_unit = _narrowed(weight, VALUES, weight.abs().amax())
        ctx.save_for_backward(x, x_unit, weight, weight_unit)
        return _product(x, weight, (x_unit, weight_unit), out_dtype=torch.bfloat16, use_fast_accum=True)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, x_unit, weight, weight_unit = ctx.saved_tensors
        gradient, unit = _narrowed_tokens(gradients[0], GRADIENTS)
        return (
            _product(gradient, weight.T, (unit, weight_unit), out_dtype=ctx.dtypes[0]),
            _product(gradient.T, x.T, (unit, x_unit), out_dtype=ctx.dtypes[1]),
        )
