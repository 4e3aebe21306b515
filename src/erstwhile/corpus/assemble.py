"""Carries out the verdicts on one shard, and writes its part of each of the corpus's tables."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from erstwhile.artifacts import atomic
from erstwhile.corpus.batch import Batch, Positions, lists, moved
from erstwhile.corpus.repeats import flatten
from erstwhile.corpus.scan import Shard
from erstwhile.corpus.selection import Selection, unique_id
from erstwhile.corpus.store import CUTS, DOCUMENTS, DROPPED, EXCERPT, part_path
from erstwhile.words import Hashes

_SPANS = pa.schema(
    [
        ("row", pa.int64()),
        ("start", pa.int64()),
        ("end", pa.int64()),
        ("rule", pa.string()),
        ("evidence", pa.string()),
        ("not_before", pa.int16()),
    ]
)


def assemble(shard: Shard, verdicts: Path, selection: Selection, corpus: Path, part: int) -> None:
    table = _decided(shard.table(), pa.ipc.open_file(verdicts.read_bytes()).read_all(), selection)
    spans = _spans_to_cut(table, selection)
    dropped, cuts = [DROPPED.empty_table()], [_cleaning_cuts(table)]
    # The documents land last, so that they mark the part as whole.
    with atomic(part_path(corpus, "documents", part)) as scratch, _writer(scratch, DOCUMENTS) as file:
        first = 0
        for texts in table["text"].chunks:
            own = spans.slice(*_range(spans["row"].to_numpy(), first, first + len(texts)))
            documents, cut = _apply(table.slice(first, len(texts)), Batch.from_arrow(texts), own, first)
            stays = documents["rule"].is_null()
            if pc.any(stays).as_py():
                kept = documents.select(DOCUMENTS.names)
                file.write_table((kept if pc.all(stays).as_py() else kept.filter(stays)).cast(DOCUMENTS))
            dropped.append(_dropped(documents.filter(pc.invert(stays))))
            cuts.append(cut)
            first += len(texts)
        for name, pieces in (("dropped", dropped), ("cuts", cuts)):
            with atomic(part_path(corpus, name, part)) as other, _writer(other, pieces[0].schema) as writer:
                writer.write_table(pa.concat_tables(pieces))


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    repetitive = {"source", "language", "subject", "split", "rule", "date_basis", "dates.list.element.basis"}
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=sorted(repetitive),
        write_statistics=["id", "year", "split", "rule"],
    )


def _range(rows: Positions, first: int, last: int) -> tuple[int, int]:
    start, end = np.searchsorted(rows, [first, last]).tolist()
    return start, end - start


def _with(table: pa.Table, **columns: object) -> pa.Table:
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def _decided(scanned: pa.Table, judged: pa.Table, selection: Selection) -> pa.Table:
    rules, evidence, ids = judged["rule"], judged["evidence"], scanned["id"]
    if selection.dropped:
        rules, evidence = rules.to_numpy(), evidence.to_numpy()
        for row, verdict in selection.dropped.items():
            rules[row], evidence[row] = verdict
        rules, evidence = pa.array(rules, pa.string()), pa.array(evidence, pa.string())
    if selection.namesakes.any():
        ids = pa.array(map(unique_id, ids.to_pylist(), selection.namesakes.tolist()), pa.string())
    split = pc.if_else(selection.heldout, "heldout", "train")
    return _with(
        scanned,
        id=ids,
        rule=rules,
        evidence=evidence,
        later=judged["later"],
        split=split,
        work=selection.works,
    )


def _spans_to_cut(table: pa.Table, selection: Selection) -> pa.Table:
    """Later passages and repeated ones in the documents that stay, in order and disjoint."""
    later, rows = flatten(table["later"])
    start, end, year, reason = later.flatten()
    pieces = [[rows, start, end, pa.repeat("anachronism", len(rows)), reason, year]]

    repeats = selection.repeats
    if len(repeats.digests):
        passages, rows = flatten(table["passages"])
        digest, start, end = (field.to_numpy() for field in passages.flatten())
        which = np.minimum(np.searchsorted(repeats.digests, digest), len(repeats.digests) - 1)
        hit = (repeats.digests[which] == digest) & (repeats.keepers[which] != rows + selection.first)
        reasons = [
            f"it is in {count:,} documents, and stays in the first" for count in repeats.counts[which[hit]]
        ]
        rule, years = pa.repeat("repeated passage", len(reasons)), pa.nulls(len(reasons))
        pieces.append([rows[hit], start[hit], end[hit], rule, pa.array(reasons, pa.string()), years])

    spans = pa.concat_tables(pa.table(piece, _SPANS.names).cast(_SPANS) for piece in pieces)
    spans = spans.filter(table["rule"].is_null().take(spans["row"]))
    spans = spans.sort_by([("row", "ascending"), ("start", "ascending"), ("end", "descending")])
    rows, start, end = (spans[name].to_numpy() for name in ("row", "start", "end"))
    reached = np.concatenate([[0], np.maximum.accumulate(rows << 32 | end)])[:-1] - (rows << 32)
    return _with(spans, start=np.maximum(start, reached)).filter(end > reached)


def _apply(documents: pa.Table, batch: Batch, spans: pa.Table, first: int) -> tuple[pa.Table, pa.Table]:
    """The documents as they are stored, and the passages that were cut from them."""
    rows = spans["row"].to_numpy() - first
    starts, ends = (spans[edge].to_numpy() + batch.offsets[rows] for edge in ("start", "end"))
    turns, paged = flatten(documents["page_starts"])
    turns = turns.to_numpy() + batch.offsets[paged]
    pages = np.searchsorted(turns, starts, side="right") - np.searchsorted(paged, rows)
    texts = [
        batch.data[start:end].tobytes().decode().strip() for start, end in zip(starts, ends, strict=True)
    ]
    cuts = _cuts(
        documents,
        rows,
        pa.array(texts, pa.string()),
        pages,
        spans["rule"],
        spans["evidence"],
        spans["not_before"],
    )

    batch = batch.without(starts, ends)
    trimmed = pc.ascii_rtrim(batch.to_arrow(), "\n")
    sizes = pc.binary_length(trimmed).to_numpy()
    turns = np.minimum(moved(turns, starts, ends) - batch.offsets[paged], sizes[paged])
    emptied = (sizes == 0) & documents["rule"].is_null().to_numpy()
    if emptied.any():
        cause = np.minimum(np.searchsorted(rows, np.arange(len(sizes))), len(rows) - 1)
        rules = pc.if_else(emptied, spans["rule"].take(cause), documents["rule"])
        documents = _with(
            documents, rule=rules, evidence=pc.if_else(emptied, "all of it was cut", documents["evidence"])
        )
    page_starts = lists(paged, turns.astype(np.int32), len(sizes))
    return _with(
        documents, text=trimmed, bytes=sizes, page_starts=page_starts, digest=_digests(trimmed)
    ), cuts


def _digests(texts: pa.LargeStringArray) -> Hashes:
    data, offsets = Batch.from_arrow(texts)
    view, edges = data.data, offsets.tolist()
    return np.array([xxhash.xxh3_64_intdigest(view[a:b]) for a, b in pairwise(edges)], np.uint64)


def _dropped(documents: pa.Table) -> pa.Table:
    excerpts = pc.utf8_slice_codeunits(documents["text"], 0, EXCERPT)
    return _with(documents, excerpt=excerpts).select(DROPPED.names).cast(DROPPED)


def _cleaning_cuts(table: pa.Table) -> pa.Table:
    cuts, rows = flatten(table["cleaning"])
    rule, text, pages = cuts.flatten()
    return _cuts(table, rows, text, pages.to_numpy(), rule, pa.nulls(len(rows)), pa.nulls(len(rows)))


def _cuts(
    documents: pa.Table, rows: Positions, texts: pa.Array, pages: Positions, *why: pa.Array
) -> pa.Table:
    """`why` is the rule, the evidence and the year that the passage cannot be older than."""
    page = pc.add(documents["first_page"].take(rows), pages)
    columns = [documents["id"].take(rows), *why, page, pc.binary_length(texts), texts]
    return pa.table(columns, CUTS.names).cast(CUTS)
