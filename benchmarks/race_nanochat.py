"""nanochat's side of the race. race.py starts this inside the checkout, with nanochat's Python."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from race_score import bits_per_byte, read_texts

PIECE_CHARS = 2300  # Its loader crops whatever is longer than a row.
VOCABULARY = 4096
BEST_FLAGS = (
    "--depth=2 --head-dim=64 --window-pattern=L --max-seq-len=512 --device-batch-size=8 "
    "--total-batch-size=4096 --eval-every=-1 --core-metric-every=-1 --sample-every=-1"
)


def write_shards(books, folder):
    pieces = [book[at : at + PIECE_CHARS] for book in books for at in range(0, len(book), PIECE_CHARS)]
    random.Random(0).shuffle(pieces)
    folder.mkdir(parents=True, exist_ok=True)
    # It keeps the last shard for validation, which the race does not use.
    for index, texts in enumerate((pieces, pieces[:1])):
        pq.write_table(pa.table({"text": texts}), folder / f"shard_{index:05d}.parquet", row_group_size=1024)


def main(race, out, steps):
    os.environ["NANOCHAT_BASE_DIR"] = str(out)
    write_shards(read_texts(race / "train.jsonl"), out / "base_data_climbmix")
    for command in (
        f"scripts.tok_train --vocab-size={VOCABULARY}",
        f"scripts.base_train {BEST_FLAGS} --num-iterations={steps}",
    ):
        subprocess.run([sys.executable, "-m", *command.split()], check=True)

    sys.path.insert(0, str(Path.cwd()))
    from nanochat.checkpoint_manager import load_model

    model, tokenizer, meta = load_model("base", torch.device("cpu"), phase="eval")
    score = bits_per_byte(
        read_texts(race / "heldout.jsonl"), tokenizer.encode, tokenizer.get_bos_token_id(), model
    )
    # Its clock leaves out the first 11 steps, which include compiling.
    result = {"seconds": meta["loop_state"]["total_training_time"], "bpb": score}
    (out / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
