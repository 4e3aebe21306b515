"""Excerpts that can stand as answers: whole sentences that lean on nothing outside themselves."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import NamedTuple

from erstwhile.synth.engine.passages import Passage
from erstwhile.synth.engine.task import Category

CELL_WORDS = 700
"""The stretch of a book that gives at most one conversation."""
PASSAGES_FOR_EACH = 10
"""Shares give way once this many passages have been read for each excerpt."""
_PARAGRAPH = re.compile(r"[^\n]+")
_SENTENCE_END = re.compile(r"(?<=[a-z]{3}[.?!]) (?=[A-Z])(?<!Mrs\. )|(?<= [a-z]{2}[.?!]) (?=[A-Z])")
_LEANING = re.compile(
    r"(?:And|But|Or|Nor|For|So|Yet|Thus|Hence|Then|Now|Here|Again|Also|Besides|Moreover|Accordingly|Still"
    r"|Such|Another|Meanwhile|Next|Secondly|Thirdly|Lastly|Finally|Both|Neither|Yes|No,|There(?! is| are)"
    r"|Indeed|It(?! is (?:\w+ ){1,3}(?:that|to)\b)|That|The (?:same|other|last|second|third|next|result))\b"
    r"|(?:\S+ ){0,5}?(?i:he|she|they|his|her|their|him|them|its|this|these|those"
    r"|however|therefore|also|too)\b"
)
_POINTING = re.compile(
    r"\b(?:aforesaid|foregoing|preceding|the (?:above|following|latter|former|reader)|we have seen"
    r"|(?:above|before|already)[ -](?:mentioned|described|said|stated|given|named)"
    r"|(?:you|thee|thou|thy)\b|pp?\. |our illustration|Ans\."
    r"|figs?\.|chapter|page|plate [ivx\d]|vol\.)|[\[\]{}<>|^*_=~\\§?]|\.\.",
    re.IGNORECASE,
)


class Excerpt(NamedTuple):
    category: str
    passage: Passage
    answers: list[str]
    """The passage's text, parted into the turns of a conversation."""


def choose_excerpts(
    passages: Iterable[Passage],
    categories: Mapping[str, Category],
    words: int,
    several_turns: float,
    seed: int,
) -> Iterator[Excerpt]:
    """From each passage, an excerpt of whichever category in it is furthest behind its share."""
    taken: Counter[str] = Counter()
    long_ones, rng = 0, Random(seed)
    whole = sum(category.share for category in categories.values())
    for seen, passage in enumerate(passages, 1):
        names = [*categories]
        if passage.document["subject"] == "literature":
            # Fiction suits few categories, and a corpus full of it would swamp the others.
            room = max(taken.total() + 1, seen / PASSAGES_FOR_EACH) / whole
            names = [n for n in names if categories[n].fiction and taken[n] < room * categories[n].share]
        if not names:
            continue
        wanted = rng.choice((2, 2, 3)) if long_ones < several_turns * (taken.total() + 1) - 0.5 else 1
        candidates = sorted(_candidates(passage.text, words, wanted), key=lambda answers: -len(answers))
        for name in sorted(names, key=lambda name: (taken[name] + 1) / categories[name].share):
            cue = categories[name].cue
            if answers := next((each for each in candidates if not cue or cue.search(each[0])), None):
                taken[name] += 1
                long_ones += len(answers) > 1
                text = " ".join(answers)
                offset = passage.offset + len(passage.text[: passage.text.index(text)].encode())
                yield Excerpt(name, replace(passage, offset=offset, text=text), answers)
                break


def _candidates(text: str, words: int, turns: int) -> Iterator[list[str]]:
    """A later turn may lean on the first, which the user has then read."""
    for paragraph in _PARAGRAPH.findall(text):
        sentences = _SENTENCE_END.split(paragraph.strip())
        for first in (at for at, sentence in enumerate(sentences) if not _LEANING.match(sentence)):
            answers: list[str] = []
            rest = iter(sentences[first:])
            while len(answers) < turns and (answer := _take(rest, words)):
                answers.append(answer)
            if answers:
                yield answers


def _take(sentences: Iterator[str], words: int) -> str | None:
    """Sentences until they come to about `words`, if they are clean prose."""
    taken: list[str] = []
    count = 0
    while count < words * 2 // 3 and (sentence := next(sentences, None)):
        taken.append(sentence)
        count += sentence.count(" ") + 1
    text = " ".join(taken)
    return text if words // 3 <= count <= 2 * words and _is_prose(text) else None


def _is_prose(text: str) -> bool:
    closed = (
        text.count("(") == text.count(")") and text.count("“") == text.count("”") and not text.count('"') % 2
    )
    whole = text[:1].isupper() and text[-1] in ".!" and text.split()[-1][:-1].isalpha()
    return whole and closed and sum(map(str.islower, text)) > 0.7 * len(text) and not _POINTING.search(text)
