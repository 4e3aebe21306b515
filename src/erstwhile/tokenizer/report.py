"""`tokenizer report`: how well vocabularies spend their slots on one text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from erstwhile.corpus.texts import open_texts
from erstwhile.errors import UserError
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.prepare import FOREIGN, RULER, sample_passages
from erstwhile.tokenizer.shards import Encoder, batches

SAMPLE_BYTES = 100_000_000
_LONG_NUMBER = re.compile(r"[0-9]{3}")


@dataclass(frozen=True)
class TokenizerReport:
    name: str
    vocab: int
    bytes_per_token: float
    dead_rows: int
    """Tokens of two or more bytes that the text never uses."""
    number_tokens: int
    long_number_tokens: int
    """Those with three or more digits."""
    ruler_tokens: int
    junk_tokens: int
    """Tokens of two or more bytes with a character that English print has no use for."""
    byte_fallback_share: float
    """The share of the text's tokens that are only part of a character."""


def compare_tokenizers(paths: Sequence[Path], text: Path) -> list[TokenizerReport]:
    tokenizers = [Tokenizer(path) for path in paths]
    texts = open_texts(text)
    sample = list(sample_passages(texts.read(), SAMPLE_BYTES / max(1, texts.size), seed=1))
    if not sample:
        raise UserError(f"{text} has no text to measure on. Give a corpus or a JSONL file that has some.")
    return [_report(str(path), tokenizer, sample) for path, tokenizer in zip(paths, tokenizers, strict=True)]


def _report(name: str, tokenizer: Tokenizer, sample: list[str]) -> TokenizerReport:
    encoder, pieces = Encoder(tokenizer), tokenizer.pieces
    uses = np.zeros(tokenizer.size, np.int64)
    for batch in batches(sample):
        uses += np.bincount(encoder.encode(batch)[0], minlength=tokenizer.size)
    lengths = np.array([len(piece) for piece in pieces])
    readable = [piece.decode(errors="ignore") for piece in pieces]
    partial = np.array([len(text.encode()) for text in readable]) < lengths
    merged = [text for text, length in zip(readable, lengths, strict=True) if length > 1]
    return TokenizerReport(
        name=name,
        vocab=tokenizer.size,
        bytes_per_token=float(uses @ lengths / uses.sum()),
        dead_rows=int(((uses == 0) & (lengths > 1)).sum()),
        number_tokens=sum(text.strip().isdecimal() for text in readable),
        long_number_tokens=sum(bool(_LONG_NUMBER.search(text)) for text in merged),
        ruler_tokens=sum(bool(RULER.search(text)) for text in merged),
        junk_tokens=sum(bool(FOREIGN.search(text)) for text in merged),
        byte_fallback_share=float(uses[partial].sum() / uses.sum()),
    )


def describe_reports(reports: Sequence[TokenizerReport]) -> str:
    rows = {
        "": "{name}",
        "vocabulary": "{vocab:,}",
        "bytes per token": "{bytes_per_token:.3f}",
        "dead rows": "{dead_rows:,}",
        "number tokens": "{number_tokens:,}",
        "  of 3+ digits": "{long_number_tokens:,}",
        "ruler tokens": "{ruler_tokens:,}",
        "junk tokens": "{junk_tokens:,}",
        "byte fallbacks": "{byte_fallback_share:.3%}",
    }
    return "\n".join(
        f"{title:<16}"
        + "".join(cell.format(**vars(each)).rjust(max(10, len(each.name) + 2)) for each in reports)
        for title, cell in rows.items()
    )
