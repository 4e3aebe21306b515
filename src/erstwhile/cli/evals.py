"""The commands that judge a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Device, Json, Model, Overrides, Overwrite, RecipeFile, group, show

if TYPE_CHECKING:
    from erstwhile.evals.settings import EvalSettings

app = group("")

Heldout = Annotated[Path | None, typer.Option(help="A JSONL file of unseen text, or a corpus.")]
Only = Annotated[
    str | None,
    typer.Option(
        help="The measures to take, parted by commas: bpb, replies, logic, traps, period, hygiene, memory, "
        "unknowns, chat."
    ),
]
Cutoff = Annotated[int | None, typer.Option(help="The last year that it should know.  [default: its own]")]
Corpus = Annotated[Path | None, typer.Option(help="Its training text.  [default: that of its run]")]
Control = Annotated[str | None, typer.Option(help="A model that never saw that text, for memorisation.")]
Report = Annotated[
    Path | None, typer.Option(help="A folder for the report and records.  [default: the cache]")
]


def _eval_settings(
    recipe: Path | None, overrides: list[str] | None, only: str | None, device: str, **flags: object
) -> "EvalSettings":
    from erstwhile.evals.settings import EvalSettings
    from erstwhile.settings import resolve

    flags |= {"only": only and only.lower().replace(",", " ").split(), "device": _chosen(device)}
    return resolve(EvalSettings, recipe=recipe, section="eval", flags=flags, overrides=overrides or ())


def _chosen(device: str) -> str | None:
    """The default must not overrule a recipe."""
    return None if device == "auto" else device


@app.command("eval")
def evaluate(
    model: Model,
    heldout: Heldout = None,
    only: Only = None,
    cutoff: Cutoff = None,
    corpus: Corpus = None,
    control: Control = None,
    out: Report = None,
    device: Device = "auto",
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a model's report card: bits per byte, logic, period fit, hygiene, memorisation and chat."""
    settings = _eval_settings(
        recipe, overrides, only, device, heldout=heldout, cutoff=cutoff, corpus=corpus, control=control
    )

    from erstwhile.evals.card import describe_scores
    from erstwhile.evals.evaluate import evaluate

    scores = evaluate(model, settings, out, overwrite=overwrite)
    show(scores, describe_scores(scores), as_json)


@app.command()
def compare(
    models: Annotated[
        list[str], typer.Argument(help="Models, or folders that `eval` wrote. The baseline first.")
    ],
    heldout: Heldout = None,
    only: Only = None,
    cutoff: Cutoff = None,
    corpus: Corpus = None,
    out: Report = None,
    device: Device = "auto",
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Say whether models are better or worse than the first, paired item by item."""
    settings = _eval_settings(recipe, overrides, only, device, heldout=heldout, cutoff=cutoff, corpus=corpus)

    from erstwhile.evals.compare import compare, describe_comparison

    result = compare(models, settings, out, overwrite=overwrite)
    show(result, describe_comparison(result), as_json)


@app.command()
def audit(
    model: Model,
    cutoff: Cutoff = None,
    events: Annotated[
        Path | None, typer.Option(help="Your own events: JSONL or CSV, with year and text.")
    ] = None,
    false_alarm: Annotated[
        float | None, typer.Option(help="The chance that a clean model is said to leak.  [default: 0.01]")
    ] = None,
    out: Report = None,
    device: Device = "auto",
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Test whether a model knows facts from after its cutoff."""
    from erstwhile.evals.settings import AuditSettings
    from erstwhile.settings import resolve

    flags = {"cutoff": cutoff, "events": events, "false_alarm": false_alarm, "device": _chosen(device)}
    settings = resolve(AuditSettings, recipe=recipe, section="audit", flags=flags, overrides=overrides or ())

    from erstwhile.evals.audit.auditing import audit
    from erstwhile.evals.audit.report import describe_audit

    result = audit(model, settings, out, overwrite=overwrite)
    show(result, describe_audit(result), as_json)
