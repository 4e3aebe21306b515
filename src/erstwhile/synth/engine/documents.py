"""The methods for pretraining text: rewrites, completions, and the grading of a corpus's documents."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from erstwhile.corpus.export import FIELDS
from erstwhile.corpus.store import Corpus
from erstwhile.synth.engine import checks
from erstwhile.synth.engine.caller import RejectedError
from erstwhile.synth.engine.job import Job, Work
from erstwhile.synth.engine.passages import BYTES_PER_WORD, Passage, Passages, cut
from erstwhile.synth.rows import Rejection

Document = dict[str, Any]
Judged = tuple[Document, Rejection | None]

OPENING_CELL_WORDS, PASSAGES_GRADED, TOP_SCORE = 100, 3, 5
_OPENING = re.compile(r"(?:^|(?<=[a-z]{3}\. ))([A-Z][a-z]* [a-z]+)( [a-z]+) ", re.MULTILINE)
_PREAMBLE = re.compile(r"\A(?:Here(?: is|'s|’s)|Sure|Certainly|Okay)\b[^\n]{0,200}[:.]\s*\n")
_MARKDOWN = re.compile(r"^#+ +|^-{3,}$|\*+", re.MULTILINE)
_SCORE = re.compile(rf"\W*([0-{TOP_SCORE}])(?![\d]|\.\d)")


def _offspring(job: Job, parent: Passage, text: str | RejectedError) -> list[Judged]:
    """It is dated at the cutoff, the only year that it has been held to."""
    book = parent.document
    document = {
        "id": f"{job.name}/{book['id']}@{parent.offset}",
        "year": job.cutoff,
        "title": f"{job.name.capitalize()}, after {book['title'] or book['id']} ({book['year']})",
        "author": job.caller.name,
        "parent": book["id"],
        "parent_year": book["year"],
        "parent_page": parent.source.page,
        "parent_passage": parent.text,
    }
    if isinstance(text, RejectedError):
        return [(document, Rejection(text.rule, text.evidence))]
    return [(document | {"text": text}, None)]


def rewrites(job: Job) -> Work[Passage, str]:
    passages = Passages(job.source, job.passage_words, job.settings.seed)

    def write(passage: Passage) -> str:
        def parse(reply: str) -> str:
            text = checks.whole_sentences(_MARKDOWN.sub("", _PREAMBLE.sub("", reply)))
            checks.require_no_loop(text)
            if checks.is_copied(text, passage.text):
                raise RejectedError("copies the passage")
            if not checks.share_within(passage.text, text):
                raise RejectedError("strays from the original")
            return text

        return job.ask(passage.fields, parse, whole=False)

    total = min(job.count, len(passages))
    return Work(islice(passages, total), total, write, lambda passage, text: _offspring(job, passage, text))


def completions(job: Job) -> Work[Passage, str]:
    passages = Passages(job.source, OPENING_CELL_WORDS, job.settings.seed)

    def openings() -> Iterator[Passage]:
        for passage in passages:
            if found := _OPENING.search(passage.text):
                offset = passage.offset + len(passage.text[: found.start()].encode())
                yield Passage(passage.document, offset, found[1] + found[2] * (len(found[1]) < 10))

    def write(opening: Passage) -> str:
        def parse(reply: str) -> str:
            checks.require_no_loop(reply)
            return checks.whole_sentences(opening.text + reply)

        return job.ask(
            {"opening": opening.text}, parse, key=[opening.document["id"], opening.offset], whole=False
        )

    total = min(job.count, len(passages))
    return Work(islice(openings(), total), total, write, lambda opening, text: _offspring(job, opening, text))


def quality(job: Job) -> Work[Document, float]:
    """A document's grade is the mean over passages from its beginning, middle and end."""
    corpus, size = Corpus(job.source), job.passage_words * BYTES_PER_WORD
    total = min(corpus.summary()["kept"]["train"]["documents"], job.settings.count or 1 << 62)
    rows = (row for batch in corpus.batches(columns=FIELDS) for row in batch.to_pylist())

    def score(reply: str) -> int:
        if found := _SCORE.match(reply.lower().rpartition("score:")[2]):
            return int(found[1])
        raise RejectedError("not in the form asked for")

    def grade(document: Document) -> float:
        data = document["text"].encode()
        count = max(1, len(data) // size)
        cells = sorted({(2 * n + 1) * count // (2 * PASSAGES_GRADED) for n in range(PASSAGES_GRADED)})
        scores = [job.ask(cut(document, data, cell, size).fields, score, whole=False) for cell in cells]
        return round(100 * sum(scores) / (TOP_SCORE * len(scores)), 1)

    def collect(document: Document, points: float | RejectedError) -> Iterator[Judged]:
        described = {name: value for name, value in document.items() if name != "text"}
        if isinstance(points, RejectedError):
            yield described, Rejection(points.rule, points.evidence)
        elif points < job.settings.min_grade:
            yield described | {"grade": points}, Rejection("graded too low", f"{points:g}")
        else:
            yield described | {"grade": points, "text": document["text"]}, None

    return Work(islice((row for row in rows if row["split"] == "train"), total), total, grade, collect)
