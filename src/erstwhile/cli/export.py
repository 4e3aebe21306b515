"""`erstwhile export` and `erstwhile publish`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from erstwhile.cli.options import Json, Out, Overrides, Overwrite, RecipeFile, group, show

app = group("")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A run folder, a model folder or a hub name.")],
    out: Out,
    form: Annotated[
        Literal["gguf", "ollama", "hub"],
        typer.Option("--format", help="A GGUF file, or a folder for Ollama or the hub."),
    ] = "gguf",
    precision: Annotated[
        Literal["f16", "q8_0", "f32"] | None, typer.Option(help="Of GGUF; q8_0 is 8-bit.  [default: f16]")
    ] = None,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a model for llama.cpp, Ollama or the hub, and check it."""
    from erstwhile.export.settings import ExportSettings
    from erstwhile.settings import resolve

    flags = {"precision": precision}
    settings = resolve(
        ExportSettings, recipe=recipe, section="export", flags=flags, overrides=overrides or ()
    )

    from erstwhile.export.exporting import describe_export, export_model

    facts = export_model(model, out, form, settings, overwrite=overwrite)
    show(facts, describe_export(facts), as_json)


@app.command()
def publish(
    export: Annotated[Path, typer.Argument(help="A file or folder that `export` wrote.")],
    repository: Annotated[str, typer.Argument(help="OWNER/NAME on the Hugging Face hub.")],
    public: Annotated[bool, typer.Option("--public", help="Let everyone see it.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files of the same names there.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and send nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Upload an export to the Hugging Face hub, privately by default."""
    from erstwhile.export.publishing import describe_publication, publish

    result = publish(export, repository, public=public, overwrite=overwrite, dry_run=dry_run)
    show(result, describe_publication(result), as_json)
