import json
import math
import random
from pathlib import Path

import pytest
import torch

from erstwhile.evals.core import protocol
from erstwhile.evals.core.bundle import Item, Task, item_of, read_bundle, read_items
from erstwhile.inference.opening import open_model

NUMBERS = [Item(number, [""], [""], 0, {}) for number in range(10)]


@pytest.fixture(scope="module")
def model(trained):
    return open_model(trained, "cpu")


def test_items_and_examples_come_in_nanochats_order():
    questions = protocol.pose(NUMBERS, 4, None)
    order = [question.item.line for question in questions]
    assert order == [0, 3, 7, 2, 1, 6, 4, 5, 8, 9]
    assert [order.index(item.line) for item in questions[3].examples] == [2, 7, 9, 1]


@pytest.mark.parametrize(("shots", "shown"), [(4, 4), (30, 9)])
def test_a_limit_below_the_number_of_examples_works(shots, shown):
    questions = protocol.pose(NUMBERS, shots, 2)
    assert [len(question.examples) for question in questions] == [shown] * 2
    assert all(item not in examples for item, examples in questions)


def plainly(model, task, rows, place, context):
    """Each candidate whole and alone, as the protocol is written."""

    def texts(row):
        if task.kind == "schema":
            return [f"{option}{task.delimiter}{row['continuation']}" for option in row["context_options"]]
        if task.kind == "multiple_choice":
            return [f"{row['query']}{task.delimiter}{choice}" for choice in row["choices"]]
        return [row["context"].strip() + task.delimiter + ending for ending in (row["continuation"], "")]

    examples = random.Random(1234 + place).sample(rows[:place] + rows[place + 1 :], task.shots)
    shown = "".join(texts(row)[row.get("gold", 0)] + "\n\n" for row in examples)
    encoded = [
        [model.start, *ids] for ids in model.encode([(shown + text).rstrip() for text in texts(rows[place])])
    ]
    aligned = [ids[::-1] for ids in encoded] if task.kind == "schema" else encoded
    shared = [len(set(column)) == 1 for column in zip(*aligned, strict=False)]
    shared = [*shared, False].index(False)
    for ids in encoded[:1] if task.kind == "language_modeling" else encoded:
        scored, ids = shared if task.kind == "schema" else len(ids) - shared, torch.tensor(ids[-context:])
        logits = model.transformer.logits(model.transformer(ids[None]))[0, -scored - 1 : -1]
        loss = torch.nn.functional.cross_entropy(logits, ids[-scored:])
        yield loss.item(), bool((logits.argmax(1) == ids[-scored:]).all())


@pytest.mark.parametrize("name", ["commonsense_qa", "boolq", "winograd", "lambada_openai"])
@pytest.mark.parametrize("context", [16, 200])
def test_shared_work_changes_no_loss_and_no_decision(model, bundle, name, context):
    task = read_bundle(bundle)[name]
    rows = [json.loads(line) for line in task.file.read_text().splitlines()]
    random.Random(1337).shuffle(rows)
    records = protocol.score(model, task, context, protocol.pose(read_items(task), task.shots, 12))
    for place, record in enumerate(records):
        losses, greedy = zip(*plainly(model, task, rows[:12], place, context), strict=True)
        if task.kind == "language_modeling":
            assert record["right"] == greedy[0]
        else:
            assert record["losses"] == pytest.approx(losses, abs=1e-3)
            assert record["right"] == (losses.index(min(losses)) == rows[place]["gold"])
    assert name != "lambada_openai" or sum(record["right"] for record in records) == 6


def test_the_first_of_equal_choices_wins_and_an_empty_one_only_if_first(model):
    def answer(*choices):
        item = item_of("multiple_choice", {"query": "The United", "choices": list(choices), "gold": 0})
        task = Task("ties", "multiple_choice", Path())
        return protocol.score(model, task, None, [protocol.Question(item, [])])[0]["answer"]

    assert answer("zzq", "States", "States") == 1
    assert answer("States", "States of") == answer("States of", "States") == 0
    assert protocol.choose(NUMBERS[0], [2.0, math.nan, 1.0])["losses"] == [2.0, None, 1.0]
