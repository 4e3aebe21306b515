"""`eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from erstwhile.artifacts import Manifest, Vintage, claim, find_manifest, fingerprint_file, write_text
from erstwhile.corpus.texts import CorpusTexts, open_texts
from erstwhile.errors import UserError
from erstwhile.evals.bpb import bits_per_byte
from erstwhile.evals.settings import EvalSettings
from erstwhile.inference.local import LocalModel
from erstwhile.model.folder import WEIGHTS, find_model
from erstwhile.train.folder import EXPORTED_CORPUS

CORPUS_SAMPLE_MB = 2


def evaluate(
    model: Path, settings: EvalSettings, out: Path | None = None, *, overwrite: bool = False
) -> dict[str, Any]:
    """Each measure by name. `out` keeps them with a record for each passage, and spares a second scoring."""
    folder = find_model(model)
    if settings.heldout is None:
        raise UserError(
            "Say what to score on with --heldout: a corpus folder, or a JSONL file of unseen text."
        )
    texts, made = open_texts(settings.heldout), find_manifest(folder)
    is_corpus = isinstance(texts, CorpusTexts)
    max_mb = settings.max_mb or (CORPUS_SAMPLE_MB if is_corpus else None)

    def measure() -> tuple[dict[str, Any], list[dict[str, Any]]]:
        score = asdict(
            bits_per_byte(LocalModel.open(folder, settings.device), texts, max_mb and max_mb * 1e6)
        )
        records = score.pop("passages")
        inputs = made.inputs if made else {}
        seen = texts.fingerprint in ([inputs.get(EXPORTED_CORPUS)] if is_corpus else inputs.values())
        return {"bpb": score | {"trained_on": seen}}, records

    if out is None:
        return measure()[0]
    request = Manifest(
        kind="report card",
        vintage=made.vintage if made else Vintage(),
        settings=settings.model_dump(mode="json", exclude={"heldout", "device"}, exclude_defaults=True),
        inputs={"model": fingerprint_file(folder / WEIGHTS), "heldout": texts.fingerprint},
    )
    with claim(out, request, overwrite=overwrite) as output:
        if not output.finished:
            scores, records = measure()
            write_text(out / "bpb.jsonl", "".join(json.dumps(record) + "\n" for record in records))
            output.finish(scores)
        return output.manifest.facts


def describe_scores(scores: dict[str, Any]) -> str:
    bpb = scores["bpb"]
    warning = " The model was trained on this very text, so that is no test." if bpb["trained_on"] else ""
    return (
        f"{bpb['value']:.4f} bits per byte (95% interval {bpb['low']:.4f} to {bpb['high']:.4f}, over "
        f"{bpb['over']}), on {bpb['bytes']:,} bytes of {bpb['documents']:,} documents.{warning}"
    )
