"""`erstwhile train`, and the commands that branch and watch a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Json, Minutes, Out, Overrides, Overwrite, RecipeFile, Text, group, show

if TYPE_CHECKING:
    from erstwhile.train.sitting import Outcome

app = group("")

RunFolder = Annotated[Path, typer.Argument(help="A run's folder.")]
Tokens = Annotated[int | None, typer.Option(help="The budget, as tokens.")]
Steps = Annotated[int | None, typer.Option(help="The budget, as optimizer steps.")]


@app.command()
def train(
    text: Text,
    out: Out,
    minutes: Minutes = None,
    tokens: Tokens = None,
    steps: Steps = None,
    seed: Annotated[
        int | None, typer.Option(help="Decides the first weights and the order of the text.")
    ] = None,
    depth: Annotated[int | None, typer.Option(help="Layers.  [default: by the budget]")] = None,
    tokenizer: Annotated[
        Path | None, typer.Option(help="A tokenizer's folder.  [default: train one]")
    ] = None,
    cutoff: Annotated[int | None, typer.Option(help="Refuse any input from after this year.")] = None,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a model within a budget. The same command again resumes."""
    from erstwhile.errors import require_path
    from erstwhile.settings import resolve
    from erstwhile.tokenizer.training import TokenizerSettings
    from erstwhile.train.settings import TrainSettings

    flags = {
        "minutes": minutes,
        "tokens": tokens,
        "steps": steps,
        "seed": seed,
        "cutoff": cutoff,
        "model.depth": depth,
    }
    settings = resolve(TrainSettings, recipe=recipe, section="train", flags=flags, overrides=overrides or ())
    require_path(text, "Give a corpus folder or a JSONL file.")

    from erstwhile.train.pretrain import train

    chosen = tokenizer or resolve(TokenizerSettings, recipe=recipe, section="tokenizer")
    show_outcome(train(text, out, settings, tokenizer=chosen, overwrite=overwrite), as_json)


@app.command()
def resume(run: RunFolder, overrides: Overrides = None, as_json: Json = False) -> None:
    """Go on with any run, from its folder alone."""
    from erstwhile.settings import resolve
    from erstwhile.train.folder import TUNING_KIND, Run
    from erstwhile.train.settings import SittingSettings
    from erstwhile.train.sitting import resume

    settings = resolve(SittingSettings, section="train", overrides=overrides or ())
    if Run.open(run).manifest.kind == TUNING_KIND:
        from erstwhile.synth.tuning.finetune import resume

    show_outcome(resume(run, settings), as_json)


@app.command()
def anneal(
    run: RunFolder,
    step: Annotated[
        int | None, typer.Option("--from", help="The checkpoint's step.  [default: the newest]")
    ] = None,
    minutes: Minutes = None,
    tokens: Tokens = None,
    steps: Steps = None,
    out: Annotated[Path | None, typer.Option(help="Where to write.  [default: RUN-anneal-STEP]")] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Branch any checkpoint into a finished model."""
    from erstwhile.settings import resolve
    from erstwhile.train.branch import anneal
    from erstwhile.train.settings import RunSettings

    flags = {"minutes": minutes, "tokens": tokens, "steps": steps}
    settings = resolve(RunSettings, section="train", flags=flags, overrides=overrides or ())
    show_outcome(anneal(run, out, settings, step=step, overwrite=overwrite), as_json)


@app.command()
def extend(
    run: RunFolder,
    out: Out,
    step: Annotated[
        int | None, typer.Option("--from", help="The checkpoint's step.  [default: the last stable]")
    ] = None,
    minutes: Minutes = None,
    tokens: Tokens = None,
    steps: Steps = None,
    text: Annotated[
        Path | None, typer.Option(help="New text to go on with.  [default: the run's own]")
    ] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Branch a checkpoint into a longer run."""
    from erstwhile.settings import resolve
    from erstwhile.train.branch import extend
    from erstwhile.train.settings import RunSettings

    flags = {"minutes": minutes, "tokens": tokens, "steps": steps}
    settings = resolve(RunSettings, section="train", flags=flags, overrides=overrides or ())
    show_outcome(extend(run, out, settings, step=step, text=text, overwrite=overwrite), as_json)


@app.command()
def status(run: RunFolder, as_json: Json = False) -> None:
    """Show where a run stands."""
    from erstwhile.train.status import describe_status, run_status

    facts = run_status(run)
    show(facts, describe_status(facts), as_json)


@app.command()
def plot(
    runs: Annotated[list[Path], typer.Argument(help="Run folders.")],
    out: Annotated[Path, typer.Option(help="A .png, .svg or .pdf file.", show_default=False)],
    measures: Annotated[str, typer.Option("--show", help="Fields of the log.")] = "loss,bpb,learning_rate",
    along: Annotated[str, typer.Option(help="The field for the horizontal axis.")] = "tokens",
    as_json: Json = False,
) -> None:
    """Draw the curves of runs over each other."""
    from erstwhile.evals.curves import plot_runs

    show({"out": plot_runs(runs, out, measures.split(","), along)}, f"Wrote {out}.", as_json)


def show_outcome(outcome: "Outcome", as_json: bool) -> None:
    from erstwhile.train.processes import is_first_process

    if is_first_process():
        show(outcome.model_dump(), outcome.describe(), as_json)
