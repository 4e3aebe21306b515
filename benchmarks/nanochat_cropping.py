"""The share of tokens that nanochat's own loader crops from our export, and from other ways to cut books.

python benchmarks/nanochat_cropping.py CORPUS TOKENIZER.json NANOCHAT_CHECKOUT
"""

import os
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from erstwhile.corpus.exports.nanochat import export_nanochat
from erstwhile.corpus.passages import passages
from erstwhile.corpus.store import Corpus

CONTEXT, ROWS = 2048, 2000


class Counting:
    """What the loader needs of a tokenizer. It notes the length of each piece."""

    def __init__(self, path):
        self.tokenizer, self.lengths = Tokenizer.from_file(path), []

    def get_bos_token_id(self):
        return 0

    def encode(self, texts, prepend, num_threads):
        pieces = [
            [prepend, *found.ids]
            for found in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        ]
        self.lengths += map(len, pieces)
        return pieces


def report(name, tokenizer):
    from nanochat.dataloader import tokenizing_distributed_data_loader_with_state_bos_bestfit as load

    counting = Counting(tokenizer)
    loader = load(counting, ROWS, CONTEXT, "train", device="cpu")
    next(loader)
    lengths = counting.lengths
    taken = sum(lengths) - sum(map(len, loader.gi_frame.f_locals["doc_buffer"]))
    too_long = sum(length > CONTEXT + 1 for length in lengths)
    print(
        f"{name}: {1 - ROWS * (CONTEXT + 1) / taken:.1%} of tokens cropped; "
        f"{too_long} of {len(lengths):,} pieces too long for a row; "
        f"the mean token is in a piece of {sum(n * n for n in lengths) / sum(lengths):.0f}"
    )


def main(corpus, tokenizer, checkout):
    with TemporaryDirectory() as folder:
        os.environ["NANOCHAT_BASE_DIR"] = folder
        sys.path.insert(0, checkout)
        shards = Path(folder, "base_data_climbmix")
        export_nanochat(corpus, shards, context=CONTEXT)
        report("our export", tokenizer)
        for size in (2048, 6144):
            texts = Corpus(corpus).texts("train")
            pieces = [piece.decode() for text in texts for _, piece in passages(text.encode(), size)]
            table = pa.table({"text": random.Random(0).sample(pieces, min(len(pieces), 30_000))})
            pq.write_table(table, shards / "shard_00000.parquet", row_group_size=1024)
            report(f"pieces of up to {size:,} bytes", tokenizer)


if __name__ == "__main__":
    main(*sys.argv[1:])
