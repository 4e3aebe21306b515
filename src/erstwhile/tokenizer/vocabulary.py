"""Settling the merges: fixed ones for numbers, learnt ones, then those that make common words whole."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import digits

from erstwhile.tokenizer.codec import BYTE_OF, SPECIAL_TOKENS, spell

Merge = tuple[str, str]

SMALL_VOCABULARY = 2048
"""Up to this size, slots are too few to set any aside for numbers or whole words."""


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

    def split(self, word: str) -> list[str]:
        parts = list(word)
        while ranked := [
            (self.ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in self.ranks
        ]:
            at = min(ranked)[1]
            parts[at : at + 2] = ["".join(parts[at : at + 2])]
        return parts

    def make_whole(self, word: str) -> None:
        """A new merge ranks last, so it cannot split any word that is whole already."""
        while len(parts := self.split(word)) > 1:
            self.add((parts[0], parts[1]))


def number_merges(size: int) -> list[Merge]:
    """Digits pair from the left, so that any year in a sentence is two tokens: " 18" and "84"."""
    space = spell(" ")
    merges = [(space, digit) for digit in digits]
    if size > SMALL_VOCABULARY:
        merges += [(space + first, second) for first in digits[1:] for second in digits]
        merges += [(first, second) for first in digits for second in digits]
    return merges


def settle(learnt: Sequence[Merge], words: Sequence[str], size: int, whole_words: int) -> Vocabulary:
    """Give up the rarest learnt merges until the first `whole_words` of `words` fit as single tokens."""
    spelt = [spell(word) for word in words]
    promised = min(whole_words, max(0, size - SMALL_VOCABULARY))
    kept = len(learnt)
    while True:
        vocabulary = Vocabulary([*number_merges(size), *learnt[:kept]])
        for word in spelt[:promised]:
            vocabulary.make_whole(word)
        if len(vocabulary) <= size:
            break
        if kept == 0:
            return settle(learnt, words, size, promised // 2)
        kept = max(0, kept - (len(vocabulary) - size))
    for word in spelt[promised:]:
        if len(vocabulary) == size:
            break
        if len(vocabulary) + len(vocabulary.split(word)) - 1 <= size:
            vocabulary.make_whole(word)
    return vocabulary
