"""Totals a corpus's tables for its manifest, and puts the totals into words."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from erstwhile.corpus.store import TableName, read_batches

EXAMPLES = 3
EXAMPLE_CHARACTERS = 300

CURES = {
    "undated": (
        "Supply years: a `year` in each row (or --set read.columns.year=NAME), a manifest.csv in the folder "
        "with the columns file and year, or a year in each file's name."
    ),
    "after the cutoff": "Choose a later --cutoff, or correct the years.",
    "too early": "Lower the setting earliest.",
    "empty": "Check that the files hold text, and that read.columns.text names its column.",
    "language": "To keep every language, pass --set 'quality.languages=[]'.",
    "anachronism": "Check the years, or see the reasons with `erstwhile check FILE --cutoff YEAR`.",
}


def summarise(corpus: Path) -> tuple[dict[str, Any], str]:
    """The facts for the manifest, and a fingerprint of the kept texts, their order and their split."""
    read = {"documents": 0, "bytes": 0}
    kept = {split: {"documents": 0, "bytes": 0} for split in ("train", "heldout")}
    digest = xxhash.xxh3_128()
    for batch in read_batches(corpus, "documents", ["split", "bytes", "raw_bytes", "digest"]):
        _add(read, batch["raw_bytes"])
        for split, rows in _groups(batch, "split"):
            _add(kept[split], rows["bytes"])
        held = pc.equal(batch["split"], "heldout").to_numpy()
        digest.update((batch["digest"].to_numpy() ^ held.astype(np.uint64)).tobytes())
    for batch in read_batches(corpus, "dropped", ["raw_bytes"]):
        _add(read, batch["raw_bytes"])
    rules = [*_rules(corpus, "dropped", "drop", "excerpt"), *_rules(corpus, "cuts", "cut", "text")]
    rules.sort(key=lambda rule: -rule["bytes"])
    return {"read": read, "kept": kept, "rules": rules}, digest.hexdigest()


def describe(summary: Mapping[str, Any], examples: bool = False) -> str:
    def line(label: str, count: Mapping[str, Any]) -> str:
        return f"{label:<32}{count['documents']:>12,}{_size(count['bytes']):>12}"

    lines = [f"{'':<32}{'documents':>12}{'text':>12}", line("read", summary["read"])]
    verbs = {"drop": "dropped", "cut": "cut"}
    for rule in summary["rules"]:
        lines.append(line(f"  {verbs[rule['action']]}: {rule['rule']}", rule))
        for example in rule["examples"] if examples else ():
            lines.append(f"      {example['id']}: {(example['evidence'] or example['text'])[:100]!r}")
    lines += [
        line("kept for training", summary["kept"]["train"]),
        line("held out", summary["kept"]["heldout"]),
    ]
    if any(rule["rule"] == "undated" for rule in summary["rules"]):
        lines.append(f"The undated documents were left out. {CURES['undated']}")
    if (planted := summary.get("planted", {})).get("planted"):
        lines.append(
            f"Of {planted['planted']:,} planted later passages, {planted['recall']:.0%} were caught "
            f"({planted['low']:.0%} to {planted['high']:.0%})."
        )
    return "\n".join(lines)


def why_nothing_is_kept(summary: Mapping[str, Any]) -> str:
    drops = [rule for rule in summary["rules"] if rule["action"] == "drop"]
    lines = ["No document is left. These were dropped:"]
    for rule in drops:
        example = rule["examples"][0]
        cure = CURES.get(rule["rule"], "Loosen that setting.")
        instance = f"such as {example['id']}: {example['evidence'].rstrip('.')}"
        lines.append(f"  {rule['documents']:,} {rule['rule']}, {instance}. {cure}")
    return "\n".join(lines) if drops else "The sources hold no documents. Give files that have text in them."


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e5 else f"{count / 1e3:,.1f} kB"


def _add(total: dict[str, Any], sizes: pa.ChunkedArray, documents: int | None = None) -> None:
    total["documents"] += len(sizes) if documents is None else documents
    total["bytes"] += pc.sum(sizes, min_count=0).as_py()


def _groups(batch: pa.Table, column: str) -> Iterator[tuple[str, pa.Table]]:
    for value in batch[column].unique().to_pylist():
        yield value, batch.filter(pc.equal(batch[column], value))


def _rules(corpus: Path, table: TableName, action: str, text: str) -> list[dict[str, Any]]:
    totals: dict[str, dict[str, Any]] = {}
    for batch in read_batches(corpus, table, ["id", "rule", "evidence", "bytes", text]):
        for rule, rows in _groups(batch, "rule"):
            fresh = {
                "rule": rule,
                "action": action,
                "documents": 0,
                "passages": 0,
                "bytes": 0,
                "examples": [],
            }
            total = totals.setdefault(rule, fresh)
            ids = rows["id"].unique()
            _add(total, rows["bytes"], len(ids))
            total["passages"] += len(rows) * (action == "cut")
            for name in ids[: EXAMPLES - len(total["examples"])]:
                row = rows.slice(pc.index(rows["id"], name).as_py(), 1).to_pylist()[0]
                example = {
                    "id": row["id"],
                    "evidence": row["evidence"],
                    "text": row[text][:EXAMPLE_CHARACTERS],
                }
                total["examples"].append(example)
    return list(totals.values())
