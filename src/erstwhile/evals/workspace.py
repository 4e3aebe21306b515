"""Where an evaluation keeps its records and its report: the folder given, or else the user's cache."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from erstwhile.artifacts import Manifest, Output, claim, fingerprint, fingerprint_file, remove, write_manifest
from erstwhile.evals.records import Records
from erstwhile.inference.interface import Model

RECORDS = "records"
PAGE = "report.html"
_SPECIMEN = "In 1851, forty-two gentlemen (who'd never travelled) crossed the Mediterranean:\n“Voilà!”"


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "erstwhile"
    return Path(os.environ.get("ERSTWHILE_CACHE") or usual) / "evals"


def identity(model: Model) -> str:
    """All that a model's answers depend on: its weights, tokenizer and template, its device, our code."""
    patterns = ("config.json", "generation_config.json", "token*", "chat*", "meta_*.json")
    files = sorted(file for each in patterns if model.folder for file in model.folder.glob(each))
    described = [fingerprint_file(file) for file in files if file.is_file()]
    # A tokenizer may lie in other files, or in another folder, as nanochat's does.
    spelling = model.encode([_SPECIMEN]) if model.folder else None
    device = str(getattr(model, "device", ""))
    return fingerprint(model.fingerprint, described, spelling, device, version("erstwhile"))


@contextmanager
def workspace(
    model: Model,
    kind: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str],
    out: Path | None,
    overwrite: bool = False,
) -> Iterator[tuple[Output, Records]]:
    """Claim a folder. A model's records outlast a change of settings, so nothing is scored twice."""
    own = identity(model)
    request = Manifest(
        kind=kind, vintage=model.vintage, settings=dict(settings), inputs={"model": own, **inputs}
    )
    folder = out or cache_folder() / fingerprint(request.model_dump(mode="json"))[:16]
    # A server may have other weights or another template by now, so only unfinished work is taken up there.
    may_change = not model.folder
    with claim(folder, request, overwrite=overwrite, keep=[] if may_change else [RECORDS]) as output:
        if output.finished and (not out or (overwrite and may_change)):
            remove(folder / RECORDS)
            output.manifest = request
            write_manifest(folder, request)
        path = (folder if out or may_change else cache_folder()) / RECORDS / f"{own}.jsonl"
        for other in set((folder / RECORDS).glob("*.jsonl")) - {path}:
            remove(other)
        yield output, Records(None if output.finished else path)
