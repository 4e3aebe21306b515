"""Options and printing that the commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

Text = Annotated[Path, typer.Argument(help="A corpus's folder, or a JSONL file whose rows have `text`.")]
Model = Annotated[
    str,
    typer.Argument(help="A run or model folder, a hub name, a nanochat checkpoint folder or an API address."),
]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where to run.")]
Minutes = Annotated[float | None, typer.Option(help="The budget, as training time.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Out = Annotated[Path, typer.Option(help="Where to write.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a different output at --out.")]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", help="Take this stage's settings from a recipe.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")
]


def group(description: str) -> typer.Typer:
    # Rich's help costs more to import than everything else here together.
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def show(result: Mapping[str, object], text: str, as_json: bool) -> None:
    typer.echo(json.dumps(result, default=str) if as_json else text)
