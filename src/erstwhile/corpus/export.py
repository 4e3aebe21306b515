"""Writes a corpus out as JSONL."""

from collections.abc import Iterator
from pathlib import Path

import orjson

from erstwhile.artifacts import Manifest, atomic, find_manifest, fingerprint_file, write_manifest
from erstwhile.corpus.store import Corpus, Split
from erstwhile.errors import UserError
from erstwhile.progress import progress

FIELDS = ["id", "year", "source", "title", "author", "subject", "split", "text"]


def export_jsonl(
    corpus: Path | str, out: Path | str, *, split: Split | None = None, overwrite: bool = False
) -> Manifest:
    """One row for each kept document. The manifest beside the file carries the cutoff onwards."""
    source, out = Corpus(corpus), Path(out)
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out a file's name, such as {out / 'corpus.jsonl'}.")
    kept = [count for side, count in source.summary()["kept"].items() if split in (None, side)]
    facts = {name: sum(count[name] for count in kept) for name in ("documents", "bytes")}
    with atomic(out) as scratch:
        with scratch.open("wb") as file, progress("Exporting", facts["documents"]) as bar:
            for rows in _rows(source, split):
                file.writelines(rows)
                bar.advance(len(rows))
        content = fingerprint_file(scratch)
        if not overwrite and out.exists() and out.stat().st_size and fingerprint_file(out) != content:
            held = "a different export" if find_manifest(out) else "something else"
            raise UserError(
                f"{out} already holds {held}. Choose another --out, or pass --overwrite to replace it."
            )
    manifest = Manifest(
        kind="corpus export",
        vintage=source.manifest.vintage,
        settings={"split": split},
        inputs={"corpus": str(source.manifest.fingerprint)},
        fingerprint=content,
        facts=facts,
    )
    write_manifest(out, manifest)
    return manifest


def _rows(corpus: Corpus, split: Split | None) -> Iterator[list[bytes]]:
    for batch in corpus.batches("documents", FIELDS):
        rows = (row for row in batch.to_pylist() if split in (None, row["split"]))
        yield [orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows]
