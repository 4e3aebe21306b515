"""nanochat's side of a race, or its speed alone. Start this inside the checkout, with nanochat's Python.

Its own training script runs unchanged. This only listens to the line that it prints at each step.
"""

import argparse
import json
import os
import random
import runpy
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from filelock import FileLock
from race_score import bits_per_byte, read_texts
from turns import turn

PIECE_CHARS = 2300  # Its loader crops whatever is longer than a row.
BEST_ON_A_CPU = (
    "--depth=2 --head-dim=64 --max-seq-len=512 --device-batch-size=8 --total-batch-size=4096 "
    "--num-iterations=2100"
)
ALWAYS = "--window-pattern=L --eval-every=-1 --core-metric-every=-1 --sample-every=-1"
UNTIMED_STEPS, WARMUP_STEPS = 11, 40


def prepare(race, out, vocab):
    if (out / "tokenizer" / "token_bytes.pt").exists():
        return
    books, folder = read_texts(race / "train.jsonl"), out / "base_data_climbmix"
    pieces = [book[at : at + PIECE_CHARS] for book in books for at in range(0, len(book), PIECE_CHARS)]
    random.Random(0).shuffle(pieces)
    folder.mkdir(parents=True, exist_ok=True)
    # It keeps the last shard for validation, which the race does not use.
    for index, texts in enumerate((pieces, pieces[:1])):
        pq.write_table(pa.table({"text": texts}), folder / f"shard_{index:05d}.parquet", row_group_size=1024)
    command = [sys.executable, "-m", "scripts.tok_train", f"--vocab-size={vocab}"]
    subprocess.run(command, stdout=sys.stderr, check=True)


class Listener:
    def __init__(self, options, waiting):
        self.options, self.waiting, self.times, self.script = options, waiting, [], {}

    def __call__(self, line="", **_):
        print(line)
        if not str(line).startswith("step "):
            return
        self.script = script = sys._getframe(1).f_globals
        done, untimed = script["step"] + 1, 1 if self.options.time_steps else UNTIMED_STEPS
        if done == untimed:
            self.waiting.enter_context(turn())
        elif done > untimed:
            self.times.append(script["dt"])
        if self.options.seconds and done == WARMUP_STEPS:
            # Until now the learning rate has not depended on the run's length.
            script["num_iterations"] = UNTIMED_STEPS + round(self.options.seconds / median(self.times))
        if len(self.times) == self.options.time_steps:
            raise StopIteration


def main(options):
    os.environ["NANOCHAT_BASE_DIR"] = str(options.out)
    with FileLock(options.out / "prepare.lock"):
        prepare(options.race, options.out, options.vocab)
    sys.path.insert(0, str(Path.cwd()))
    from nanochat import common

    sys.argv[1:] = [*options.flags.split(), *ALWAYS.split(), f"--model-tag={os.getpid()}"]
    with ExitStack() as waiting:
        common.print0 = listener = Listener(options, waiting)
        try:
            runpy.run_module("scripts.base_train")
        except StopIteration:
            result = {"memory_gb": torch.cuda.max_memory_allocated() / 1e9}
        else:
            model, tokenizer = listener.script["orig_model"].eval(), listener.script["tokenizer"]
            texts, start = read_texts(options.race / "heldout.jsonl"), tokenizer.get_bos_token_id()
            score = bits_per_byte(
                texts, tokenizer.encode, start, lambda ids: model(ids.to(model.get_device()))
            )
            tokens = listener.script["step"] * listener.script["total_batch_size"]
            result = {"seconds": sum(listener.times), "tokens": tokens, "bpb": score}
    return result | {"tokens_per_second": listener.script["total_batch_size"] / median(listener.times)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", type=Path)
    parser.add_argument("out", type=Path, help="runs with one vocabulary can share it")
    parser.add_argument("--vocab", type=int, default=4096)
    parser.add_argument("--flags", default=BEST_ON_A_CPU, help="for its training script")
    parser.add_argument("--seconds", type=float, help="fit the number of steps to this time")
    parser.add_argument("--time-steps", type=int, help="only time this many steps, on a GPU")
    with redirect_stdout(sys.stderr):
        measured = main(parser.parse_args())
    print(json.dumps(measured))
