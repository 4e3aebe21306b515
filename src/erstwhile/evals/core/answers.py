"""Reading what a model wrote: which option it chose, and whether its words are the gold answer's."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

LEAST_OVERLAP = 0.3
_ARTICLES = frozenset({"a", "an", "the"})
_ANNOUNCED = re.compile(r"\b(?i:answer|option|choice)(?i: is| would be)?\W{1,5}(\w)\b")
_OPENING = re.compile(r"\W{0,4}(\w)(?:[.):,*\]]|[ \t]{0,4}(?:\n|$))")
_ARTICLE_OR_PRONOUN = re.compile(r"[AI] (?!because\b|is\b)[a-z]")


def words(text: str) -> list[str]:
    """Without case, punctuation or articles. An answer that has nothing else, such as "} ]", keeps those."""
    found = re.findall(r"(?<!\w)-?\d+(?:\.\d+)?\b|\w+", re.sub(r"['’]|(?<=\d),(?=\d{3})", "", text.lower()))
    return [word for word in found if word not in _ARTICLES] or found or text.split()


def chosen_option(reply: str, labels: Sequence[str], options: Sequence[str]) -> int | None:
    """By its label, or else by its text. "A man..." and "I think" choose nothing."""
    reply = reply.strip()
    if (found := _OPENING.match(reply)) and found[1].upper() in labels:
        return labels.index(found[1].upper())
    for found in _ANNOUNCED.finditer(reply):
        if found[1] in labels and not _ARTICLE_OR_PRONOUN.match(reply, found.start(1)):
            return labels.index(found[1])
    named = [place for place, text in enumerate(options) if text not in labels and begins_with(reply, text)]
    return max(named, key=lambda place: len(options[place]), default=None)


def begins_with(reply: str, gold: str) -> bool:
    wanted = words(gold)
    if not any(map(str.isalnum, gold)):
        return bool(wanted) and reply.partition("\n")[0].split() == wanted
    return words(reply)[: len(wanted)] == wanted


def overlap(reply: str, gold: str) -> float:
    """ROUGE-L's F1, on stems."""
    said, wanted = (_stemmer().analyze(" ".join(words(text))) for text in (reply, gold))
    lengths = [0] * (len(wanted) + 1)
    for word in said:
        before = lengths.copy()
        for place, other in enumerate(wanted):
            lengths[place + 1] = (
                before[place] + 1 if word == other else max(before[place + 1], lengths[place])
            )
    return 2 * lengths[-1] / max(1, len(said) + len(wanted))


@cache
def _stemmer() -> Any:
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer("english")).build()
