"""Passages drawn at random from a corpus's training works, no two of which overlap."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from erstwhile.corpus.store import Corpus, page_at
from erstwhile.synth.rows import Source

BYTES_PER_WORD = 6
LEAST_AT_ONCE, MOST_AT_ONCE = 2000, 50_000
_COLUMNS = ("id", "title", "author", "year", "subject", "first_page", "page_starts")
_BREAKS = (re.compile(rb"\n\n+"), re.compile(rb"(?<=[a-z]{3}[.?!]) (?=[A-Z])"), re.compile(rb"\s"))


@dataclass(frozen=True)
class Passage:
    document: Mapping[str, Any]
    offset: int
    """In the bytes of the document's text."""
    text: str

    @property
    def fields(self) -> dict[str, object]:
        title, author, year = (self.document[name] for name in ("title", "author", "year"))
        return {
            "passage": self.text,
            "title": title or "untitled",
            "author": author or "unknown",
            "year": year,
        }

    @property
    def source(self) -> Source:
        return Source(
            self.document["id"], self.document["title"], page_at(self.document, self.offset), self.text
        )


def cut(document: Mapping[str, Any], data: bytes, cell: int, size: int) -> Passage:
    """The text from the first break in one cell of `size` bytes to the first in the next."""
    start, end = _break(data, cell * size, size), _break(data, (cell + 1) * size, size)
    return Passage(document, start, data[start:end].decode(errors="ignore").rstrip())


def _break(data: bytes, at: int, size: int) -> int:
    if at == 0 or at >= len(data):
        return at
    found = (pattern.search(data, at, at + size * 3 // 4) for pattern in _BREAKS)
    return next((match.end() for match in found if match), at)


class Passages:
    """Every cell of the corpus once, in an order that depends on the seed alone."""

    def __init__(self, corpus: Path, words: int, seed: int) -> None:
        self._corpus, self._size = Corpus(corpus), words * BYTES_PER_WORD
        table = self._corpus.table(columns=["split", "bytes"])
        sizes = np.where(table["split"].to_numpy() == "train", table["bytes"].to_numpy(), 0)
        self._firsts = np.append(0, np.cumsum(-(-sizes // self._size), dtype=np.int64))
        self._seed = seed

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __iter__(self) -> Iterator[Passage]:
        """A stride with no factor in common with the count visits each cell, and needs no table of them."""
        count, rng = len(self), np.random.default_rng(self._seed)
        stride = int(count * (0.618034 + rng.uniform(0, 1e-3))) or 1
        while count and np.gcd(stride, count) != 1:
            stride += 1
        done, at_once, first = 0, LEAST_AT_ONCE, int(rng.integers(max(1, count)))
        while done < count:
            cells = [(first + turn * stride) % count for turn in range(done, min(count, done + at_once))]
            found = dict(self._read(np.sort(cells)))
            yield from (found[cell] for cell in cells if found[cell].text)
            done, at_once = done + at_once, min(MOST_AT_ONCE, 4 * at_once)

    def _read(self, cells: np.ndarray) -> Iterator[tuple[int, Passage]]:
        owners, first = self._firsts.searchsorted(cells, "right") - 1, 0
        for batch in self._corpus.batches(columns=[*_COLUMNS, "text"]):
            wanted, read = slice(*owners.searchsorted([first, first + len(batch)])), None
            for owner, cell in zip(owners[wanted].tolist(), cells[wanted].tolist(), strict=True):
                if owner != read:
                    [document], read = batch.slice(owner - first, 1).to_pylist(), owner
                    data = document.pop("text").encode()
                yield cell, cut(document, data, cell - int(self._firsts[owner]), self._size)
            first += len(batch)
