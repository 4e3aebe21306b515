"""`erstwhile core` and `erstwhile core adapt`"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from erstwhile.cli.options import Device, Json, Model, Out, Overrides, Overwrite, RecipeFile, show


class _ScoresByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_named = args and args[0] in self.commands
        return super().parse_args(ctx, args if is_named else ["score", *(args or ["--help"])])


app = typer.Typer(
    cls=_ScoresByDefault, help="Score a model on CORE, or adapt CORE to a cutoff.", rich_markup_mode=None
)

Bundle = Annotated[
    str | None,
    typer.Option(
        help="A bundle's folder, or one to download: original, filtered or restyled.  [default: original]"
    ),
]
Tasks = Annotated[
    str | None, typer.Option(help="Tasks, parted by commas, or the groups all, common, extra and chat.")
]


def _source(bundle: str | None) -> dict[str, str | None]:
    is_published = bundle in ("original", "filtered", "restyled") and not Path(bundle).exists()
    return {"download" if is_published else "bundle": bundle}


@app.command()
def score(
    model: Model,
    bundle: Bundle = None,
    tasks: Tasks = None,
    limit: Annotated[int | None, typer.Option(help="The most items of each task.")] = None,
    mode: Annotated[
        Literal["likelihood", "generation"] | None,
        typer.Option(
            help="Score the answers' probabilities, or have the model write them.  [default: likelihood]"
        ),
    ] = None,
    against: Annotated[str | None, typer.Option(help="Another model, to compare item by item.")] = None,
    run_code: Annotated[
        bool, typer.Option("--run-code", help="Run the programs that the model writes for HumanEval.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for the scores and each item's record.")] = None,
    device: Device = "auto",
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a model on CORE, by nanochat's protocol. The word `score` may be left out.

    `erstwhile core adapt` makes a bundle for any cutoff.
    """
    from erstwhile.evals.core.settings import CoreSettings
    from erstwhile.settings import resolve

    flags = {"tasks": tasks, "limit": limit, "mode": mode, "run_code": run_code or None, **_source(bundle)}
    flags["device"] = None if device == "auto" else device
    overrides = [*["bundle=none"] * ("download" in flags), *(overrides or ())]  # Over a recipe's.
    settings = resolve(CoreSettings, recipe=recipe, section="core", flags=flags, overrides=overrides)

    from erstwhile.evals.core.scoring import score_core
    from erstwhile.evals.core.summary import describe_core

    scores = score_core(model, settings, out, against=against, overwrite=overwrite)
    show(scores, describe_core(scores), as_json)


@app.command()
def adapt(
    cutoff: Annotated[int, typer.Option(help="Remove what needs knowledge from after this year.")],
    out: Out,
    bundle: Bundle = None,
    tasks: Tasks = None,
    judge: Annotated[str | None, typer.Option(help="A model that also judges each item.")] = None,
    writer: Annotated[
        str | None, typer.Option(help="A model that refills small tasks and restyles the prose.")
    ] = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Build Vintage CORE for any year: original, filtered and restyled bundles."""
    from erstwhile.evals.core.adapt.settings import AdaptSettings
    from erstwhile.settings import resolve

    flags = {"cutoff": cutoff, "tasks": tasks, "judge": judge, "writer": writer, **_source(bundle)}
    settings = resolve(AdaptSettings, flags=flags, overrides=overrides or ())

    from erstwhile.evals.core.adapt.build import adapt_core, describe_adaptation

    facts = adapt_core(out, settings, overwrite=overwrite)
    show(facts, describe_adaptation(facts), as_json)
