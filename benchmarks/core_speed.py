"""`core` beside nanochat's evaluator, on the few-shot multiple-choice tasks: decisions and seconds.

    python benchmarks/core_speed.py MODEL BUNDLE NANOCHAT_CHECKOUT [--first N]

Both sides pose 30 items a task, cut texts to 1,024 tokens, and run in turn in one process. nanochat's
evaluator gets the model through transformers, as it did GPT-2. Loading is not timed. --first scores only
the first N of each task's 30, for a model that is too slow for them all.
"""

import argparse
import json
import random
import sys
import time
from pathlib import Path

import torch
import transformers

from erstwhile.evals.core import protocol
from erstwhile.evals.core.bundle import read_bundle, read_items
from erstwhile.inference.opening import open_model

ITEMS, CONTEXT = 30, 1024


class Wrapped:
    """A transformers model and tokenizer, as nanochat's evaluator wants them."""

    max_seq_len = CONTEXT

    def __init__(self, folder, ours):
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        self.model.to(ours.device)
        self.tokenizer, self.start = transformers.AutoTokenizer.from_pretrained(folder), ours.start

    def __call__(self, given, prepend=None):
        if prepend is None:
            return self.model(given).logits
        return [
            [prepend, *ids]
            for ids in self.tokenizer(given, add_special_tokens=False, verbose=False).input_ids
        ]

    def get_bos_token_id(self):
        return self.start


def main():
    parser = argparse.ArgumentParser()
    for name in ("model", "bundle", "nanochat"):
        parser.add_argument(name)
    parser.add_argument("--first", type=int, default=ITEMS)
    given = parser.parse_args()
    sys.path.insert(0, given.nanochat)
    from nanochat import core_eval

    ours = open_model(given.model)
    theirs = Wrapped(ours.folder, ours)
    # Its evaluator says only right or wrong, so its choice is noted as it takes the least loss.
    choices = []

    def noting(values):
        values = list(values)
        if isinstance(values[0], float):
            choices.append(values.index(min(values)))
        return min(values)

    core_eval.min = noting
    totals, same = [0.0, 0.0], 0
    print("| Task | nanochat, s | Erstwhile, s | Ratio | Same choice |")
    for task in read_bundle(Path(given.bundle)).values():
        if task.kind != "multiple_choice" or not task.shots or not task.file.is_file():
            continue
        began = time.perf_counter()
        rows = [json.loads(line) for line in task.file.open(encoding="utf-8")]
        random.Random(1337).shuffle(rows)
        meta = {"task_type": task.kind, "num_fewshot": task.shots, "continuation_delimiter": task.delimiter}
        for index in range(given.first):
            core_eval.evaluate_example(index, theirs, theirs, rows[:ITEMS], ours.device, meta)
        between = time.perf_counter()
        questions = protocol.pose(read_items(task), task.shots, ITEMS)[: given.first]
        records = protocol.score(ours, task, CONTEXT, questions)
        slow, fast = between - began, time.perf_counter() - between
        agreed = sum(
            record["answer"] == choice
            for record, choice in zip(records, choices[-given.first :], strict=True)
        )
        totals, same = [totals[0] + slow, totals[1] + fast], same + agreed
        print(
            f"| {task.name} | {slow:.1f} | {fast:.2f} | {slow / fast:.1f} | {agreed}/{given.first} |",
            flush=True,
        )
    print(
        f"| All | {totals[0]:.1f} | {totals[1]:.2f} | {totals[0] / totals[1]:.1f} | {same}/{len(choices)} |"
    )


if __name__ == "__main__":
    main()
