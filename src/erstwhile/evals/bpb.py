"""Bits per byte on held-out text."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from erstwhile.corpus.texts import CorpusTexts, Texts
from erstwhile.errors import UserError
from erstwhile.evals.statistics import Estimate, ratio_of_sums
from erstwhile.inference.local import LocalModel
from erstwhile.progress import progress
from erstwhile.tokenizer.prepare import split_passages

PASSAGE_CHARS = 4_000
MIN_DOCUMENTS = 10
"""With fewer, the interval is over passages, and says nothing of other books."""
SCORED_AT_ONCE = 64


@dataclass(frozen=True)
class Passage:
    document: int
    start: int
    """In characters."""
    bytes: int
    bits: float


@dataclass(frozen=True)
class BitsPerByte(Estimate):
    over: str
    """What the interval resamples: documents or passages."""
    documents: int
    bytes: int
    passages: list[Passage]


def _passages(texts: Texts, share: float, chars: int = PASSAGE_CHARS) -> Iterator[tuple[int, int, str]]:
    """Cut by the text alone, so that every tokenizer is scored on the same bytes."""
    rng = random.Random(0)
    for document, text in enumerate(texts.read("heldout" if isinstance(texts, CorpusTexts) else "train")):
        start = 0
        for passage in split_passages(text, chars):
            if rng.random() < share:
                yield document, start, passage
            start += len(passage)


def bits_per_byte(model: LocalModel, texts: Texts, max_bytes: float | None = None) -> BitsPerByte:
    """Of a corpus its held-out side is scored, and of a JSONL file every row."""
    lengths = [len(text.encode()) for *_, text in _passages(texts, 1.0)]
    if not (size := sum(lengths)):
        raise UserError(
            f"{texts.path} has no held-out text. Give a JSONL file of text that the model has not seen."
        )
    share = min(1.0, max(max_bytes or size, 20 * PASSAGE_CHARS) / size)
    # A lone passage is cut up, or there would be nothing to resample.
    pending, scored = _passages(texts, share, PASSAGE_CHARS if len(lengths) > 1 else size // 5 + 1), []
    with progress("Scoring", size * share) as bar:
        while batch := list(islice(pending, SCORED_AT_ONCE)):
            for (document, start, text), nats in zip(
                batch, model.score([text for *_, text in batch]), strict=True
            ):
                scored.append(Passage(document, start, len(text.encode()), nats / math.log(2)))
                bar.advance(scored[-1].bytes)
    bits, sizes = np.array([(passage.bits, passage.bytes) for passage in scored]).T
    documents, units = np.unique([passage.document for passage in scored], return_inverse=True)
    if by_document := len(documents) >= MIN_DOCUMENTS:
        bits, sizes = np.bincount(units, bits), np.bincount(units, sizes)
    over = "documents" if by_document else "passages"
    estimate = vars(ratio_of_sums(bits, sizes))
    return BitsPerByte(
        **estimate, over=over, documents=len(documents), bytes=int(sizes.sum()), passages=scored
    )
