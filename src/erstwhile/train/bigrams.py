"""Which token follows which, counted and reduced to a few dimensions.

Counting is thousands of times cheaper than a gradient step, so a second of it reads more text than
a short run does in all, and finds a place for even the rare tokens.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from erstwhile.tokenizer.shards import Tokens

STRETCH = 8192
PRIOR_COUNT, PRIOR_SHARE = 300, 0.1
"""What follows a token is smoothed toward plain frequency, as if by this many more sightings."""
WEIGHT_POWER = 0.375
"""How much more the fit cares for common tokens."""
INPUT_POWER = 0.35
"""The part of each singular value that goes to the input's side."""
OVERSAMPLING, POWER_ITERATIONS = 16, 2


class Bigrams(NamedTuple):
    """log P(next | token) is near `log(frequencies[next]) + before[token] @ after[next]`."""

    frequencies: Tensor
    before: Tensor
    after: Tensor


def count_bigrams(
    sources: Sequence[tuple[Tokens, float]], vocab: int, rank: int, tokens: int, device: torch.device
) -> Bigrams:
    """From at most `tokens` tokens, spread through the sources in their shares."""
    tokens = min(tokens, *(int(len(source) / share) for source, share in sources))
    pairs = []
    for source, share in sources:
        length = min(STRETCH, len(source))
        for start in np.linspace(
            0, len(source) - length, max(1, int(share * tokens) // length), dtype=np.int64
        ):
            ids = source.read(int(start), length)
            pairs.append((ids[:-1] * vocab + ids[1:]).astype(np.min_scalar_type(-(vocab**2))))
    distinct, counts = _tally(np.concatenate(pairs), device)
    first, second = distinct // vocab, distinct % vocab
    seen = counts.new_zeros(vocab).index_add_(0, first, counts) + 0.5
    frequencies = seen / seen.sum()
    # In this form a pair that was never seen is zero, which keeps the matrix sparse.
    odds = (counts / ((PRIOR_COUNT + PRIOR_SHARE * seen[first]) * frequencies[second])).log1p()
    weights = frequencies**WEIGHT_POWER
    starts = torch.searchsorted(first, torch.arange(vocab + 1, device=device))
    entries = odds * weights[first] * weights[second]
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls its sparse matrices a beta.
        matrix = torch.sparse_csr_tensor(starts, second, entries, (vocab, vocab))
    left, values, right = _largest_singular(matrix, rank)
    before, after = left * values**INPUT_POWER, right * values ** (1 - INPUT_POWER)
    return Bigrams(frequencies.cpu(), (before / weights[:, None]).cpu(), (after / weights[:, None]).cpu())


def _tally(values: NDArray[np.signedinteger], device: torch.device) -> tuple[Tensor, Tensor]:
    """The distinct values in order, and their counts. On a CPU, numpy sorts many times faster."""
    if device.type == "cpu":
        distinct, counts = map(torch.from_numpy, np.unique(values, return_counts=True))
    else:
        distinct, counts = torch.from_numpy(values).to(device).unique(return_counts=True)
    return distinct.long(), counts


def _largest_singular(matrix: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """A randomised SVD. `torch.svd_lowrank` would transpose the sparse matrix again for each product."""
    transposed, basis = matrix.t().to_sparse_csr(), torch.randn(len(matrix), rank + OVERSAMPLING)
    basis = basis.to(matrix.device)
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(transposed @ torch.linalg.qr(matrix @ basis).Q).Q
    left, values, right = torch.linalg.svd(matrix @ basis, full_matrices=False)
    return left[:, :rank], values[:rank], (basis @ right.T)[:, :rank]
