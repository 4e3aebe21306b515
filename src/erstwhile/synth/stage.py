"""The chat data of a recipe: all that can be made from its corpus with no model."""

from collections.abc import Iterable
from pathlib import Path

from erstwhile.artifacts import Manifest, find_manifest, fingerprint_file
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError
from erstwhile.synth.extract.extraction import extract
from erstwhile.synth.generators.generation import generate
from erstwhile.synth.merging import merge
from erstwhile.synth.settings import ChatSettings


def build_chat_data(
    corpus: Path,
    out: Path,
    settings: ChatSettings,
    evaluation: Iterable[str] = (),
    overwrite: bool = False,
    workers: int | None = None,
) -> list[Path]:
    """Bring the files in the folder `out` up to date, and return those that hold rows."""
    for path in out.glob("*.jsonl"):
        if (earlier := find_manifest(path)) and earlier.fingerprint != fingerprint_file(path):
            raise UserError(
                f"{path} has been edited, and the recipe would replace it. "
                "Move it elsewhere and name it in chat.imports, or delete it."
            )
    items = list(evaluation)
    made: dict[Path, Manifest] = {}
    for kind in ("qa", "dialogue"):
        if getattr(settings, kind):
            path = out / f"{kind}.jsonl"
            made[path] = extract(
                kind, corpus, path, settings, evaluation=items, workers=workers, overwrite=overwrite
            )
    if settings.generate:
        path = out / "generated.jsonl"
        made[path] = generate(corpus, path, settings, evaluation=items, overwrite=overwrite)
    if settings.imports:
        path, built = out / "imported.jsonl", Corpus(corpus).manifest
        settings = settings.model_copy(update=dict(settings.screening_of(built)))
        made[path] = merge(
            settings.imports, path, built.vintage.cutoff, settings, evaluation=items, overwrite=overwrite
        )
    return [path for path, manifest in made.items() if manifest.facts["rows"] > manifest.facts["heldout"]]
