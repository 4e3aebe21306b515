"""Files of chat data: JSONL, with a manifest and a record of the dropped rows alongside."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from erstwhile.artifacts import (
    Manifest,
    OutOfDateError,
    Vintage,
    atomic,
    claim,
    differences,
    find_manifest,
    fingerprint,
    fingerprint_file,
    remove,
    write_manifest,
)
from erstwhile.era.detector import detector_for
from erstwhile.errors import UserError, require_path
from erstwhile.items.builtin import evaluation_texts
from erstwhile.synth.rows import Row
from erstwhile.synth.screening import Judged, screen, texts_in, wording
from erstwhile.synth.settings import ScreenSettings

KIND = "set of chat data"


def write_rows(
    out: Path,
    rows: Iterable[Row | Judged],
    *,
    vintage: Vintage,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str],
    screening: ScreenSettings,
    evaluation: Iterable[str] = (),
    overwrite: bool = False,
) -> Manifest:
    """Screen rows at the vintage's cutoff and write them, unless `out` already holds this very request.

    `evaluation` adds to the built-in items, which no row may ever repeat.
    """
    items = sorted({*evaluation_texts(), *evaluation, *texts_in(screening.evaluation)})
    checks = {"detector": detector_for(screening.anachronisms).fingerprint, "evaluation": fingerprint(items)}
    unchecked = screening.anachronisms.rule == "off"
    request = Manifest(
        kind=KIND,
        vintage=vintage.model_copy(update={"verified": vintage.verified and not unchecked}),
        settings={**screening.model_dump(mode="json", include={"anachronisms"}), **settings},
        inputs={**inputs, **checks},
    )
    own = screening.model_copy(update={"evaluation": ()})

    def write(kept: Path, dropped: Path) -> dict[str, Any]:
        return _write(screen(rows, vintage.cutoff, own, items), kept, dropped)

    return write_file(out, request, write, overwrite)


def write_file(
    out: Path, request: Manifest, write: Callable[[Path, Path], dict[str, Any]], overwrite: bool
) -> Manifest:
    """`write` fills a file of kept rows and one of dropped rows, and returns the manifest's facts."""
    if out.is_dir() or out.suffix.lower() not in (".jsonl", ".ndjson"):
        example = out / "rows.jsonl" if out.is_dir() else out.with_suffix(".jsonl")
        raise UserError(f"A {request.kind} is a JSONL file. Give --out a name such as {example}.")
    request = Manifest.model_validate_json(request.model_dump_json())
    if earlier := _reusable(out, request, overwrite):
        return earlier
    with claim(workshop(out), request, overwrite=True) as work:
        kept, dropped = work.path / "kept", work.path / "dropped"
        try:
            facts = write(kept, dropped)
        except UserError:
            remove(work.path)
            raise
        manifest = request.model_copy(update={"facts": facts, "fingerprint": fingerprint_file(kept)})
        # The manifest comes first: after a kill, rows without one would pass for the user's own.
        remove(out)
        write_manifest(out, manifest)
        for written, place in ((dropped, dropped_path(out)), (kept, out)):
            with atomic(place) as scratch:
                written.replace(scratch)
    remove(work.path)
    return manifest


def _reusable(out: Path, request: Manifest, overwrite: bool) -> Manifest | None:
    if not out.exists():
        return None
    earlier = find_manifest(out)
    changes = differences(earlier, request) if earlier else ["Erstwhile did not write it"]
    if earlier and earlier.fingerprint != fingerprint_file(out):
        changes.append("it has been edited")
    if changes and not overwrite and out.stat().st_size:
        raise OutOfDateError(out, request.kind, changes)
    return None if changes else earlier


def workshop(out: Path) -> Path:
    """Where the maker of `out`'s rows may keep finished pieces. They outlast a kill, not a new request."""
    return out.parent / f".{out.name}.work"


def dropped_path(out: Path) -> Path:
    """Not named .jsonl, so that no pattern hands the dropped rows to a trainer."""
    return out.with_name(f"{out.name}.dropped")


def provenance(path: Path) -> tuple[Vintage, str]:
    """The vintage and fingerprint of any file of rows. An edit leaves its cutoff unverified."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the files of chat data in it, as in {path / '*.jsonl'}.")
    content = fingerprint_file(require_path(path))
    manifest = find_manifest(path)
    if manifest is None:
        return Vintage(), content
    verified = manifest.vintage.verified and manifest.fingerprint == content
    return manifest.vintage.model_copy(update={"verified": verified}), content


def describe(manifest: Manifest, out: Path) -> str:
    facts = manifest.facts
    lines = [
        f"{out}: {facts['rows']:,} rows, {facts['pairs']:,} distinct pairs; {manifest.vintage.describe()}."
    ]
    lines += [f"{count:>10,}  {name}" for name, count in facts["categories"].items()]
    if facts["heldout"]:
        lines.append(f"{facts['heldout']:,} rows come from held-out works, and `finetune` leaves them out.")
    if facts["dropped"]:
        lines.append(f"Dropped, each with its evidence in {dropped_path(out)}:")
        lines += [f"{count:>10,}  {rule}" for rule, count in facts["dropped"].items()]
    return "\n".join(lines)


def _write(judged: Iterable[Judged], kept_path: Path, dropped_path: Path) -> dict[str, Any]:
    categories: Counter[str] = Counter()
    rules: Counter[str] = Counter()
    pairs: set[int] = set()
    heldout = 0
    with kept_path.open("wb") as kept, dropped_path.open("wb") as dropped:
        for row, rejection in judged:
            if rejection:
                rules[rejection.rule] += 1
                dropped.write(orjson.dumps(rejection._asdict() | {"row": row}) + b"\n")
                continue
            categories[row.category] += 1
            heldout += row.heldout
            pairs.update(map(wording, row.prompts, row.replies))
            kept.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    return {
        "rows": categories.total(),
        "pairs": len(pairs),
        "heldout": heldout,
        "categories": dict(categories.most_common()),
        "dropped": dict(rules.most_common()),
    }
