"""`erstwhile research`: experiments on a recipe."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Json, Minutes, Out, Overrides, Overwrite, Text, group, show
from erstwhile.cli.training import Steps, Tokens

if TYPE_CHECKING:
    from erstwhile.research.settings import Plan

app = group("Find what improves a recipe, without being fooled by noise.")

PlanFile = Annotated[Path, typer.Argument(help="A recipe with a [research] section.")]
Study = Annotated[Path, typer.Argument(help="A study's folder.")]
Workers = Annotated[int | None, typer.Option(help="Trials at once.  [default: one for each GPU]")]


def _load(path: Path, overrides: list[str] | None, **research: object) -> "Plan":
    from erstwhile.research.settings import load_plan

    given = [f"research.{name}={value}" for name, value in research.items() if value is not None]
    return load_plan(path, [*(overrides or ()), *given])


@app.command()
def noise(
    text: Text,
    out: Out,
    minutes: Minutes = None,
    tokens: Tokens = None,
    steps: Steps = None,
    seeds: Annotated[int | None, typer.Option(help="How many runs.  [default: 5]")] = None,
    depth: Annotated[int | None, typer.Option(help="Layers.  [default: by the budget]")] = None,
    heldout: Annotated[
        Path | None, typer.Option(help="A JSONL file to score on.  [default: part of TEXT]")
    ] = None,
    bundle: Annotated[Path | None, typer.Option(help="Score CORE too, on this bundle.")] = None,
    tasks: Annotated[str | None, typer.Option(help="Score CORE too, on these tasks, such as all.")] = None,
    recipe: Annotated[Path | None, typer.Option(help="Take the baseline from a recipe or plan.")] = None,
    workers: Workers = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Repeat a run over seeds, for the noise floor of each score."""
    from erstwhile.research.noise import measure_noise, plan_for
    from erstwhile.research.report import describe_noise

    flags = {
        "train.minutes": minutes,
        "train.tokens": tokens,
        "train.steps": steps,
        "train.model.depth": depth,
        "research.seeds": seeds,
        "research.heldout": heldout,
        "research.workers": workers,
        "core.bundle": bundle,
        "core.tasks": tasks,
    }
    facts = measure_noise(plan_for(text, recipe, flags, overrides or ()), out, overwrite=overwrite)
    show(facts, f"{describe_noise(facts['scores'])}\nThe report is {facts['report']}.", as_json)


@app.command()
def run(
    plan: PlanFile,
    out: Out,
    keep_open: Annotated[
        bool, typer.Option("--keep-open", help="Leave the sealed text unread, to try more later.")
    ] = False,
    workers: Workers = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Try a plan's changes one at a time. The same command again resumes."""
    loaded = _load(plan, overrides, workers=workers)

    from erstwhile.research.report import describe_study
    from erstwhile.research.study import run_study

    def ask(proposal: str) -> bool:
        return typer.confirm(f"{proposal}\nTry it?", default=None, err=True)

    attended = sys.stdin.isatty() and not as_json
    facts = run_study(loaded, out, keep_open=keep_open, ask=ask if attended else None, overwrite=overwrite)
    show(facts, describe_study(facts), as_json)


@app.command()
def approve(
    study: Study,
    decline: Annotated[bool, typer.Option("--decline", help="Turn it down instead.")] = False,
    as_json: Json = False,
) -> None:
    """Answer the proposal that a study has paused at."""
    from erstwhile.research.study import approve

    facts = approve(study, not decline)
    show(facts, f"{'Declined' if decline else 'Approved'}: {facts['name']}. Run the study again.", as_json)


@app.command()
def report(study: Study, as_json: Json = False) -> None:
    """Show where a study stands, and write its page again."""
    from erstwhile.research.report import describe_study, report

    facts = report(study)
    show(facts, describe_study(facts), as_json)


@app.command()
def sweep(
    plan: Annotated[Path, typer.Argument(help="A recipe or a plan.")],
    out: Out,
    depths: Annotated[str | None, typer.Option(help="Three or more.  [default: 2,3,4]")] = None,
    lengths: Annotated[
        str | None, typer.Option(help="Three or more multiples of the budget.  [default: 1,2,4]")
    ] = None,
    workers: Workers = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train several depths, and fit a scaling curve for `plan`."""
    grid = {"sweep.depths": depths and f"[{depths}]", "sweep.lengths": lengths and f"[{lengths}]"}
    loaded = _load(plan, overrides, workers=workers, **grid)

    from erstwhile.research.report import describe_sweep
    from erstwhile.research.sweep import sweep_depths

    facts = sweep_depths(loaded, out, overwrite=overwrite)
    show(facts, describe_sweep(facts), as_json)
