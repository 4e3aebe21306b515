"""Explains what became of one document."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from erstwhile.corpus.document import Failure
from erstwhile.corpus.store import SCHEMAS, Corpus, TableName
from erstwhile.errors import UserError

SUGGESTIONS = 8
_NAMES = ["id", "source", "title"]
_BULKY = {"text", "page_starts", "digest", "work"}
_FATES: dict[TableName, str] = {"documents": "kept", "dropped": "dropped"}

Test = Callable[[pa.Table], pa.ChunkedArray]


def explain(corpus: Path | str, name: str) -> dict[str, Any]:
    """The `verdict` on a document (kept, dropped or unreadable), with all that is stored about it.

    `name` is its id, or a part of its id, path or title that no other document has.
    """
    store = Corpus(corpus)
    name = name.encode(errors="replace").decode()
    failures = [Failure(**failure) for failure in store.failures()]
    document = _document(store, name)
    if document is None:
        known = _containing(store, f"/{name}\n") or _containing(store, name)
        unread = [
            failure for failure in failures if name.lower() in f"{failure.source}:{failure.line}".lower()
        ]
        if unread and not known:
            return {"id": name, "verdict": "unreadable", "failures": [asdict(failure) for failure in unread]}
        if len(known) != 1 or not (document := _document(store, known[0])):
            raise UserError(_not_found(store, name, known))

    def is_copy(rows: pa.Table) -> pa.ChunkedArray:
        return pc.starts_with(
            pc.binary_join_element_wise(rows["evidence"], "", ";"), f"a copy of {document['id']};"
        )

    cuts = _rows(store, "cuts", SCHEMAS["cuts"].names, lambda rows: pc.equal(rows["id"], document["id"]))
    copies = _rows(store, "dropped", ["id", "rule", "evidence"], is_copy)
    return {**document, "cutoff": store.manifest.vintage.cutoff, "cuts": list(cuts), "copies": list(copies)}


def _rows(corpus: Corpus, table: TableName, columns: list[str], test: Test) -> Iterator[dict[str, Any]]:
    for batch in corpus.batches(table, columns):
        yield from batch.filter(test(batch)).to_pylist()


def _document(corpus: Corpus, name: str) -> dict[str, Any] | None:
    for table, verdict in _FATES.items():
        columns = [column for column in SCHEMAS[table].names if column not in _BULKY]
        for row in _rows(corpus, table, columns, lambda rows: pc.equal(rows["id"], name)):
            return {"id": name, "verdict": verdict, **row}
    return None


def _containing(corpus: Corpus, part: str) -> list[str]:
    """The ids of the first few documents that have it in their id, path or title."""
    found: list[str] = []
    for table in _FATES:
        for batch in corpus.batches(table, _NAMES):
            names = pc.binary_join_element_wise(*batch.columns, "", "\n", null_handling="replace")
            wanted = pc.match_substring(pc.utf8_lower(names), part.lower())
            found += batch["id"].filter(wanted)[:SUGGESTIONS].to_pylist()
            if len(found) >= SUGGESTIONS:
                return found[:SUGGESTIONS]
    return found


def _not_found(corpus: Corpus, name: str, known: list[str]) -> str:
    if known:
        return f"More than one document goes by {name!r}. Give one id, such as:\n  " + "\n  ".join(known)
    some = next(corpus.batches("documents", ["id"]))["id"][:1000].to_pylist()
    example = (get_close_matches(name[:200], some, 1) or some)[0]
    return (
        f"No document in {corpus.path} has {name!r} in its id, path or title. "
        f"Give an id as `corpus search` and the report show them, such as {example}"
    )
