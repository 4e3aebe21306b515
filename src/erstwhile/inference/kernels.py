"""The parts of a step on a CPU, where PyTorch's are slow for a few rows. Arrays are contiguous fp32."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Kernel = TypeVar("Kernel", bound=Callable[..., None])

_ZERO, _ONE = np.float32(0), np.float32(1)


def _compiled(parallel: bool = False) -> Callable[[Kernel], Kernel]:
    # Sums may be reordered, which is what lets them be vectorised.
    compiler = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", parallel=parallel)
    return cast(Callable[[Kernel], Kernel], compiler)


@_compiled()
def _four_by_three(x: Floats, w: Floats, out: Floats, r: int, n0: int, n1: int, n2: int) -> None:
    """Twelve sums and four operands fill AVX2's registers."""
    r3 = min(r + 3, len(x) - 1)
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = _ZERO
    for k in range(x.shape[1]):
        u, v, t = w[n0, k], w[n1, k], w[n2, k]
        a, b, c, d = x[r, k], x[r + 1, k], x[r + 2, k], x[r3, k]
        a0, a1, a2 = a0 + a * u, a1 + a * v, a2 + a * t
        b0, b1, b2 = b0 + b * u, b1 + b * v, b2 + b * t
        c0, c1, c2 = c0 + c * u, c1 + c * v, c2 + c * t
        d0, d1, d2 = d0 + d * u, d1 + d * v, d2 + d * t
    out[r, n0], out[r, n1], out[r, n2] = a0, a1, a2
    out[r + 1, n0], out[r + 1, n1], out[r + 1, n2] = b0, b1, b2
    out[r + 2, n0], out[r + 2, n1], out[r + 2, n2] = c0, c1, c2
    out[r3, n0], out[r3, n1], out[r3, n2] = d0, d1, d2


@_compiled()
def _one_by_three(x: Floats, w: Floats, out: Floats, r: int, n0: int, n1: int, n2: int) -> None:
    a0 = a1 = a2 = _ZERO
    for k in range(x.shape[1]):
        a0, a1, a2 = a0 + x[r, k] * w[n0, k], a1 + x[r, k] * w[n1, k], a2 + x[r, k] * w[n2, k]
    out[r, n0], out[r, n1], out[r, n2] = a0, a1, a2


@_compiled(parallel=True)
def project(x: Floats, w: Floats, out: Floats) -> None:
    """out = x @ w.T, with each weight fetched once. Three long runs of them suit the prefetcher."""
    last, third = len(w) - 1, (len(w) + 2) // 3
    for index in prange(third):
        # prange counts unsigned, which does not mix with signed numbers.
        n0: Any = np.int64(index)
        r: Any = np.int64(0)
        n1, n2 = min(n0 + third, last), min(n0 + 2 * third, last)
        while r + 2 < len(x):
            _four_by_three(x, w, out, r, n0, n1, n2)
            r += 4
        while r < len(x):
            _one_by_three(x, w, out, r, n0, n1, n2)
            r += 1


@_compiled()
def _normalise(x: Floats, weight: Floats, eps: float, out: Floats) -> None:
    squares = _ZERO
    for k in range(len(x)):
        squares += x[k] * x[k]
    scale = np.float32(1 / np.sqrt(squares / len(x) + eps))
    for k in range(len(x)):
        out[k] = x[k] * scale * weight[k]


@_compiled()
def add_and_normalise(x: Floats, change: Floats, weight: Floats, eps: float, out: Floats) -> None:
    for r in range(len(x)):
        for k in range(x.shape[1]):
            x[r, k] += change[r, k]
        _normalise(x[r], weight, eps, out[r])


@_compiled()
def rotate_and_store(
    qkv: Floats, norms: Floats, eps: float, cos: Floats, sin: Floats, cache: Floats, positions: Ints
) -> None:
    """`qkv` is [row, head, width]. `norms` has the queries' weights and the keys', or is empty."""
    kv_heads, half = cache.shape[2], qkv.shape[2] // 2
    heads = qkv.shape[1] - 2 * kv_heads
    for r in range(len(qkv)):
        for h in range(qkv.shape[1]):
            head = qkv[r, h]
            if h < heads + kv_heads:
                if len(norms):
                    _normalise(head, norms[int(h >= heads)], eps, head)
                for k in range(half):
                    first, second = head[k], head[half + k]
                    head[k] = first * cos[r, k] - second * sin[r, k]
                    head[half + k] = second * cos[r, k] + first * sin[r, k]
            if h >= heads:
                stored = cache[(h - heads) // kv_heads, r, (h - heads) % kv_heads, positions[r]]
                for k in range(len(head)):
                    stored[k] = head[k]


@_compiled()
def _attend_one(query: Floats, keys: Floats, values: Floats, length: int, out: Floats) -> None:
    scores, scale = np.empty(length, np.float32), np.float32(len(query) ** -0.5)
    best, total = np.float32(-1e30), _ZERO
    for at in range(length):
        score = _ZERO
        for k in range(len(query)):
            score += query[k] * keys[at, k]
        scores[at], best = score, max(best, score)
    for at in range(length):
        scores[at] = np.exp(max(np.float32(-60), (scores[at] - best) * scale))
        total += scores[at]
    for k in range(len(out)):
        out[k] = _ZERO
    for at in range(length):
        share = scores[at] / total
        for k in range(len(out)):
            out[k] += share * values[at, k]


@_compiled(parallel=True)
def attend(qkv: Floats, cache: Floats, positions: Ints, out: Floats) -> None:
    """`cache` is [keys or values, slot, head, position, width], and `out` is [row, head, width]."""
    heads = out.shape[1]
    group = heads // cache.shape[2]
    for index in prange(len(out) * heads):
        r, h = np.int64(index) // heads, np.int64(index) % heads
        _attend_one(qkv[r, h], cache[0, r, h // group], cache[1, r, h // group], positions[r] + 1, out[r, h])


@_compiled()
def gate(inner: Floats, out: Floats) -> None:
    width = out.shape[1]
    for r in range(len(out)):
        for k in range(width):
            out[r, k] = inner[r, k] * inner[r, width + k] / (_ONE + np.exp(min(np.float32(60), -inner[r, k])))
