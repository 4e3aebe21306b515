"""How much each word of a text surprises a model."""

import math
import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from erstwhile.inference.interface import Model

_WORD = re.compile(r"\s*(?:\w+(?:['’]\w+)*|[^\w\s]+)|\s+")


class Word(NamedTuple):
    text: str
    """With the space before it."""
    bits: float


def surprise_by_word(model: Model, text: str) -> list[Word]:
    """A token counts for the word in which it ends."""
    [tokens], words = model.score_tokens([text]), _WORD.findall(text)
    ends, bits = list(accumulate(len(word.encode()) for word in words)), [0.0] * len(words)
    for end, logprob in zip(accumulate(tokens.sizes), tokens.logprobs, strict=True):
        bits[min(bisect_right(ends, end - 1), len(words) - 1)] -= logprob / math.log(2)
    return list(map(Word, words, bits))
