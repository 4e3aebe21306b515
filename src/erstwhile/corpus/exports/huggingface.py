"""Writes a corpus as a Hugging Face data set: Parquet files for each split, and a card."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from erstwhile.artifacts import Manifest, atomic, claim, fingerprint, write_text
from erstwhile.corpus.explore.survey import survey
from erstwhile.corpus.sources import below, shared_folder
from erstwhile.corpus.store import DOCUMENTS, Corpus
from erstwhile.pages.render import size
from erstwhile.progress import Bar, progress

FILE_BYTES = 500_000_000
SPLITS = {"train": "train", "heldout": "validation"}
COLUMNS = {
    "id": "Unique in the data set.",
    "text": "The cleaned text. Blank lines part its paragraphs.",
    "title": "As the source gives it.",
    "author": "As the source gives it.",
    "year": "The latest credible year of this edition.",
    "date_basis": "Where that year was read.",
    "source": "The file that it was read from.",
    "identifiers": "Its names in catalogues and archives.",
    "language": "An ISO 639-1 code, where known.",
    "subject": "The source's subject, or else a guess from its words.",
    "ocr": "The estimated share of words that were read rightly.",
    "first_page": "The number of its first page, where the source has pages.",
    "page_starts": "Where each later page begins, in bytes of UTF-8.",
}

_SCHEMA = pa.schema([DOCUMENTS.field(name) for name in COLUMNS])
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B", "1B<n<10B")


def export_huggingface(corpus: Path | str, out: Path | str, *, overwrite: bool = False) -> Manifest:
    """A folder that `datasets.load_dataset` reads and `hf upload` publishes. It has whole documents."""
    source, out = Corpus(corpus), Path(out)
    request = Manifest(
        kind="Hugging Face export",
        vintage=source.manifest.vintage,
        settings={},
        inputs={"corpus": fingerprint(source.manifest.model_dump())},
    )
    with claim(out, request, overwrite=overwrite) as output:
        if output.finished:
            return output.manifest
        kept = {side: count for side, count in source.summary()["kept"].items() if count["documents"]}
        documents = sum(count["documents"] for count in kept.values())
        with progress("Exporting", documents) as bar:
            for side in kept:
                for number, batches in groupby(_numbered(source, side, bar), key=lambda pair: pair[0]):
                    _write(
                        (batch for _, batch in batches), out / "data" / f"{SPLITS[side]}-{number:05}.parquet"
                    )
        write_text(out / "README.md", _card(source, kept))
        return output.finish({"documents": documents})


def _numbered(corpus: Corpus, side: str, bar: Bar) -> Iterator[tuple[int, pa.Table]]:
    """Each batch of one split, with the number of its file."""
    folder, written = shared_folder(corpus), 0
    for batch in corpus.batches("documents", ["split", *COLUMNS]):
        batch = batch.filter(pc.equal(batch["split"], side)).select(_SCHEMA.names)
        if len(batch):
            # The data set may be published, and the folders above the sources are the user's own affair.
            place = _SCHEMA.get_field_index("source")
            yield written // FILE_BYTES, batch.set_column(place, "source", below(folder, batch["source"]))
            written += batch.nbytes
            bar.advance(len(batch))


def _write(batches: Iterable[pa.Table], path: Path) -> None:
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": ["year"]}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, _SCHEMA, **options) as file:
        for batch in batches:
            file.write_table(batch)


def _table(heading: str, rows: Iterable[tuple[str, int, int]]) -> str:
    lines = [f"| {name} | {documents:,} | {size(count)} |" for name, documents, count in rows]
    return "\n".join([f"| {heading} | Documents | Text |", "| --- | --: | --: |", *lines])


def _card(corpus: Corpus, kept: Mapping[str, Any]) -> str:
    """Only the project's own words and numbers go in, so nothing from a book can become markup."""
    found, vintage = survey(corpus), corpus.manifest.vintage
    documents = found.decades.documents.total()
    name = f"A corpus of {vintage.cutoff}" if vintage.verified else "A dated corpus"
    codes = [
        f'"{code}"' for code, _ in found.languages.bytes.most_common() if re.fullmatch("[a-z]{2}", code or "")
    ]
    files = "".join(f"\n  - split: {SPLITS[side]}\n    path: data/{SPLITS[side]}-*.parquet" for side in kept)
    columns = "\n".join(f"| `{column}` | {meaning} |" for column, meaning in COLUMNS.items())
    splits = [(SPLITS[side], count["documents"], count["bytes"]) for side, count in kept.items()]
    decades = [
        (f"{d}s", found.decades.documents[d], count) for d, count in sorted(found.decades.bytes.items())
    ]
    subjects = [(s, found.subjects.documents[s], count) for s, count in found.subjects.bytes.most_common()]
    verbs = {"drop": "Dropped", "cut": "Cut"}
    rules = [
        (f"{verbs[r['action']]}: {r['rule']}", r["documents"], r["bytes"]) for r in corpus.summary()["rules"]
    ]
    checked = (
        "Passages that a detector took for later writing were removed. It cannot catch every one."
        if vintage.verified
        else "The text was not checked for later passages, such as editors' notes."
    )
    return f"""\
---
pretty_name: {name}
language: [{", ".join(codes)}]
task_categories: [text-generation]
size_categories: [{_SIZES[bisect_right([10**power for power in range(3, 10)], documents)]}]
tags: [historical, erstwhile]
configs:
- config_name: default
  data_files:{files}
---

# {name}

{documents:,} documents and {found.words:,} words, each document dated {vintage.cutoff} or earlier. Built with
Erstwhile ({vintage.describe()}). The corpus's fingerprint is `{corpus.manifest.fingerprint}`.

{_table("Split", splits)}

All known copies of a work are on one side of the split.

## Columns

| Column | Meaning |
| --- | --- |
{columns}

## Contents

{_table("Decade", decades)}

{_table("Subject", subjects)}

## What was removed

{_table("Rule", rules) if rules else "Nothing."}

## Limits

- {checked}
- Years are the sources' own, and may be wrong. Errors of OCR remain.
- The texts hold the opinions and prejudices of their time.
- Each text stays under its source's terms. This card grants no licence.
"""
