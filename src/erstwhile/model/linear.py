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


def _transposed(x: Tensor) -> Tensor:
    if not x.is_cuda:
        return x.T.contiguous()
    from erstwhile.model.kernels import transposed

    turned: Tensor = transposed(x)
    return turned


class _Fp8Product(torch.autograd.Function):
    """The hardware wants the summed dimension innermost in both factors, so each is needed both ways."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.dtypes = x.dtype, weight.dtype
        x, x_unit = _narrowed_tokens(x.contiguous(), VALUES)
        weight, weight_unit = _narrowed(weight, VALUES, weight.abs().amax())
        ctx.save_for_backward(_transposed(x), x_unit, _transposed(weight), weight_unit)
        return torch._scaled_mm(
            x, weight.T, x_unit, weight_unit, out_dtype=torch.bfloat16, use_fast_accum=True
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, x_unit, weight, weight_unit = ctx.saved_tensors
        gradient, unit = _narrowed_tokens(gradients[0].contiguous(), GRADIENTS)
        return (
            torch._scaled_mm(
                gradient, weight.T, unit, weight_unit, out_dtype=ctx.dtypes[0], use_fast_accum=True
            ),
            torch._scaled_mm(_transposed(gradient), x.T, unit, x_unit, out_dtype=ctx.dtypes[1]),
        )
