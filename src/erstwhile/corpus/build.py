"""From sources to a stored corpus: scan once, judge each document, compare them all, then write."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xxhash

from erstwhile.artifacts import (
    MANIFEST,
    PARTIAL,
    Manifest,
    Vintage,
    claim,
    find_manifest,
    fingerprint,
    remove,
)
from erstwhile.corpus.assemble import assemble
from erstwhile.corpus.failures import account_for_failures
from erstwhile.corpus.judge import judge
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.storage import is_remote
from erstwhile.corpus.readers.unit import Unit
from erstwhile.corpus.scan import Shard, plan, scan, warm_up
from erstwhile.corpus.selection import select
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import FAILURES, SCHEMAS, part_path, read_batches
from erstwhile.corpus.summary import summarise, why_nothing_is_kept
from erstwhile.corpus.workers import Workers, start_workers
from erstwhile.era.detector import detector_for
from erstwhile.errors import UserError
from erstwhile.progress import progress, say

SCAN = "scan"
PREVIEW_BYTES = 30 << 20
PREVIEW_UNIT_MB = 1

Sources = Sequence[str | Path]


def build_corpus(
    sources: Sources,
    out: Path | str,
    settings: CorpusSettings,
    *,
    workers: int | None = None,
    overwrite: bool = False,
) -> Manifest:
    """Finished work is reused: other thresholds, or another cutoff, do not read the sources again."""
    units = list_sources([str(source) for source in sources], settings.read)
    _refuse_inputs_within(Path(out), sources, settings)
    return _build(units, Path(out), settings, workers, overwrite, _authorship(sources))


def preview_corpus(
    sources: Sources, settings: CorpusSettings, *, workers: int | None = None
) -> dict[str, Any]:
    """The summary of a build from a sample drawn from throughout the sources. Nothing is left on disk."""
    fine = settings.model_copy(update={"read": settings.read.model_copy(update={"unit_mb": PREVIEW_UNIT_MB})})
    units = list_sources([str(source) for source in sources], fine.read)
    sample, size = set(), 0
    for unit in sorted(units, key=lambda unit: xxhash.xxh3_64_intdigest(unit.name.encode(errors="replace"))):
        if size < PREVIEW_BYTES:
            sample.add(unit.name)
            size += unit.size
    with TemporaryDirectory() as folder:
        sampled = [unit for unit in units if unit.name in sample]
        manifest = _build(sampled, Path(folder), fine, workers, False, Vintage())
    return {**manifest.facts, "sampled_share": size / max(1, sum(unit.size for unit in units))}


def _refuse_inputs_within(out: Path, sources: Sources, settings: CorpusSettings) -> None:
    era = settings.anachronisms
    for given in (*sources, *era.term_files, *filter(None, [era.census])):
        if not is_remote(str(given)) and out.resolve() in Path(given).expanduser().resolve().parents:
            raise UserError(
                f"{given} lies inside {out}, which a build replaces. Move it out, or choose another --out."
            )


def _authorship(sources: Sources) -> Vintage:
    """A build checks the age of text afresh, but that a model wrote some of it stays true."""
    paths = [Path(source).expanduser() for source in sources if not is_remote(str(source))]
    beside = [each for path in paths if path.is_dir() for each in path.rglob(f"*.{MANIFEST}")]
    files = [*paths, *(each.with_name(each.name.removesuffix(f".{MANIFEST}")) for each in beside)]
    known = [found.vintage for file in files if file.is_file() and (found := find_manifest(file))]
    return Vintage(
        modern_model=any(each.modern_model for each in known), synthetic=any(each.synthetic for each in known)
    )


def _build(
    units: list[Unit],
    out: Path,
    settings: CorpusSettings,
    workers: int | None,
    overwrite: bool,
    authorship: Vintage,
) -> Manifest:
    shards = plan(units, settings, out / SCAN)
    request = Manifest(
        kind="corpus",
        vintage=authorship.model_copy(
            update={"cutoff": settings.cutoff, "verified": settings.anachronisms.rule != "off"}
        ),
        settings=settings.model_dump(mode="json", exclude={"ray"}),
        inputs={
            "sources": fingerprint([shard.folder.name for shard in shards]),
            "detector": detector_for(settings.anachronisms).fingerprint,
        },
    )
    with claim(out, request, overwrite=overwrite, keep=[SCAN]) as output:
        if output.finished:
            return output.manifest
        with start_workers(workers, settings.ray, len(shards)) as run:
            _scan(shards, settings, run)
            failures = account_for_failures(list(shards), settings, out / FAILURES)
            _select_and_write(list(shards), settings, out, run)
        facts, content = summarise(out)
        if not facts["kept"]["train"]["documents"]:
            for name in (*SCHEMAS, FAILURES):  # So that other settings may be tried without --overwrite.
                remove(out / name)
            raise UserError(why_nothing_is_kept(facts))
        unused = {*(out / SCAN).iterdir()} - {shard.folder for shard in shards}
        for entry in (*unused, *out.glob(f"*/.*{PARTIAL}")):  # A killed worker leaves its scratch files.
            remove(entry)
        return output.finish({**facts, "failures": failures, **_planted(out, settings)}, content)


def _scan(shards: dict[Shard, list[Unit]], settings: CorpusSettings, run: Workers) -> None:
    sizes = {shard: sum(unit.size for unit in units) for shard, units in shards.items()}
    # The largest go first, so that no worker is left with one at the end.
    missing = sorted(
        (shard for shard in shards if not shard.folder.exists()), key=lambda shard: -sizes[shard]
    )
    total = sum(sizes.values())
    if len(missing) < len(shards):
        say(f"Reusing the scan of {len(shards) - len(missing):,} of {len(shards):,} shards.")
    if missing:
        warm_up(settings)
    with progress("Reading", total, total - sum(sizes[shard] for shard in missing)) as bar:
        for place, _ in run(scan, [(shard, shards[shard], settings) for shard in missing]):
            bar.advance(sizes[missing[place]])


def _select_and_write(shards: list[Shard], settings: CorpusSettings, out: Path, run: Workers) -> None:
    folder = out / SCAN / f".verdicts{PARTIAL}"
    folder.mkdir(parents=True)
    verdicts = [folder / f"{part}.arrow" for part in range(len(shards))]
    with progress("Judging", len(shards)) as bar:
        judged = dict(
            bar.over(run(judge, ((shard, settings, verdicts[part]) for part, shard in enumerate(shards))))
        )
    selections = select(shards, [judged.pop(part) for part in range(len(shards))], settings)
    missing = {part for part in range(len(shards)) if not part_path(out, "documents", part).exists()}
    tasks = (
        (shards[part], verdicts[part], selection, out, part)
        for part, selection in enumerate(selections)
        if part in missing
    )
    with progress("Writing", len(shards), len(shards) - len(missing)) as bar:
        for _ in run(assemble, tasks):
            bar.advance()


def _planted(out: Path, settings: CorpusSettings) -> dict[str, Any]:
    if not settings.anachronisms.plant:
        return {}
    from erstwhile.corpus.planting import planted_recall

    texts = (text for batch in read_batches(out, "documents", ["text"]) for text in batch["text"].to_pylist())
    return {"planted": planted_recall(texts, settings.cutoff, settings.anachronisms)}
