"""The methods that take chat data row by row: restyling, enriching and grading."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.synth.engine import checks
from erstwhile.synth.engine.caller import RejectedError
from erstwhile.synth.engine.job import Job, Work
from erstwhile.synth.engine.writing import rejected
from erstwhile.synth.importing import import_rows
from erstwhile.synth.rows import GIBBERISH, Rejection, Row, conversation
from erstwhile.synth.screening import Judged

RESTYLED_SHARE, ENRICHED_SHARE, MOST_GROWTH = 0.3, 0.7, 3
_NO_FAULT = re.compile(r"\W*(?:none|no faults?)\b", re.IGNORECASE)


def _row_by_row(job: Job, revise: Callable[[Row], Judged]) -> Work[Judged, Judged]:
    """Every row that is read comes out once, kept or dropped."""

    def rows() -> Iterator[Judged]:
        return islice(import_rows(job.source, ReadSettings()), job.settings.count)

    def do(judged: Judged) -> Judged:
        row, fault = judged
        chosen = not job.settings.categories or row.category in job.settings.categories
        return revise(row) if chosen and not fault else judged

    def collect(judged: Judged, result: Judged | RejectedError) -> list[Judged]:
        return [rejected(judged[0], result) if isinstance(result, RejectedError) else result]

    # Counting reads the whole file, so a fault in it is found before anything is paid for.
    return Work(rows(), sum(1 for _ in rows()), do, collect)


def _rewritten(job: Job, row: Row, messages: list[dict[str, str]]) -> Judged:
    """A grade was given to the old words."""
    generator = "; ".join(filter(None, (row.generator, job.generator)))
    return replace(row, messages=messages, generator=generator, grade=None), None


def restyling(job: Job) -> Work[Judged, Judged]:
    def parse(old: str, new: str) -> str:
        if not len(old) / MOST_GROWTH <= len(new) <= MOST_GROWTH * len(old) + 80:
            raise RejectedError("changes the length")
        if old.endswith("?") and "?" not in new:
            raise RejectedError("answers instead of restyling")
        checks.require_same_facts(new, old, RESTYLED_SHARE if len(old.split()) > 5 else 0)
        return new

    def restyled(role: str, text: str) -> dict[str, str]:
        return {"role": role, "content": job.ask({"text": text, "role": role}, partial(parse, text))}

    return _row_by_row(
        job,
        lambda row: _rewritten(job, row, [restyled(turn["role"], turn["content"]) for turn in row.messages]),
    )


def enriching(job: Job) -> Work[Judged, Judged]:
    def parse(question: str, answer: str, reply: str) -> tuple[str, str]:
        new_question, new_answer = checks.labelled_pairs(reply)[0]
        checks.require_same_facts(new_question, question, RESTYLED_SHARE)
        checks.require_same_facts(f"{new_question} {new_answer}", answer, ENRICHED_SHARE)
        checks.require_same_facts(new_answer, answer, ENRICHED_SHARE / 2)
        if checks.needs_the_passage(new_question, opens=False):
            raise RejectedError(checks.UNSEEN)
        return new_question, new_answer

    def enriched(row: Row, question: str, answer: str) -> tuple[str, str]:
        fields = {
            "question": question,
            "answer": answer,
            "title": (row.source and row.source.title) or "untitled",
        }
        try:
            return job.ask(fields, partial(parse, question, answer))
        except RejectedError:
            return question, answer  # A book's own pair is too good to lose over a model's failure.

    def revise(row: Row) -> Judged:
        if row.category == GIBBERISH:
            return row, None
        turns = [text for pair in zip(row.prompts, row.replies, strict=True) for text in enriched(row, *pair)]
        messages = row.messages[: len(row.messages) - len(turns)] + conversation(*turns)
        return (row, None) if messages == row.messages else _rewritten(job, row, messages)

    return _row_by_row(job, revise)


def grading(job: Job) -> Work[Judged, Judged]:
    """The model only names faults. The points are the task's, so grades mean the same from any model."""
    task = job.task

    def grade(row: Row) -> Judged:
        faults = {
            name: each
            for name, each in task.faults.items()
            if row.category in (each.categories or [row.category])
        }
        aim = task.categories.get(row.category) or task.categories.get("general")
        fields = {
            "conversation": "\n".join(f"{turn['role'].title()}: {turn['content']}" for turn in row.messages),
            "category": row.category,
            "wording": aim.wording if aim else "",
            "faults": "\n".join(f"{name}: {fault.meaning}" for name, fault in faults.items()),
        }

        def parse(reply: str) -> list[str]:
            verdict = reply.lower().rpartition("faults:")[2].strip().partition("\n")[0]
            named = {part.strip(" .*\"'`") for part in re.split(r"[,;]| and ", verdict)}
            found = [name for name in faults if name.lower() in named]
            if bool(found) == bool(_NO_FAULT.match(verdict)):
                raise RejectedError("not in the form asked for")
            return found

        found = job.ask(fields, parse)
        points = max(0.0, 100 - sum(faults[name].points for name in found))
        low = Rejection("graded too low", ", ".join(found)) if points < job.settings.min_grade else None
        return replace(row, grade=points), low

    return _row_by_row(job, grade)
