"""`erstwhile finetune`."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Minutes, Model, Overrides, Overwrite, RecipeFile, group, show
from erstwhile.cli.training import Steps, Tokens, show_outcome

app = group("")


@app.command()
def finetune(
    model: Model,
    data: Annotated[list[Path], typer.Argument(help="Files of chat data, or folders of them.")],
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default=False)] = None,
    minutes: Minutes = None,
    tokens: Tokens = None,
    steps: Steps = None,
    epochs: Annotated[
        float | None, typer.Option(help="The budget, as passes over the data.  [default: 2]")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the order and the noise.")] = None,
    cutoff: Annotated[int | None, typer.Option(help="Refuse later inputs.  [default: the model's]")] = None,
    replay: Annotated[
        float | None, typer.Option(help="The share of tokens that is pretraining text.")
    ] = None,
    replay_text: Annotated[Path | None, typer.Option(help="That text.  [default: the model's own]")] = None,
    preflight: Annotated[
        bool, typer.Option("--preflight", help="Show what would be trained on, and stop.")
    ] = False,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Teach a model to chat. The same command again resumes."""
    from erstwhile.errors import UserError
    from erstwhile.settings import BUDGETS, resolve
    from erstwhile.synth.tuning.settings import FinetuneSettings

    if not out and not preflight:
        raise UserError("The run needs a folder. Add --out RUN, or --preflight only to look at the data.")
    if epochs and (minutes or tokens or steps):
        raise UserError("--epochs is a budget too. Give only one of it, --minutes, --tokens and --steps.")
    flags = {"minutes": minutes, "tokens": tokens, "steps": steps, "epochs": epochs, "seed": seed}
    others = {"cutoff": cutoff, "replay": replay, "replay_text": replay_text}
    changes = [*(f"{name}=none" for name in BUDGETS if epochs), *(overrides or ())]
    settings = resolve(
        FinetuneSettings, recipe=recipe, section="finetune", flags=flags | others, overrides=changes
    )

    from erstwhile.synth.tuning.finetune import finetune, preview
    from erstwhile.synth.tuning.preflight import describe_preflight

    if out and not preflight:
        outcome = finetune(model, data, out, settings, overwrite=overwrite)
        show_outcome(outcome, as_json)
    else:
        facts = preview(model, data, settings)
        show(facts, describe_preflight(facts), as_json)
