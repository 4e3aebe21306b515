"""The order in which a text is read: every token once an epoch, in constant memory."""

import numpy as np
import xxhash

from erstwhile.model.loss import IGNORED
from erstwhile.tokenizer.shards import Ids, Tokens

FEISTEL_ROUNDS = 4


def shuffled(index: int, count: int, key: int) -> int:
    """Where a seeded permutation of range(count) sends `index`."""
    half = max(1, ((count - 1).bit_length() + 1) // 2)
    mask = (1 << half) - 1
    while True:
        left, right = index >> half, index & mask
        for turn in range(FEISTEL_ROUNDS):
            noise = xxhash.xxh3_64_intdigest((right * FEISTEL_ROUNDS + turn).to_bytes(8), key)
            left, right = right, left ^ (noise & mask)
        index = left << half | right
        # The network permutes a power of four. Walking on until inside the range permutes the range.
        if index < count:
            return index


class Blocks:
    """A text as an endless series of blocks. Each epoch cuts it in new places and shuffles it anew."""

    def __init__(self, tokens: Tokens, length: int, seed: str) -> None:
        self._tokens, self._length, self._seed = tokens, length, seed
        self.per_epoch = -(-len(tokens) // length)

    def __getitem__(self, index: int) -> Ids:
        epoch, place = divmod(index, self.per_epoch)
        key = xxhash.xxh3_64_intdigest(f"{self._seed} {epoch}".encode())
        start = shuffled(place, self.per_epoch, key) * self._length
        length = min(self._length, len(self._tokens) - start)
        block = np.full(self._length, IGNORED, np.int64)
        block[:length] = self._tokens.read(start + key % len(self._tokens), length)
        return block
