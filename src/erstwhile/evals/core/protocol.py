"""nanochat's protocol, to the token: the order of items, their examples, the scored spans, the decision."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from erstwhile.evals.core.bundle import Item, Task
from erstwhile.evals.records import Record
from erstwhile.inference.interface import Model, Scored, Span, common_start

_ORDER_SEED, _EXAMPLE_SEED = 1337, 1234


class Question(NamedTuple):
    item: Item
    examples: list[Item]


def pose(items: Sequence[Item], shots: int, limit: int | None) -> list[Question]:
    """Examples come from the items within the limit, or where those are too few, from the next ones too."""
    pool = list(items)
    random.Random(_ORDER_SEED).shuffle(pool)
    pool = pool[: max(limit, shots + 1)] if limit else pool
    others = range(len(pool) - 1)
    questions = []
    for place, item in enumerate(pool[:limit]):
        drawn = random.Random(_EXAMPLE_SEED + place).sample(others, min(shots, len(others))) if shots else []
        questions.append(Question(item, [pool[other + (other >= place)] for other in drawn]))
    return questions


def score(model: Model, task: Task, context: int | None, questions: Sequence[Question]) -> list[Record]:
    """All spans go in one call, so that the model runs each prompt once, however many its choices."""
    texts = [_texts(task, question) for question in questions]
    encoded = iter(model.encode([text for group in texts for text in group]))
    whole = [_spans(task, [[model.start, *ids] for ids in islice(encoded, len(group))]) for group in texts]
    scored = iter(model.score_ids([_cut(span, context) for spans in whole for span in spans]))
    return [
        _decide(task, question.item, list(islice(scored, len(spans))))
        | {"cut": any(len(span.ids) > (context or math.inf) for span in spans)}
        for question, spans in zip(questions, whole, strict=True)
    ]


def choose(item: Item, losses: Sequence[float]) -> Record:
    """The first of the least. A choice with nothing to score has a loss of NaN, which wins only if first."""
    chosen = min(range(len(losses)), key=losses.__getitem__)
    kept = [round(loss, 5) if math.isfinite(loss) else None for loss in losses]
    return {"right": chosen == item.gold, "gold": item.gold, "answer": chosen, "losses": kept}


def _texts(task: Task, question: Question) -> list[str]:
    shown = "".join(each.candidates(task.delimiter)[each.gold] + "\n\n" for each in question.examples)
    texts = [shown + candidate for candidate in question.item.candidates(task.delimiter)]
    if task.kind == "language_modeling":
        # Stripped, so that the delimiter's last space belongs to the answer.
        texts.append((shown + question.item.contexts[0] + task.delimiter).strip())
    return texts


def _spans(task: Task, rows: list[list[int]]) -> list[Span]:
    if task.kind == "schema":
        ending = shared_length([row[::-1] for row in rows])
        return [Span(row, len(row) - ending) for row in rows]
    first = shared_length(rows)
    return [Span(row, first) for row in (rows[:1] if task.kind == "language_modeling" else rows)]


def shared_length(rows: Sequence[Any]) -> int:
    """Of the beginning that all of some lists or texts have, which is that of the least and the greatest."""
    return common_start(min(rows), max(rows))


def _cut(span: Span, context: int | None) -> Span:
    """The start token goes with the rest of the beginning, and is not put back."""
    excess = max(0, len(span.ids) - context) if context else 0
    return Span(span.ids[excess:], max(1, span.first - excess))


def _decide(task: Task, item: Item, scored: Sequence[Scored]) -> Record:
    if task.kind == "language_modeling":
        return {"right": bool(scored[0].greedy) and all(scored[0].greedy), "nats": round(scored[0].nats, 5)}
    return choose(item, list(_mean_losses(scored)))


def _mean_losses(scored: Sequence[Scored]) -> Iterator[float]:
    for each in scored:
        yield each.nats / len(each.logprobs) if each.logprobs else math.nan
