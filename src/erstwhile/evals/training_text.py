"""The text that a model was trained on: read back from its run, sampled, and searched for held-out text."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from erstwhile.artifacts import find_manifest, fingerprint
from erstwhile.corpus.store import Split
from erstwhile.corpus.texts import Texts
from erstwhile.progress import progress
from erstwhile.tokenizer import shards
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.train.settings import MAIN
from erstwhile.train.sources import BYTES_PER_TOKEN
from erstwhile.words import Hashes, Index, combine, split

BLOCK_TOKENS = 1 << 21
DOUBLINGS = 4
"""A shingle is 2 to this power of words: 16, which two works seldom share by chance."""
_BOUNDARY = b"\xff"  # It is in no UTF-8.


class RunTexts(Texts):
    """The token stores of a run, as text again."""

    def __init__(self, run: Path, stores: Sequence[Path]) -> None:
        manifests = [manifest for store in stores if (manifest := find_manifest(store))]
        self.path, self._stores, self.vintage = run, stores, manifests[0].vintage
        self.fingerprint = fingerprint([manifest.inputs["text"] for manifest in manifests])
        self.size = sum(len(shards.Tokens(store)) for store in stores) * BYTES_PER_TOKEN
        tokenizer = Tokenizer(stores[0] / "tokenizer")
        pieces = list(tokenizer.pieces)
        pieces[tokenizer.end] = _BOUNDARY
        self._pieces = pa.array(pieces, pa.binary())

    @classmethod
    def of(cls, folder: Path | None) -> "RunTexts | None":
        """Those of the run that made this model, if it lies beside it."""
        made = find_manifest(folder) if folder else None
        for run in (folder.parent, folder.parent / "train") if folder and made else ():
            stores = sorted((run / "tokens").glob("*"), key=lambda store: (store.name != MAIN, store.name))
            stores = [
                store for store in stores if (found := find_manifest(store)) and found.kind == shards.KIND
            ]
            if run / "tokens" / MAIN in stores and find_manifest(run / "model") == made:
                return cls(run, stores)
        return None

    def read(self, split: Split = "train") -> Iterator[str]:
        # Another source may be a selection of the main one, and would repeat its held-out works.
        for store in self._stores if split == "train" else self._stores[:1]:
            tokens, begun = shards.Tokens(store, split), list[bytes]()
            for start in range(0, len(tokens), BLOCK_TOKENS):
                *ended, rest = self._decode(tokens, start, min(BLOCK_TOKENS, len(tokens) - start))
                for part in ended:
                    yield b"".join([*begun, part]).decode(errors="replace")
                    begun.clear()
                begun.append(rest)

    def stretches(self, split: Split, count: int, chars: int) -> Iterator[str]:
        """From places spread evenly through the text, which need not all be read."""
        tokens = shards.Tokens(self._stores[0], split)
        for start in (
            np.linspace(0, len(tokens), count, endpoint=False, dtype=np.int64) if len(tokens) else ()
        ):
            yield max(self._decode(tokens, int(start), chars), key=len).decode(errors="ignore")

    def _decode(self, tokens: shards.Tokens, start: int, length: int) -> list[bytes]:
        taken = self._pieces.take(tokens.read(start, length))
        size = np.frombuffer(taken.buffers()[1], np.int32)[length]
        return bytes(taken.buffers()[2][: int(size)]).split(_BOUNDARY)


def excerpts(texts: Texts, split: Split, count: int, chars: int) -> list[str]:
    """Up to `count` stretches of about `chars` characters, from throughout, cut between words."""
    if isinstance(texts, RunTexts):
        chosen = [text[:chars] for text in texts.stretches(split, count, chars)]
    else:
        rng, chosen = random.Random(0), []
        stretches = (
            text[at : at + chars]
            for text in texts.read(split)
            for at in range(0, max(1, len(text) - chars + 1), chars)
        )
        for seen, stretch in enumerate(stretches):
            if (slot := seen if seen < count else rng.randrange(seen + 1)) < count:
                chosen[slot : slot + 1] = [stretch]
    return [text.partition(" ")[2].rpartition(" ")[0] for text in chosen if text.count(" ") >= 20]


def seen_shares(passages: Sequence[str], training: Texts) -> list[float]:
    """How much of each passage is in the training text, whatever its case, punctuation and line breaks."""
    shingles = [shingles_of(passage) for passage in passages]
    index = Index(np.unique(np.concatenate(shingles)))
    met = np.zeros(len(index.keys) + 1, bool)  # The last place takes the misses.
    with progress("Looking for the held-out text in the training text", training.size) as bar:
        for batch in shards.batches(training.read()):
            met[index.find(shingles_of("\n".join(batch)))] = True
            bar.advance(sum(map(len, batch)))
    return [float(met[index.find(each)].mean()) if len(each) else 0.0 for each in shingles]


def shingles_of(text: str) -> Hashes:
    hashes = split(text).hashes
    for width in (1 << power for power in range(DOUBLINGS)):
        hashes = combine(hashes[:-width], hashes[width:])  # type: ignore[arg-type,assignment]
    return hashes
