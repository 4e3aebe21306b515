"""The costly half of a build: read, date, clean and score. It knows no cutoff and no threshold."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from erstwhile.artifacts import atomic, fingerprint
from erstwhile.corpus.batch import bounds
from erstwhile.corpus.clean.cleaning import clean
from erstwhile.corpus.dating import decide
from erstwhile.corpus.document import Document, Failure
from erstwhile.corpus.lean import seldom_collecting
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.unit import Unit
from erstwhile.corpus.scores import score
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.sketches import BINS, Signatures, sketch
from erstwhile.corpus.store import DATE
from erstwhile.era.detector import detector_for

VERSION = 1
"""Raise it when reading, cleaning or scoring changes, so that older scans are made again."""
SHARD_BYTES = 16 << 20
FILE_COST = 8 << 10
"""Opening a file costs about as much as reading this many bytes."""
BATCH_BYTES = 6 << 20
BATCH_DOCUMENTS = 20_000
LAST_PAGE = 10**9
"""A larger number in a column of pages is something else."""
_STRING = pa.string()


@dataclass(frozen=True)
class Shard:
    """The stored scan of some units. Its folder is named for all that it depends on."""

    folder: Path

    def table(self) -> pa.Table:
        """Mapped, so that a column costs memory only while it is read."""
        return pa.ipc.open_file(pa.memory_map(str(self.folder / "documents.arrow"))).read_all()

    def signatures(self) -> Signatures:
        """One row for each bin, one column for each document."""
        signatures: Signatures = np.load(self.folder / "signatures.npy", mmap_mode="r")
        return signatures

    def facts(self) -> dict[str, Any]:
        """`documents` counts them by source; then come the `failures` and the `detector`'s fingerprint."""
        return dict(json.loads((self.folder / "facts.json").read_bytes()))


def plan(units: Sequence[Unit], settings: CorpusSettings, folder: Path) -> dict[Shard, list[Unit]]:
    """Where a shard ends depends on its last unit's name, so that a new file changes few shards."""
    groups: list[list[Unit]] = [[]]
    size = 0
    for unit in units:
        cost = unit.size + FILE_COST
        groups[-1].append(unit)
        size += cost
        if (
            size >= 2 * SHARD_BYTES
            or xxhash.xxh3_64_intdigest(unit.name.encode(errors="replace")) % SHARD_BYTES < cost
        ):
            groups.append([])
            size = 0
    recipe = VERSION, settings.read.model_dump(mode="json"), settings.clean.model_dump(mode="json")
    return {
        Shard(folder / fingerprint(recipe, [(unit.name, unit.stamp) for unit in group])): group
        for group in groups
        if group
    }


def scan(shard: Shard, units: Sequence[Unit], settings: CorpusSettings) -> None:
    if shard.folder.exists():  # Its worker died between finishing and saying so.
        return
    failures: list[Failure] = []
    sources: Counter[str] = Counter()
    signatures = [np.empty((BINS, 0), np.uint16)]
    results = (result for unit in units for result in read(unit, settings.read))
    with seldom_collecting(), atomic(shard.folder) as folder:
        folder.mkdir()
        with pa.ipc.new_file(folder / "documents.arrow", warm_up(settings)) as file:
            for documents in _batches(results, failures):
                records, signed = _scan_batch(documents, settings)
                file.write_batch(records)
                signatures.append(signed.T.copy())
                sources.update([document.source for document in documents])
        np.save(folder / "signatures.npy", np.hstack(signatures))
        facts = {
            "documents": sources,
            "failures": [{"source": f.source, "line": f.line, "cause": f.cause} for f in failures],
            "detector": detector_for(settings.anachronisms).fingerprint,
        }
        (folder / "facts.json").write_text(json.dumps(facts))


def warm_up(settings: CorpusSettings) -> pa.Schema:
    """Scan one sentence. That loads tables and compiled code, which forked workers then share."""
    # Once it has freed a block this large, glibc reuses the pages of smaller ones.
    np.empty(30 << 20, np.uint8)
    text = "In 1850 a well-read cham-\npion of fuch and fome\n\f12\nwrote it."
    return _scan_batch([Document("", "", text)], settings)[0].schema


def _batches(results: Iterable[Document | Failure], failures: list[Failure]) -> Iterator[list[Document]]:
    documents, size = [], 0
    for result in results:
        if isinstance(result, Failure):
            failures.append(result)
            continue
        documents.append(result)
        size += len(result.text)
        if size >= BATCH_BYTES or len(documents) >= BATCH_DOCUMENTS:
            yield documents
            documents, size = [], 0
    if documents:
        yield documents


def _scan_batch(documents: list[Document], settings: CorpusSettings) -> tuple[pa.RecordBatch, Signatures]:
    provenance = _provenance(documents)
    cleaned = clean(documents, settings.clean)
    batch, words = cleaned.batch, cleaned.words
    sketches, signatures = sketch(batch, words)
    columns = {
        **provenance,
        **score(batch, words, documents),
        **sketches,
        "page_starts": cleaned.page_starts,
        "raw_bytes": cleaned.raw_bytes,
        "bytes": np.diff(batch.offsets) - 2,
        "long_s": cleaned.long_s.astype(np.int32),
        "cleaning": cleaned.cuts,
        "era": detector_for(settings.anachronisms).scan(batch.data, batch.offsets, words),
        "text": batch.to_arrow(),
    }
    return pa.record_batch(columns), signatures


def _provenance(documents: list[Document]) -> dict[str, pa.Array]:
    decided = [decide(document) for document in documents]
    stated = [date for document in documents for date in document.dates]
    fields = [_column([*map(attrgetter(field.name), stated)], field.type) for field in DATE]
    counts = np.array([len(document.dates) for document in documents])
    dates = pa.ListArray.from_arrays(bounds(counts), pa.StructArray.from_arrays(fields, fields=list(DATE)))
    pages = [document.first_page for document in documents]
    return {
        "id": _column([document.id for document in documents]),
        "source": _column([document.source for document in documents]),
        "title": _column([document.title for document in documents]),
        "author": _column([document.author for document in documents]),
        "year": pa.array([date and date.latest for date in decided], pa.int16()),
        "date_basis": _column([date and date.basis for date in decided]),
        "date_quote": _column([date and date.quote for date in decided]),
        "dates": dates,
        "identifiers": pa.array([document.identifiers for document in documents], pa.list_(pa.string())),
        "first_page": pa.array(
            [None if page and abs(page) > LAST_PAGE else page for page in pages], pa.int32()
        ),
        "source_subject": _column([document.subject for document in documents]),
        "source_ocr": pa.array([document.ocr_score for document in documents], pa.float32()),
    }


def _column(values: list[Any], kind: pa.DataType = _STRING) -> pa.Array:
    try:
        return pa.array(values, kind)
    except UnicodeEncodeError:  # A file's name need not be UTF-8.
        return pa.array([value and value.encode(errors="backslashreplace") for value in values], kind)
