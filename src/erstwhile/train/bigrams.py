"""Which token follows which, counted and reduced to a few dimensions.

Counting is thousands of times cheaper than a gradient step, so a second of it reads more text than
a short run does in all, and finds a place for even the rare tokens.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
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


def count_bigrams(sources: Sequence[tuple[Tokens, float]], vocab: int, rank: int, tokens: int) -> Bigrams:
    """From at most `tokens` tokens, spread through the sources in their shares."""
    tokens = min(tokens, *(int(len(source) / share) for source, share in sources))
    pairs = []
    for source, share in sources:
        length = min(STRETCH, len(source))
        for start in np.linspace(
            0, len(source) - length, max(1, int(share * tokens) // length), dtype=np.int64
        ):
            ids = source.read(int(start), length)
            pairs.append((ids[:-1] * vocab + ids[1:]).astype(np.min_scalar_type(vocab**2 - 1)))
    distinct, counts = np.unique(np.concatenate(pairs), return_counts=True)
    first, second = np.divmod(distinct.astype(np.int64), vocab)
    seen = np.bincount(first, counts, vocab) + 0.5
    frequencies = seen / seen.sum()
    # In this form a pair that was never seen is zero, which keeps the matrix sparse.
    odds = np.log1p(counts / ((PRIOR_COUNT + PRIOR_SHARE * seen[first]) * frequencies[second]))
    weights = frequencies**WEIGHT_POWER
    starts = torch.from_numpy(first.searchsorted(np.arange(vocab + 1)))
    entries = torch.from_numpy(odds * weights[first] * weights[second]).float()
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls its sparse matrices a beta.
        matrix = torch.sparse_csr_tensor(starts, torch.from_numpy(second), entries, (vocab, vocab))
    left, values, right = _largest_singular(matrix, rank)
    unweighted = torch.from_numpy(1 / weights).float()[:, None]
    before, after = left * values**INPUT_POWER * unweighted, right * values ** (1 - INPUT_POWER) * unweighted
    return Bigrams(torch.from_numpy(frequencies).float(), before, after)


def _largest_singular(matrix: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """A randomised SVD. `torch.svd_lowrank` would transpose the sparse matrix again for each product."""
    transposed, basis = matrix.t().to_sparse_csr(), torch.randn(len(matrix), rank + OVERSAMPLING)
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(transposed @ torch.linalg.qr(matrix @ basis).Q).Q
    left, values, right = torch.linalg.svd(matrix @ basis, full_matrices=False)
    return left[:, :rank], values[:rank], (basis @ right.T)[:, :rank]
