"""The commands that judge a model."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.models import Device, Model
from erstwhile.cli.options import Json, Overrides, Overwrite, group, show

app = group("")


@app.command("eval")
def evaluate(
    model: Model,
    heldout: Annotated[Path | None, typer.Option(help="A JSONL file of unseen text, or a corpus.")] = None,
    only: Annotated[str | None, typer.Option(help="The measures to take, parted by commas: bpb.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the record of each passage.")] = None,
    device: Device = "auto",
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a model: bits per byte, with an interval."""
    from erstwhile.evals.settings import EvalSettings
    from erstwhile.settings import resolve

    flags = {"heldout": heldout, "only": only.split(",") if only else None, "device": device}
    settings = resolve(EvalSettings, section="eval", flags=flags, overrides=overrides or ())

    from erstwhile.evals.evaluate import describe_scores, evaluate

    scores = evaluate(model, settings, out, overwrite=overwrite)
    show(scores, describe_scores(scores), as_json)
