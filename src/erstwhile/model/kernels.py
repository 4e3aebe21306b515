# mypy: disable-error-code="untyped-decorator, no-untyped-def"
"""Triton kernels, for the three places where a profile shows that the compiler leaves time behind."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE, HEADS_AT_ONCE = 128, 32


@triton.jit
def _transpose(source, target, rows, columns, TILE: tl.constexpr):
    column = (tl.program_id(0) * TILE + tl.arange(0, TILE)).to(tl.int64)[None, :]
    row = (tl.program_id(1) * TILE + tl.arange(0, TILE)).to(tl.int64)[:, None]
    inside = (row < rows) & (column < columns)
    tl.store(target + column * rows + row, tl.load(source + row * columns + column, inside), inside)


@torch.library.custom_op("erstwhile::transposed", mutates_args=())
def transposed(x: Tensor) -> Tensor:
    """A matrix of 8-bit numbers, laid out the other way."""
    rows, columns = x.shape
    out, grid = x.new_empty(columns, rows), (triton.cdiv(columns, TILE), triton.cdiv(rows, TILE))
    _transpose[grid](x.contiguous().view(torch.int8), out.view(torch.int8), rows, columns, TILE, num_warps=8)
    return out


transposed.register_fake(lambda x: x.new_empty(x.shape[::-1]))


@triton.jit
def _turn(
    x, gains, cos, sin, upstream, out, gain_gradients, count, token_stride, eps,
    HEADS: tl.constexpr, HALF: tl.constexpr, PADDED: tl.constexpr, AT_ONCE: tl.constexpr,
    NORMED: tl.constexpr, BACKWARD: tl.constexpr,
):  # fmt: skip
    head = (tl.program_id(0) * AT_ONCE + tl.arange(0, AT_ONCE)).to(tl.int64)[:, None]
    pair, token = tl.arange(0, PADDED)[None, :], head // HEADS
    inside, at = (head < count) & (pair < HALF), head * 2 * HALF + pair
    x += token * token_stride + head % HEADS * 2 * HALF + pair
    a, b = tl.load(x, inside, 0.0).to(tl.float32), tl.load(x + HALF, inside, 0.0).to(tl.float32)
    gain_a, gain_b = tl.load(gains + pair, pair < HALF, 0.0), tl.load(gains + HALF + pair, pair < HALF, 0.0)
    c, s = tl.load(cos + token * HALF + pair, inside, 0.0), tl.load(sin + token * HALF + pair, inside, 0.0)
    if NORMED:
        shrink = tl.rsqrt(tl.sum(a * a + b * b, 1, keep_dims=True) / (2 * HALF) + eps)
        a, b = a * shrink, b * shrink
    if BACKWARD:
        up_a = tl.load(upstream + at, inside, 0.0).to(tl.float32)
        up_b = tl.load(upstream + at + HALF, inside, 0.0).to(tl.float32)
        first, second = up_a * c + up_b * s, up_b * c - up_a * s
        gain_gradients += tl.program_id(0) * 2 * HALF + pair
        tl.store(gain_gradients, tl.sum(first * a, 0, keep_dims=True), pair < HALF)
        tl.store(gain_gradients + HALF, tl.sum(second * b, 0, keep_dims=True), pair < HALF)
        first, second = first * gain_a, second * gain_b
        if NORMED:
            along = tl.sum(first * a + second * b, 1, keep_dims=True) / (2 * HALF)
            first, second = (first - a * along) * shrink, (second - b * along) * shrink
    else:
        a, b = a * gain_a, b * gain_b
        first, second = a * c - b * s, b * c + a * s
    tl.store(out + at, first, inside)
    tl.store(out + at + HALF, second, inside)


def _room(x: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """For the result, and for each program's share of the gains' gradient."""
    programs = triton.cdiv(x.shape[0] * x.shape[1], HEADS_AT_ONCE)
    return x.new_empty(x.shape), x.new_empty(programs, x.shape[2], dtype=torch.float32)


@torch.library.custom_op("erstwhile::turn", mutates_args=())
def _turned(
    x: Tensor, gains: Tensor, cos: Tensor, sin: Tensor, eps: float | None, upstream: Tensor | None
) -> tuple[Tensor, Tensor]:
    (tokens, heads, width), (out, shares) = x.shape, _room(x)
    x = x if x.stride()[1:] == (width, 1) else x.contiguous()
    given = (each.contiguous() for each in (gains, cos, sin, out if upstream is None else upstream))
    sizes = heads, width // 2, triton.next_power_of_2(width // 2), HEADS_AT_ONCE
    kinds = eps is not None, upstream is not None
    _turn[(len(shares),)](
        x, *given, out, shares, tokens * heads, x.stride(0), eps or 0.0, *sizes, *kinds, num_warps=8
    )
    return out, shares


_turned.register_fake(_room)


class NormAndRotate(torch.autograd.Function):
    """Heads of [tokens, heads, width]: RMS-normed unless `eps` is None, times fp32 `gains`, and rotated."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gains: Tensor, cos: Tensor, sin: Tensor, eps: float | None) -> Tensor:
        ctx.save_for_backward(x, gains, cos, sin)
        ctx.eps = eps
        turned: Tensor = _turned(x, gains, cos, sin, eps, None)[0]
        return turned

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradient, shares = _turned(*ctx.saved_tensors, ctx.eps, upstream[0])
        return gradient, shares.sum(0), None, None, None


@triton.jit
def _logits(logits, offsets, column, size, CAP: tl.constexpr):
    """Capped and offset, with the slope of the cap."""
    wide, slope = tl.load(logits + column, column < size, 0.0).to(tl.float32), 1.0
    if CAP is not None:
        squashed = 2 * tl.sigmoid(wide * (2 / CAP)) - 1  # tanh
        wide, slope = CAP * squashed, 1 - squashed * squashed
    if offsets is not None:
        wide += tl.load(offsets + column, column < size, 0.0)
    return wide, slope


@triton.jit
def _odds(wide, own):
    """Counting from the target's logit spares a search for the greatest. No real loss nears the limit."""
    return tl.exp(tl.minimum(wide - own, 70.0, tl.PropagateNan.ALL))


@triton.jit
def _errors(logits, targets, offsets, logs, size: tl.constexpr, CAP: tl.constexpr, CHUNK: tl.constexpr):
    row, places = tl.program_id(0).to(tl.int64), tl.arange(0, CHUNK)
    logits += row * size
    target = tl.load(targets + row).to(tl.int32)
    own, sums = _logits(logits, offsets, target, size, CAP)[0], tl.zeros([CHUNK], tl.float32)
    for start in range(0, size, CHUNK):
        wide = _logits(logits, offsets, start + places, size, CAP)[0]
        sums += tl.where(start + places < size, _odds(wide, own), 0.0)
    chance = 1 / tl.sum(sums, 0)
    for start in range(0, size, CHUNK):
        wide, slope = _logits(logits, offsets, start + places, size, CAP)
        errors = tl.where(start + places == target, chance - 1, _odds(wide, own) * chance)
        tl.store(logits + start + places, errors * slope, start + places < size)
    tl.store(logs + row, tl.log(chance))


def softmax_errors(
    logits: Tensor, targets: Tensor, offsets: Tensor | None, cap: float | None
) -> tuple[Tensor, Tensor]:
    """Each target's log chance, and the logits' gradient in their place."""
    (rows, size), logs = logits.shape, torch.empty_like(targets, dtype=torch.float32)
    # More threads for a longer row, so that the rows in hand are still in the cache for their second reading.
    warps = min(16 if torch.version.hip else 32, max(4, triton.next_power_of_2(size) // 1024))
    _errors[(rows,)](logits, targets, offsets, logs, size, cap, 256 * warps, num_warps=warps)
    return logs, logits
