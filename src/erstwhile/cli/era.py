"""`erstwhile check`"""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Overrides, Overwrite, RecipeFile, group, show
from erstwhile.errors import UserError

app = group("Find anachronisms.")


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="Text, chat data, or anything else that a build reads.")],
    cutoff: Annotated[int | None, typer.Option(help="Mark what was written after this year.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the rows that have no mark to this JSONL file.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many anachronisms.")] = 1000,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 if there is any.")] = False,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Mark the anachronisms in a text or a chat data set."""
    from erstwhile.corpus.check import check_file
    from erstwhile.corpus.settings import CorpusSettings
    from erstwhile.settings import resolve

    if cutoff is None and not recipe:
        raise UserError("Say which year is the last, such as --cutoff 1899.")
    settings = resolve(
        CorpusSettings, recipe=recipe, section="corpus", flags={"cutoff": cutoff}, overrides=overrides or ()
    )
    result = check_file(
        file,
        settings.cutoff,
        settings.anachronisms,
        read=settings.read,
        out=out,
        overwrite=overwrite,
        limit=limit,
    )
    show(result.as_dict(), result.describe(), as_json)
    if strict and result.flagged:
        raise typer.Exit(1)
