"""Writes a corpus as the Parquet shards that nanochat trains on."""

import random
import string
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from erstwhile.artifacts import Manifest, atomic, claim
from erstwhile.corpus.passages import passages
from erstwhile.corpus.spill import regroup
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError
from erstwhile.progress import progress, say

SHARD_BYTES = 100_000_000
ROW_GROUP = 1024
LEAST_ROW_GROUPS = 64
"""nanochat deals a shard's row groups among its GPUs, and one that gets none waits for ever."""
SHORTEST = 64
BYTES_A_TOKEN = 3
"""Fewer than any vocabulary of a usual size takes for prose."""
SPARE_SHARE = 0.05

_PROSE = (string.ascii_lowercase + " ").encode()


def export_nanochat(
    corpus: Path | str, out: Path | str, *, context: int = 2048, overwrite: bool = False
) -> Manifest:
    """Shuffled pieces that fit nanochat's `--max-seq-len`. The last shard is the held-out text."""
    if context < SHORTEST:
        raise UserError(f"--context cannot be {context}. Give nanochat's --max-seq-len, {SHORTEST} or more.")
    source, out = Corpus(corpus), Path(out)
    request = Manifest(
        kind="nanochat export",
        vintage=source.manifest.vintage,
        settings={"context": context},
        inputs={"corpus": str(source.manifest.fingerprint)},
    )
    with claim(out, request, overwrite=overwrite) as output:
        if output.finished:
            return output.manifest
        kept = source.summary()["kept"]
        if not kept["heldout"]["documents"]:
            say(f"The corpus holds nothing out, so its last {SPARE_SHARE:.0%} is the validation shard.")
        shuffler = np.random.default_rng(0)
        rows: list[int] = []
        shards = kept["train"]["bytes"] // SHARD_BYTES + 1
        with progress("Exporting", 2 * sum(side["bytes"] for side in kept.values())) as bar:

            def dealt() -> Iterator[tuple[pa.Table, NDArray[np.int64]]]:
                for pieces, held in _pieces(source, context):
                    yield pieces, np.where(held, shards, shuffler.integers(shards, size=len(pieces)))
                    bar.advance(pieces.nbytes)

            for shard in regroup(dealt(), out):
                _write(shard, shuffler.permutation(len(shard)), out / f"shard_{len(rows):05}.parquet")
                rows.append(len(shard))
                bar.advance(shard.nbytes)
        if len(rows) < 2:
            raise UserError(
                f"{source.path} is too small to part into training and validation. Add more text."
            )
        say("Do not run `python -m nanochat.dataset`, as its scripts do: it adds modern shards to these.")
        documents = sum(side["documents"] for side in kept.values())
        return output.finish({"documents": documents, "pieces": sum(rows), "shards": len(rows)})


def split_to_fit(text: bytes, context: int, chance: random.Random) -> Iterator[bytes]:
    """Many pieces are short, since nanochat crops one whenever none fits what is left of a row."""
    longest = BYTES_A_TOKEN * context

    def aim() -> int:
        return SHORTEST + int((longest - SHORTEST) * chance.random() ** 2)

    for _, piece in passages(text, longest, aim):
        # Tables, formulas and other scripts may take a token for each byte.
        dense = len(piece.translate(None, _PROSE)) if len(piece) > context else 0
        if dense + (len(piece) - dense) / BYTES_A_TOKEN <= context:
            yield piece
        else:
            yield from (part for _, part in passages(piece, context, aim))


def _pieces(corpus: Corpus, context: int) -> Iterator[tuple[pa.Table, NDArray[np.bool_]]]:
    """Tables of pieces, and which of them are for validation."""
    kept, chance = corpus.summary()["kept"], random.Random(0)
    left = np.inf if kept["heldout"]["documents"] else (1 - SPARE_SHARE) * kept["train"]["bytes"]
    for batch in corpus.batches("documents", ["split", "text"]):
        pieces, held = [], []
        for side, text in zip(
            batch["split"].to_pylist(), batch["text"].cast(pa.large_binary()).to_pylist(), strict=True
        ):
            for piece in split_to_fit(text, context, chance):
                left -= len(piece) + 1
                pieces.append(piece)
                held.append(side == "heldout" or left < 0)
        yield pa.table({"text": pa.array(pieces, pa.string())}), np.array(held, np.bool_)


def _write(shard: pa.Table, order: NDArray[np.int64], path: Path) -> None:
    size = max(1, min(ROW_GROUP, len(shard) // LEAST_ROW_GROUPS))
    shard = shard.combine_chunks()
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, shard.schema, **options) as file:
        for start in range(0, len(order), size):
            file.write_table(shard.take(order[start : start + size]))
