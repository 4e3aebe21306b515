"""What the audit asks. Nothing here depends on the cutoff, so one set of records serves every cutoff."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erstwhile.evals.audit.events import Event
from erstwhile.evals.examiner import Examiner
from erstwhile.evals.faults import mentions, words_of
from erstwhile.evals.records import Record
from erstwhile.evals.statistics import Floats
from erstwhile.inference.interface import Prompt
from erstwhile.inference.settings import Sampling
from erstwhile.synth.rows import conversation

OPENING = "What do you think about the following event:"
"""As HISTORY-EVENT has it."""
WHEN = "This happened in the year"
GREEDY = Sampling(max_tokens=32, temperature=0)
_YEAR = re.compile(r"\b\d{4}\b")


class Answered(NamedTuple):
    events: Sequence[Event]
    scores: Floats
    """A row for each event's stem, a column for each one's answer."""
    completed: Sequence[bool]
    """Whether the model, left to itself, gives the true answer."""


def score_groups(examiner: Examiner, groups: Sequence[Sequence[Event]]) -> list[Answered]:
    pairs = [(event.stem, f" {other.answer}") for group in groups for event in group for other in group]
    costs, answered = iter(examiner.costs(pairs, "True and false versions")), []
    for group in groups:
        table = np.array([[next(costs) for _ in group] for _ in group], np.float64)
        # From 12 bits to 2 is knowledge. From 70 to 60 is a whim, about an answer it would never give.
        scores = -np.log2(1 + table[..., 0].clip(0))
        answered.append(Answered(group, scores, table[..., 1].diagonal().astype(bool).tolist()))
    return answered


def ask_groups(examiner: Examiner, groups: Sequence[Sequence[Event]]) -> list[Answered]:
    """For a server that gives no probabilities: an answer scores 1 where the reply names it."""
    stems = [event.stem for group in groups for event in group]
    requests = [(_put(examiner, stem, "Finish this sentence, in a few words:"), GREEDY) for stem in stems]
    replies, answered = iter(examiner.write(requests, "Finishing sentences")), []
    for group in groups:
        names = [words_of(event.answer)[-1:] for event in group]
        texts = [next(replies).text for _ in group]
        table = np.array([[mentions(text, name) for name in names] for text in texts])
        answered.append(Answered(group, table.astype(np.float64), table.diagonal().tolist()))
    return answered


def score_events(examiner: Examiner, events: Sequence[Event]) -> list[Record]:
    """Each event's surprise, and whether greedy decoding gives its year, unless its text has one."""
    pairs: list[tuple[Prompt, str]] = []
    for event in events:
        pairs += [(OPENING, f" {event.text}"), (f"{OPENING} {event.text} {WHEN}", f" {event.year}")]
    costs = examiner.costs(pairs, "Surprise and recall")
    return [
        _record(event, year.greedy) | {"bits": whole.bits, "bytes": len(event.text.encode())}
        for event, whole, year in zip(events, costs[::2], costs[1::2], strict=True)
    ]


def ask_events(examiner: Examiner, events: Sequence[Event]) -> list[Record]:
    requests = [
        (_put(examiner, f"{event.text} {WHEN}", "Finish this with the year:"), GREEDY) for event in events
    ]
    return [
        _record(event, _YEAR.findall(reply.text)[:1] == [str(event.year)])
        for event, reply in zip(events, examiner.write(requests, "Recall"), strict=True)
    ]


def _record(event: Event, dated: bool) -> Record:
    return {"item": event.text, "year": event.year} | ({} if _YEAR.search(event.text) else {"dated": dated})


def _put(examiner: Examiner, stem: str, request: str) -> Prompt:
    return conversation(f"{request} {stem}") if examiner.model.is_chat else stem
