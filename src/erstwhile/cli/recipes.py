"""The commands that write, weigh and run a recipe."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Minutes, Out, Overrides, group, show

app = group("")

Recipe = Annotated[Path, typer.Argument(help="A TOML or JSON recipe.")]


@app.command()
def demo(out: Out = Path("demo"), minutes: Minutes = None, as_json: Json = False) -> None:
    """Train a model of 1899, from built-in text."""
    from erstwhile.pipeline.demo import demo

    results = demo(out, minutes)
    show(vars(results), results.describe(), as_json)


@app.command()
def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("recipe.toml"),
    cutoff: Annotated[int, typer.Option(help="The model's last year.")] = 1899,
    sources: Annotated[
        list[str] | None, typer.Option("--source", help="What to read.  [default: books]")
    ] = None,
    minutes: Annotated[float, typer.Option(help="Training time.")] = 10,
    as_json: Json = False,
) -> None:
    """Write a commented recipe to start from."""
    from erstwhile.pipeline.template import write_recipe

    write_recipe(path, cutoff, sources or ["books"], minutes)
    show({"recipe": path}, f"Wrote {path}. Edit it, then: erstwhile run {path} --out out", as_json)


@app.command()
def plan(
    recipe: Recipe,
    out: Annotated[
        Path | None, typer.Option(help="Where the recipe runs, if its corpus is built already.")
    ] = None,
    price: Annotated[float | None, typer.Option(help="What an hour of this machine costs.")] = None,
    hours: Annotated[float | None, typer.Option(help="Object if training would take longer.")] = None,
    spend: Annotated[float | None, typer.Option(help="Object if training would cost more.")] = None,
    gpus: Annotated[int, typer.Option(min=1, help="How many devices will share the work.")] = 1,
    scaling: Annotated[
        Path | None, typer.Option(help="A curve from `research sweep`, to foretell the score and best depth.")
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Show what a recipe's training will take. Exits with 1 if it has objections."""
    from erstwhile.pipeline.recipe import load_recipe

    priced = [] if price is None else [f"train.watch.price_per_hour={price}"]
    loaded = load_recipe(recipe, [*(overrides or ()), *priced])

    from erstwhile.pipeline.planning import plan_recipe
    from erstwhile.train.forecast import describe_forecast

    facts = plan_recipe(loaded, out, devices=gpus, hours=hours, spend=spend, scaling=scaling)
    show(facts, describe_forecast(facts), as_json)
    raise typer.Exit(bool(facts["objections"]))


@app.command()
def run(
    recipe: Recipe,
    out: Out,
    workers: Annotated[
        int | None, typer.Option(help="Processes for the corpus.  [default: every core]")
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Run each stage of a recipe that is out of date."""
    from erstwhile.pipeline.recipe import load_recipe

    loaded = load_recipe(recipe, overrides or ())

    from erstwhile.pipeline.stages import run_recipe

    results = run_recipe(loaded, out, workers=workers)
    show(vars(results), results.describe(), as_json)
