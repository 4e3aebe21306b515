"""Anachronisms in a corpus: the detector's verdicts for the build, and what each term has cost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from erstwhile.corpus.store import Corpus
from erstwhile.era.reasons import leading_term
from erstwhile.era.verdicts import select

__all__ = ["Example", "TermCost", "costliest_terms", "select"]

RULE = "anachronism"
EXAMPLES, CONTEXT = 3, 80


class Example(NamedTuple):
    id: str
    before: str
    match: str
    after: str


@dataclass
class TermCost:
    """The text that was removed with this term as its weightiest evidence."""

    term: str
    year: int | None
    passages: int = 0
    documents: int = 0
    """How many documents were cut or dropped."""
    bytes: int = 0
    examples: list[Example] = field(default_factory=list)


def costliest_terms(corpus: Path, limit: int = 30) -> list[TermCost]:
    """The terms that cost the most text, in context, so that a person can allow those that are innocent."""
    costs: dict[str, TermCost] = {}
    last_seen: dict[str, str] = {}
    for name, evidence, size, text in _removals(Corpus(corpus)):
        term, year, quote = leading_term(evidence)
        key = term.lower()
        cost = costs.setdefault(key, TermCost(term, year))
        cost.bytes += size
        cost.passages += text is not None
        if last_seen.get(key) != name:
            last_seen[key] = name
            cost.documents += 1
            if len(cost.examples) < EXAMPLES:
                cost.examples.append(Example(name, *in_context(term, text or quote)))
    return sorted(costs.values(), key=lambda cost: (-cost.bytes, cost.term))[:limit]


def in_context(term: str, text: str) -> tuple[str, str, str]:
    """The text before a term, the term as it is written there, and the text after it."""
    text = " ".join(text.split())
    spelled = r"\W{1,3}".join(re.findall(r"\w+", term))
    if not (found := re.search(rf"(?i)\b{spelled}\w*", text)):
        return "", "", text[: 2 * CONTEXT]
    start, end = found.span()
    return text[max(start - CONTEXT, 0) : start], found[0], text[end : end + CONTEXT]


def _removals(corpus: Corpus) -> Iterator[tuple[str, str, int, str | None]]:
    """The document, evidence, size and text of each cut; then the same, with no text, for each drop."""
    for batch in corpus.batches("cuts", ["id", "rule", "evidence", "bytes", "text"]):
        for row in batch.filter(pc.equal(batch["rule"], RULE)).to_pylist():
            yield row["id"], row["evidence"], row["bytes"], row["text"]
    for batch in corpus.batches("dropped", ["id", "rule", "evidence", "bytes"]):
        for row in batch.filter(pc.equal(batch["rule"], RULE)).to_pylist():
            # A document that cuts left empty names no evidence of its own.
            if evidence := row["evidence"].partition(": ")[2]:
                yield row["id"], evidence, row["bytes"], None
