"""What can be wrong with a piece of generated text."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

GRAM = 8
LOOP_CHARS, TIGHT_LOOP_CHARS, TIGHT_COPIES = 40, 16, 4
ECHOED_WORDS = 5
_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)?")
_FURNITURE = re.compile(
    r"^[ \[(.-]*(?:(?:(?:Page|page|PAGE|Pg|pp?\.) ?)?\d{1,4}"
    r"|THE END|FINIS|INDEX|CONTENTS|Digitized by.*)[ \]).-]*$"
    r"|(?:\. ?){5}\d",
    re.MULTILINE,
)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def mentions(text: str, phrases: Iterable[str]) -> bool:
    spaced = f" {' '.join(words_of(text))} "
    return any(f" {' '.join(words_of(phrase))} " in spaced for phrase in phrases)


def loop_period(text: str) -> int:
    """In characters, or 0. A loop is a long stretch said twice running, or a short one four times."""
    plain = " ".join(text.lower().split()) + " "
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    periods = set()
    for at in range(len(plain) - GRAM + 1):
        gram = plain[at : at + GRAM]
        periods |= {at - first.setdefault(gram, at), at - last.get(gram, at)}
        last[gram] = at
    codes = np.array([ord(char) for char in plain])
    for period in sorted(periods - {0}):
        breaks = np.flatnonzero(np.concatenate([[True], codes[period:] != codes[:-period], [True]]))
        length = int(np.diff(breaks).max()) - 1 + period
        if length >= min(max(LOOP_CHARS, 2 * period), max(TIGHT_LOOP_CHARS, TIGHT_COPIES * period)):
            return period
    return 0


def repeated_share(text: str, run: int = 4) -> float:
    """Of its runs of four words, how many it had used already. This sees loops that drift."""
    words = words_of(text)
    runs = list(zip(*(words[at:] for at in range(run)), strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def loops(text: str) -> bool:
    return bool(loop_period(text)) or repeated_share(text) > 0.5


def longest_shared(one: Sequence[str], other: Sequence[str]) -> int:
    """The most words that two texts have in a row."""
    runs, longest, theirs = np.zeros(len(other) + 1, int), 0, np.array(other, dtype=str)
    for word in one:
        runs[1:] = np.where(theirs == word, runs[:-1] + 1, 0)
        longest = max(longest, int(runs.max()))
    return longest


def echoes(text: str, prompt: str) -> bool:
    """It says its prompt again, or a third of its words were among the four before."""
    words = words_of(text)
    stutters = sum(word in words[max(0, at - 4) : at] for at, word in enumerate(words))
    return longest_shared(words_of(prompt), words) >= ECHOED_WORDS or stutters > max(3, 0.3 * len(words))


def has_debris(text: str) -> bool:
    """Page numbers, lines of an index, or a book's last words."""
    marks = "".join(text.split())
    return bool(_FURNITURE.search(text.partition("\n")[2])) or sum(map(str.isdigit, marks)) > max(
        8, 0.2 * len(marks)
    )
