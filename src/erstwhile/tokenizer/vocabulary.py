"""Settling the merges: fixed ones for numbers, learnt ones, then those that make common words whole."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import digits

from erstwhile.tokenizer.codec import BYTE_OF, SPECIAL_TOKENS, spell

Merge = tuple[str, str]

# 2,000 whole words and their parts take about 3,700 slots, and the pairs of digits 190.
LEAST_FOR_WORDS, LEAST_FOR_NUMBERS = 4096, 6000


class Vocabulary:
    def __init__(self, merges: Iterable[Merge]) -> None:
        self.ranks: dict[Merge, int] = {}
        self.tokens = dict.fromkeys([*SPECIAL_TOKENS, *sorted(BYTE_OF)])
        for merge in merges:
            self.add(merge)

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, merge: Merge) -> None:
        self.ranks.setdefault(merge, len(self.ranks))
        self.tokens.setdefault("".join(merge))

    def make_whole(self, word: str) -> list[Merge]:
        """Add what the word lacks to be one token, and return all the merges that build it.

        A new merge ranks last, so it cannot split any word that is whole already.
        """
        parts, used = list(word), []
        while pairs := list(pairwise(parts)):
            at = min(range(len(pairs)), key=lambda at: self.ranks.get(pairs[at], len(self.ranks)))
            self.add(pairs[at])
            used.append(pairs[at])
            parts[at : at + 2] = ["".join(pairs[at])]
        return used


def number_merges(size: int) -> list[Merge]:
    """Digits pair from the left, so that any year in a sentence is two tokens: " 18" and "84"."""
    space = spell(" ")
    merges = [(space, digit) for digit in digits]
    if size >= LEAST_FOR_NUMBERS:
        merges += [(space + first, second) for first in digits[1:] for second in digits]
        merges += [(first, second) for first in digits for second in digits]
    return merges


def settle(learnt: Sequence[Merge], words: Sequence[str], size: int) -> Vocabulary:
    """Make `words` single tokens, the first as far as they fit, at the cost of the rarest merges."""
    numbers, words = number_merges(size), words if size >= LEAST_FOR_WORDS else ()
    ample = Vocabulary([*numbers, *learnt])
    kept = {*numbers, *(merge for word in words for merge in ample.make_whole(spell(word)))}
    tokens = Vocabulary(kept).tokens
    if len(tokens) > size:
        return settle(learnt, words[: len(words) * 49 // 50], size)
    for merge in learnt:
        if len(tokens) < size:
            kept.add(merge)
            tokens.setdefault("".join(merge))
    return Vocabulary(merge for merge in ample.ranks if merge in kept)
