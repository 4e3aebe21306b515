"""Judges each scanned document on its own: by its date, its scores and its anachronisms."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from erstwhile.corpus import anachronisms
from erstwhile.corpus.batch import Flags, lists
from erstwhile.corpus.scan import Shard
from erstwhile.corpus.settings import CorpusSettings, QualitySettings
from erstwhile.era.dates import OPEN
from erstwhile.era.detector import detector_for
from erstwhile.words import Hashes

Test = tuple[str, Flags, Callable[[int], str]]
"""A rule, the documents that fail it, and the evidence against one of them."""

LATER_SPAN = pa.struct(
    [("start", pa.int64()), ("end", pa.int64()), ("year", pa.int16()), ("reason", pa.string())]
)

# All that the steps which compare documents need to know of each one.
ENTRY = np.dtype(
    [
        ("passed", np.bool_),
        ("id", np.uint64),
        ("wording", np.uint64),
        ("title", np.uint64),  # Of its title and author together; 0 unless it has both.
        ("bytes", np.int32),
        ("words", np.int32),
        ("ocr", np.float32),
        ("log_prior", np.float32),
    ]
)
Entries = NDArray[np.void]


def judge(shard: Shard, settings: CorpusSettings, verdicts: Path) -> Entries:
    """Write each document's `rule`, `evidence` and `later` spans to `verdicts`."""
    table = shard.table()
    found = anachronisms.select(_era_evidence(shard, table, settings), settings.cutoff, settings.anachronisms)
    tests = [
        *_date_tests(table, settings),
        *_quality_tests(table, settings.quality),
        ("anachronism", found.dropped, found.reasons.__getitem__),
    ]
    passed = np.ones(len(table), np.bool_)
    rules, evidence = np.full((2, len(table)), None, object)
    for rule, fails, explain in tests:
        rows = np.flatnonzero(fails & passed)
        passed[rows], rules[rows], evidence[rows] = False, rule, [explain(row) for row in rows.tolist()]

    spans = pa.array([(cut.start, cut.end, cut.year, cut.reason) for cut in found.cuts], LATER_SPAN)
    later = lists(np.array([cut.document for cut in found.cuts], np.int64), spans, len(table))
    judged = pa.table(
        {"rule": pa.array(rules, pa.string()), "evidence": pa.array(evidence, pa.string()), "later": later}
    )
    with pa.ipc.new_file(verdicts, judged.schema) as file:
        file.write_table(judged)

    entries = np.zeros(len(table), ENTRY)
    entries["passed"], entries["id"] = passed, hash_strings(table["id"])
    entries["title"] = hash_strings(
        pc.utf8_lower(pc.binary_join_element_wise(table["title"], table["author"], "\n"))
    )
    for name in ("wording", "bytes", "words", "ocr", "log_prior"):
        entries[name] = table[name].to_numpy()
    return entries


def hash_strings(strings: pa.Array | pa.ChunkedArray) -> Hashes:
    """0 stands for a null."""
    encoded = strings.cast(pa.binary()).to_pylist()
    return np.array([0 if text is None else xxhash.xxh3_64_intdigest(text) for text in encoded], np.uint64)


def _era_evidence(shard: Shard, table: pa.Table, settings: CorpusSettings) -> pa.Array:
    detector = detector_for(settings.anachronisms)
    if shard.facts()["detector"] == detector.fingerprint or not len(table):
        return table["era"].combine_chunks()
    return pa.concat_arrays([detector.scan_texts(texts) for texts in table["text"].chunks])


def _date_tests(table: pa.Table, settings: CorpusSettings) -> Iterator[Test]:
    years = table["year"].cast(pa.float32()).to_numpy()
    bases, quotes = table["date_basis"].to_numpy(), table["date_quote"].to_numpy()

    def dated(row: int) -> str:
        year = "with no last year" if years[row] == OPEN else int(years[row])
        return f'dated {year} by its {bases[row]}: "{quotes[row]}"'

    yield (
        "undated",
        np.isnan(years),
        lambda _: "no manifest, row, header, title page or file name gives a year",
    )
    yield "after the cutoff", years > settings.cutoff, dated
    if settings.earliest is not None:
        yield "too early", years < settings.earliest, dated


def _quality_tests(table: pa.Table, quality: QualitySettings) -> Iterator[Test]:
    def among(column: str, allowed: tuple[str, ...]) -> Test:
        values = table[column]
        outside = pc.and_(values.is_valid(), pc.invert(pc.is_in(values, pa.array(allowed, pa.string()))))
        setting = f"quality.{column}s is {', '.join(allowed)}"
        return column, outside.to_numpy() & bool(allowed), lambda row: f"it is {values[row]}, and {setting}"

    def beyond(rule: str, setting: str, values: NDArray[np.floating]) -> Test:
        limit = getattr(quality, setting)
        bound = np.float32(np.nan if limit is None else limit)
        fails = values < bound if setting.startswith("min") else values > bound
        return (
            rule,
            fails,
            lambda row: f"it has {round(float(values[row]), 3):g}, and quality.{setting} is {limit}",
        )

    names = "words", "ocr", "source_ocr", "tokenizability", "alphanumeric", "log_prior"
    words, ocr, source_ocr, tokenizability, alphanumeric, log_prior = (
        table[name].to_numpy() for name in names
    )
    yield "empty", words == 0, lambda _: "it has no words once cleaned"
    yield beyond("too short", "min_words", words)
    yield beyond("too long", "max_words", words)
    yield among("language", quality.languages)
    yield among("subject", quality.subjects)
    # The score rests on English words, and means little for a handful of them.
    measurable = pc.equal(table["language"], "en").fill_null(True).to_numpy() & (words >= 50)
    yield beyond("OCR score", "min_ocr", np.where(measurable, ocr, np.nan))
    yield beyond("source's OCR score", "min_source_ocr", source_ocr)
    yield beyond("OCR scores disagree", "max_ocr_disagreement", np.abs(ocr - source_ocr))
    yield beyond("tokenizability", "min_tokenizability", tokenizability)
    yield beyond("alphanumeric ratio", "min_alphanumeric", alphanumeric)
    yield beyond("log prior", "min_log_prior", log_prior)
    yield beyond("log prior", "max_log_prior", log_prior)
