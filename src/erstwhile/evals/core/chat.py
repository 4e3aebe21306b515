"""ChatCORE: nanochat's five test sets, put to a model in its chat format."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from erstwhile.errors import UserError
from erstwhile.evals.core.answers import chosen_option
from erstwhile.evals.core.bundle import Item, Task
from erstwhile.evals.core.generation import CHOICE_TOKENS, outgrew
from erstwhile.evals.core.programs import passes
from erstwhile.evals.core.protocol import Question, choose
from erstwhile.evals.core.settings import Mode
from erstwhile.evals.records import Record
from erstwhile.inference.interface import Model, Span
from erstwhile.inference.settings import Sampling

REPLY_TOKENS = 512
_ORDER_SEED = 42
_FINAL_NUMBER = re.compile(r"#### (-?[\d.,]+)")


def pose_chat(task: Task, limit: int | None) -> list[Question]:
    """Each item's one context is the user's message. Its answers are the options' labels, or the solution."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        rows = pq.read_table(task.file).to_pylist()
        order = np.random.default_rng(_ORDER_SEED).permutation(len(rows))[:limit].tolist()
        return [Question(_item(task.name, rows[place], place + 1), []) for place in order]
    except (pa.ArrowException, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{task.file} is not {task.name} as the hub has it ({error}). "
            "Delete its folder, to download it again."
        ) from None


def _item(name: str, row: Mapping[str, Any], number: int) -> Item:
    if name == "HumanEval":
        return Item(number, [row["prompt"]], [f"{row['test']}\ncheck({row['entry_point']})"], 0, row)
    if name == "GSM8K":
        return Item(number, [row["question"]], [_final_number(row["answer"]) or ""], 0, row)
    if name == "MMLU":
        labels, options, gold = list("ABCD"), row["choices"], int(row["answer"])
    else:
        labels, options = row["choices"]["label"], row["choices"]["text"]
        gold = labels.index(row["answerKey"])
    # The wording is part of the benchmark: nanochat's models are tuned on it.
    listed = "".join(f"- {option}={label}\n" for label, option in zip(labels, options, strict=True))
    request = "Respond only with the letter of the correct answer."
    message = f"Multiple Choice question: {row['question']}\n{listed}\n{request}"
    return Item(number, [message], labels, gold, {"options": options})


def score_chat(
    model: Model, task: Task, mode: Mode, context: int | None, questions: Sequence[Question]
) -> list[Record]:
    items = [question.item for question in questions]
    conversations = [[{"role": "user", "content": item.contexts[0]}] for item in items]
    has_options = task.kind == "multiple_choice"
    if has_options and mode == "likelihood":
        spans, cuts = [], []
        for item, messages in zip(items, conversations, strict=True):
            prompt, labels = model.encode_chat(messages), model.encode(item.answers)
            kept = prompt[-max(1, context - max(map(len, labels))) :] if context else prompt
            spans += [Span([*kept, *label], len(kept)) for label in labels]
            cuts.append(len(kept) < len(prompt))
        scored = iter(model.score_ids(spans))
        return [
            choose(item, [each.nats for each in islice(scored, len(item.answers))]) | {"cut": cut}
            for item, cut in zip(items, cuts, strict=True)
        ]
    sampling = Sampling(temperature=0, max_tokens=CHOICE_TOKENS if has_options else REPLY_TOKENS)
    replies = model.complete(conversations, sampling)
    return [
        _mark(task, item, reply.text) | {"reply": reply.text, "cut": outgrew(model, reply, sampling)}
        for item, reply in zip(items, replies, strict=True)
    ]


def _mark(task: Task, item: Item, reply: str) -> Record:
    if task.name == "HumanEval":
        return {"right": passes(item.contexts[0], reply, item.answers[0])}
    if task.name == "GSM8K":
        number = _final_number(reply)
        return {"right": number == item.answers[0], "gold": item.answers[0], "answer": number}
    chosen = chosen_option(reply, item.answers, item.row["options"])
    return {"right": chosen == item.gold, "gold": item.gold, "answer": chosen}


def _final_number(text: str) -> str | None:
    found = _FINAL_NUMBER.search(text)
    return found[1].replace(",", "") if found else None
