"""Text as token ids on disk: flat little-endian arrays, with the end token after each document."""

import json
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.artifacts import Manifest, atomic, claim, read_manifest
from erstwhile.corpus.store import Split
from erstwhile.corpus.texts import Texts, open_texts
from erstwhile.errors import UserError
from erstwhile.progress import Bar, progress
from erstwhile.tokenizer.codec import Tokenizer

Ids = NDArray[np.int64]

KIND = "token store"
BATCH_CHARS = 8_000_000
SHARD_BATCHES = 128
CHECKED_CHARS = 10_000
"""Of every batch, this much is encoded again by the reference library."""


class Encoder:
    """gigatoken's speed, with a sample of each batch held against `tokenizers`."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        import gigatoken

        described = json.loads(tokenizer.backend.to_str())
        # Without its special tokens, a book that spells one cannot produce it.
        described["added_tokens"] = [token for token in described["added_tokens"] if not token["special"]]
        described["post_processor"] = None
        try:
            self._fast = gigatoken.Tokenizer.from_json(json.dumps(described))
        except ValueError as error:
            raise UserError(
                f"{tokenizer.file} cannot be used ({error}). Use GPT-2's splitting rule."
            ) from None
        self._reference = tokenizer

    def encode(self, texts: list[str]) -> tuple[NDArray[np.uint32], Ids]:
        """All of the ids in one array, and how many belong to each text."""
        import awkward

        sample = _checked_sample(texts)
        rows = self._fast.encode_batch([*texts, *sample])
        if rows[len(texts) :].to_list() != self._reference.encode(sample):
            raise UserError(
                f"gigatoken and tokenizers give different ids with {self._reference.file}, so nothing was "
                "stored. Install the versions in constraints.txt, or use `erstwhile tokenizer train`."
            )
        rows = rows[: len(texts)]
        return awkward.to_numpy(awkward.flatten(rows)), awkward.to_numpy(awkward.num(rows))


def _checked_sample(texts: list[str], pieces: int = 10) -> list[str]:
    chosen = texts[:: -(-len(texts) // pieces)]
    return [text[len(text) // 2 :][: CHECKED_CHARS // len(chosen)] for text in chosen]


def batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch, chars = [], 0
    for text in texts:
        batch.append(text)
        chars += len(text)
        if chars >= BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def encode_text(text: Path | Texts, tokenizer: Tokenizer, out: Path, *, overwrite: bool = False) -> Manifest:
    """Make a token store: the ids of both splits, with a copy of the tokenizer."""
    texts = open_texts(text)
    request = Manifest(
        kind=KIND,
        vintage=texts.vintage,
        settings={},
        inputs={"text": texts.fingerprint, "tokenizer": tokenizer.fingerprint},
    )
    with claim(out, request, overwrite=overwrite) as output:
        if output.finished:
            return output.manifest
        tokenizer.save(out / "tokenizer")
        encoder = Encoder(tokenizer)
        dtype = np.dtype("<u2" if tokenizer.size <= 1 << 16 else "<u4")
        facts: dict[str, Any] = {"dtype": dtype.str, "name": texts.path.name}
        splits: tuple[Split, ...] = ("train", "heldout")
        for split in splits:
            with progress(f"Encoding {split} text", texts.size if split == "train" else None) as bar:
                paths = (out / f"{split}-{index:05d}.bin" for index in count())
                written = _write_split(batches(texts.read(split)), paths, encoder, tokenizer.end, dtype, bar)
                facts[split] = {path.name: path.stat().st_size // dtype.itemsize for path in written}
        return output.finish(facts)


def _write_split(
    pending: Iterator[list[str]], paths: Iterator[Path], encoder: Encoder, end: int, dtype: np.dtype, bar: Bar
) -> Iterator[Path]:
    for _, numbered in groupby(enumerate(pending), key=lambda item: item[0] // SHARD_BATCHES):
        path = next(paths)
        if path.exists():
            bar.advance(sum(len(text) for _, batch in numbered for text in batch))
        else:
            with atomic(path) as scratch, scratch.open("wb") as file:
                for _, batch in numbered:
                    ids, lengths = encoder.encode(batch)
                    file.write(np.insert(ids.astype(dtype), np.cumsum(lengths), end).data)
                    bar.advance(sum(map(len, batch)))
        yield path


class Tokens:
    """One split of a token store, read as a single long array."""

    def __init__(self, folder: Path, split: Split = "train") -> None:
        facts = read_manifest(folder, KIND).facts
        dtype, lengths = np.dtype(facts["dtype"]), facts[split]
        for name, length in lengths.items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != length * dtype.itemsize:
                raise UserError(f"{folder / name} is damaged. Delete {folder}, and it will be made again.")
        self._shards = [np.asarray(np.memmap(folder / name, dtype, "r")) for name in lengths]
        self._starts = np.cumsum([0, *lengths.values()], dtype=np.int64)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(self, start: int, length: int) -> Ids:
        """Past the last token, reading goes on from the first."""
        parts = []
        while length:
            start %= len(self)
            shard = int(self._starts.searchsorted(start, "right")) - 1
            parts.append(self._shards[shard][start - self._starts[shard] :][:length])
            start, length = start + len(parts[-1]), length - len(parts[-1])
        return np.concatenate(parts, dtype=np.int64)
