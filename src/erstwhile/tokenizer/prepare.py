"""The text that a vocabulary is learnt from.

The tokenizer itself is stock GPT-2, which every library encodes alike. All that is particular to
old print happens here, to the training sample alone, so any text still round-trips.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator

PASSAGE_CHARS = 2_000

_LETTERS = "A-Za-zÀ-ÖØ-öø-ÿŒœſ"
_MARKS = r"!-/:-@\[-`{-~£§¶°‘’“”–—…"
FOREIGN = re.compile(rf"[^{_LETTERS}{_MARKS}0-9 \n]")
# Three of a mark (an ellipsis aside), a repeated pair, or a long mixed run.
RULER = re.compile(rf"([{_MARKS}])(?:\1{{3,}}|(?<!\.)\1\1)|([{_MARKS}]{{2}})\2+|[{_MARKS}]{{6,}}")
_UNLEARNT = re.compile(rf" ?(?:[0-9]+|{FOREIGN.pattern}+|[{_MARKS}]{{3,}})| {{2,}}|\s{{3,}}")
_SPACED_WORD = re.compile(rf"(?<= )[{_LETTERS}]+")
_MISREAD_H = re.compile(r"(?<=\b[tw])(?:li|b)")


def split_passages(text: str, chars: int) -> Iterator[str]:
    """The whole text, cut before the first space after each `chars` characters."""
    start = 0
    while start < len(text):
        space = text.find(" ", start + chars, start + 2 * chars)
        end = space if space > 0 else start + 2 * chars
        yield text[start:end]
        start = end


def sample_passages(texts: Iterable[str], share: float, seed: int = 0) -> Iterator[str]:
    """That share of the text, as passages from throughout each document."""
    rng = random.Random(seed)
    return (
        passage for text in texts for passage in split_passages(text, PASSAGE_CHARS) if rng.random() < share
    )


def learnable_stretches(passage: str) -> Iterator[str]:
    """What lies between numbers, rulers, foreign characters and runs of white space."""
    start = 0
    for found in _UNLEARNT.finditer(passage):
        marks = found[0].strip()
        is_punctuation = marks and not (marks.isdigit() or FOREIGN.match(marks) or RULER.search(marks))
        if not is_punctuation:
            yield passage[start : found.start()]
            start = found.end()
    yield passage[start:]


def commonest_words(passages: Iterable[str], min_count: int) -> list[str]:
    """Words as they stand inside a sentence, commonest first, less OCR's "tlie" and "wbich"."""
    counts: Counter[str] = Counter()
    for passage in passages:
        counts.update(_SPACED_WORD.findall(passage))
    return [
        f" {word}"
        for word, count in counts.most_common()
        if count >= min_count and counts[_MISREAD_H.sub("h", word)] <= count
    ]
