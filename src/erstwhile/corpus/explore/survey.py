"""What a corpus holds and what it lost, gathered a batch at a time."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erstwhile.corpus.sources import collections, shared_folder
from erstwhile.corpus.store import Corpus, TableName

EDGES = {
    **dict.fromkeys(("ocr", "source_ocr", "tokenizability", "alphanumeric"), np.linspace(0, 1, 201)),
    "log_prior": np.linspace(-25, 0, 251),
    "words": np.linspace(0, 8, 81),  # In powers of ten.
}
"""The bins of each score's histogram."""
EXAMPLES = 6
EXAMPLE_CHARACTERS = 500


@dataclass
class Tally:
    documents: Counter[Any] = field(default_factory=Counter)
    bytes: Counter[Any] = field(default_factory=Counter)

    def add(self, keys: pa.Array | pa.ChunkedArray, sizes: pa.ChunkedArray) -> None:
        sums = pa.table({"key": keys, "bytes": sizes}).group_by("key", use_threads=False)
        for row in sums.aggregate([("bytes", "sum"), ("bytes", "count")]).to_pylist():
            self.documents[row["key"]] += row["bytes_count"]
            self.bytes[row["key"]] += row["bytes_sum"]


@dataclass
class Survey:
    decades: Tally = field(default_factory=Tally)
    subjects: Tally = field(default_factory=Tally)
    languages: Tally = field(default_factory=Tally)
    sources: Tally = field(default_factory=Tally)
    date_bases: Tally = field(default_factory=Tally)
    histograms: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    """How many documents lie in each bin of EDGES."""
    words: int = 0
    tokens: float = 0
    """An estimate, from the words and their tokenizability."""


def survey(corpus: Corpus, table: TableName = "documents") -> Survey:
    """Of the kept documents, or of the dropped ones."""
    found, folder = Survey(), shared_folder(corpus)
    for batch in corpus.batches(
        table, ["source", "year", "date_basis", "subject", "language", "bytes", *EDGES]
    ):
        for tally, keys in (
            (found.decades, pc.multiply(pc.divide(batch["year"], 10), 10)),
            (found.subjects, batch["subject"]),
            (found.languages, batch["language"]),
            (found.sources, collections(folder, batch["source"])),
            (found.date_bases, batch["date_basis"]),
        ):
            tally.add(keys, batch["bytes"])
        words = batch["words"].to_numpy()
        found.words += int(words.sum())
        found.tokens += float(np.sum(1.25 * words / np.maximum(batch["tokenizability"].to_numpy(), 0.01)))
        for name, edges in EDGES.items():
            scores = np.log10(np.maximum(words, 1)) if name == "words" else batch[name].drop_null().to_numpy()
            counts, _ = np.histogram(np.clip(scores, edges[0], edges[-1]), edges)
            found.histograms[name] = found.histograms.get(name, 0) + counts
    return found


def sample_removals(corpus: Corpus, table: TableName) -> dict[str, list[dict[str, Any]]]:
    """For each rule, a seeded random sample of all that it `dropped`, or of all its `cuts`."""
    text, extra = ("text", ["page"]) if table == "cuts" else ("excerpt", ["title", "year"])
    chance = np.random.default_rng(0)
    best: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for batch in corpus.batches(table, ["id", "rule", "evidence", *extra, text]):
        lots = chance.random(len(batch))
        for rule in batch["rule"].unique().to_pylist():
            rows = np.flatnonzero(pc.equal(batch["rule"], rule).to_numpy())
            rows = rows[np.argsort(lots[rows])[:EXAMPLES]]
            for row, lot in zip(batch.take(rows).to_pylist(), lots[rows], strict=True):
                whole = row.pop(text).strip()
                shown = whole[:EXAMPLE_CHARACTERS] + "…" * (len(whole) > EXAMPLE_CHARACTERS)
                best[rule].append({**row, "lot": lot, "text": shown})
            best[rule] = sorted(best[rule], key=lambda row: row["lot"])[:EXAMPLES]
    return best
