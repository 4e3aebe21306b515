"""What the generators know: the cutoff, and a sample of the corpus's training text."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from erstwhile.corpus.store import Corpus
from erstwhile.progress import progress
from erstwhile.synth.books import Book, parts_of, read_books
from erstwhile.synth.generators.scripture import Verse, find_verses
from erstwhile.synth.rows import Source

MOST_PARTS = 32
WINDOW = 8000
CHARACTERS_PER_ROW = 1000

_SENTENCE = re.compile(
    r"(?:(?<=[a-z]{4}[.?!] )|(?<=\n\n))[A-Z][a-z ][A-Za-z0-9 ,;'’$-]{25,200}[a-z0-9]{4}\.(?= [A-Z]|\n)"
)
_LEANING = re.compile(
    r"\b(?:he|him|his|she|her|me|my|you|your|this|these|those|such|said|former|latter|above|following"
    r"|here\w*|thus"
    r"|then|also|however|therefore|same|other|fig|page|chapter)\b"
    r"|^(?:and|but|for|or|so|yet|nor|that|they|their|its?|i|now)\b",
    re.IGNORECASE,
)
_FINITE = re.compile(r" (?:is|are|was|were|has|have|had|will|must|may|can|cannot|should|would|[a-z]{3,}ed) ")
_UNNAMED = re.compile(r"anon|unknown|various|unattributed|n/?a$", re.IGNORECASE)


class Sentence(NamedTuple):
    text: str
    year: int | None
    author: str | None
    title: str | None
    is_fiction: bool
    source: Source


class Work(NamedTuple):
    title: str
    author: str
    year: int | None
    source: Source


@dataclass
class Material:
    cutoff: int
    sentences: list[Sentence] = field(default_factory=list)
    """Short ones that make sense alone."""
    works: list[Work] = field(default_factory=list)
    verses: list[Verse] = field(default_factory=list)
    words: Counter[str] = field(default_factory=Counter)
    """As they are spelt in the middle of a sentence."""


def gather(corpus: Corpus, cutoff: int, rows: int, rng: Random) -> Material:
    """Held-out works give nothing. A large corpus is read only in some of its parts."""
    parts = parts_of(corpus)
    chosen = sorted(rng.sample(parts, min(len(parts), MOST_PARTS * (1 + rows // 100_000))))
    size = corpus.summary()["kept"]["train"]["bytes"] * len(chosen) / max(1, len(parts))
    share = CHARACTERS_PER_ROW * max(rows, 2000) / max(1, size)
    material = Material(cutoff)
    with progress("Reading the corpus", len(chosen)) as bar:
        for book in (book for part in bar.over(chosen) for book in read_books(part) if not book.heldout):
            title, author = short_title(book.title), plain_author(book.author)
            if title and author:
                material.works.append(Work(title, author, book.year, Source(book.id, book.title)))
            material.verses += find_verses(book)
            for at, text in _sentences(book, share, rng):
                fiction = book.subject == "literature"
                material.sentences.append(
                    Sentence(text, book.year, author, title, fiction, book.source(at, text))
                )
    material.words.update(
        re.findall(r"(?<=[a-z,;] )[A-Za-z]+", " ".join(each.text for each in material.sentences))
    )
    return material


def _sentences(book: Book, share: float, rng: Random) -> Iterator[tuple[int, str]]:
    for start in range(0, len(book.text), WINDOW):
        for found in _SENTENCE.finditer(book.text, start, start + WINDOW) if rng.random() < share else ():
            if _FINITE.search(found[0]) and not _LEANING.search(found[0]):
                yield found.start(), found[0]


def plain_author(author: str | None) -> str | None:
    """A catalogue's "Austen, Jane, 1775-1817" as "Jane Austen". Several authors, or none, give None."""
    if not author or ";" in author or _UNNAMED.match(author):
        return None
    names = [part.strip() for part in re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", author).split(",")]
    names = [name for name in names if name and not re.search(r"\d", name)]
    if not names or (len(names) > 1 and names[0].count(" ") > 0):
        return None
    return " ".join(names[1::-1])


def short_title(title: str | None) -> str | None:
    short = re.split(r"[:;(\[\n]|, or\b| [—–-] |[,.]? (?:Vol(?:ume)?\b|V\. \d|Part \w+$)", title or "")[
        0
    ].strip(" .,")
    return short if 3 <= len(short) <= 70 and "_" not in short else None
