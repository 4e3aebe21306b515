"""`erstwhile synth`: making and grading text with a model."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Out, Overrides, Overwrite, group, show

app = group("Make and grade chat data and pretraining text with a model.")


@app.command()
def tasks(
    name: Annotated[str | None, typer.Argument(help="Print this task's file, to copy and change.")] = None,
    as_json: Json = False,
) -> None:
    """List the built-in tasks."""
    from erstwhile.synth.engine.task import built_in, load_task, task_file

    if name:
        show(load_task(name).model_dump(mode="json"), task_file(name).read_text("utf-8").rstrip(), as_json)
    else:
        described = {each: load_task(each).description for each in built_in()}
        show(described, "\n".join(f"{each:<12}{text}" for each, text in described.items()), as_json)


@app.command()
def run(
    task: Annotated[str, typer.Argument(help="A built-in task's name, or a task's file.")],
    source: Annotated[Path, typer.Argument(help="A corpus, chat data or seed questions, as the task needs.")],
    model: Annotated[str, typer.Option(help="An API address, a model's folder or a hub name.")],
    out: Out,
    count: Annotated[int | None, typer.Option(help="Items to try.  [default: 1,000, or every row]")] = None,
    cutoff: Annotated[int | None, typer.Option(help="The last year.  [default: the source's]")] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the passages and the sampling.")] = None,
    min_grade: Annotated[float | None, typer.Option(help="In grading, drop what scores less.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Requests at once.  [default: 16]")] = None,
    price_in: Annotated[float | None, typer.Option(help="Dollars for a million tokens of prompt.")] = None,
    price_out: Annotated[float | None, typer.Option(help="Dollars for a million tokens of reply.")] = None,
    max_dollars: Annotated[float | None, typer.Option(help="Never spend more than this in all.")] = None,
    cache: Annotated[Path | None, typer.Option(help="The file of replies.  [default: OUT.calls]")] = None,
    only_estimate: Annotated[
        bool, typer.Option("--estimate", help="Work a sample, say what the rest would cost, and stop.")
    ] = False,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a task. The same command again resumes, and pays for nothing twice."""
    from erstwhile.settings import resolve
    from erstwhile.synth.engine.settings import SynthSettings

    calls = {
        "concurrency": concurrency,
        "price_in": price_in,
        "price_out": price_out,
        "max_dollars": max_dollars,
    }
    flags = {"count": count, "cutoff": cutoff, "seed": seed, "min_grade": min_grade}
    flags |= {f"calls.{name}": value for name, value in calls.items()}
    settings = resolve(SynthSettings, section="synth", flags=flags, overrides=overrides or ())

    from erstwhile.synth.engine.running import cache_beside, estimate, synthesize

    if only_estimate:
        foreseen = estimate(task, source, model, cache or cache_beside(out), settings)
        show(vars(foreseen), foreseen.describe(), as_json)
        return
    made = synthesize(task, source, model, out, settings, cache=cache, overwrite=overwrite)
    show(made.as_dict(), made.describe(), as_json)
