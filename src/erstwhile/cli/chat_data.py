"""`erstwhile extract` and `erstwhile chat-data`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Json, Out, Overrides, Overwrite, RecipeFile, group, show

if TYPE_CHECKING:
    from erstwhile.artifacts import Manifest
    from erstwhile.synth.extract.extraction import Kind
    from erstwhile.synth.settings import ChatSettings

extract_app = group("Take chat data out of a corpus's books.")
app = group("Generate chat data by code, or merge sets of it.")

CorpusFolder = Annotated[Path, typer.Argument(help="A corpus's folder.")]
Workers = Annotated[int | None, typer.Option(help="How many processes; by default, one for each core.")]


def _add_extractor(kind: "Kind", description: str) -> None:
    @extract_app.command(kind, help=description)
    def command(
        corpus: CorpusFolder,
        out: Out,
        workers: Workers = None,
        recipe: RecipeFile = None,
        overrides: Overrides = None,
        overwrite: Overwrite = False,
        as_json: Json = False,
    ) -> None:
        from erstwhile.synth.extract.extraction import extract

        made = extract(kind, corpus, out, _settings(recipe, overrides), workers=workers, overwrite=overwrite)
        _report(made, out, as_json)


_add_extractor("qa", "Extract the questions and answers of catechisms and school books.")
_add_extractor("dialogue", "Extract the dialogue of plays and novels.")


@app.command()
def generate(
    corpus: CorpusFolder,
    out: Out,
    rows: Annotated[int | None, typer.Option(help="How many rows to make.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same rows.")] = None,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Generate greetings, sums, questions on the corpus, and gibberish with its non-answers."""
    from erstwhile.synth.generators.generation import generate

    settings = _settings(recipe, overrides, {"generate.rows": rows, "generate.seed": seed})
    _report(generate(corpus, out, settings, overwrite=overwrite), out, as_json)


@app.command()
def merge(
    files: Annotated[
        list[Path], typer.Argument(help="Messages, ShareGPT, Alpaca, or questions and answers.")
    ],
    out: Out,
    cutoff: Annotated[
        int | None, typer.Option(min=1, max=2200, help="Drop what is later than this year.")
    ] = None,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Import and merge sets, without anachronisms, copies, role-play or evaluation items."""
    from erstwhile.synth.merging import merge

    if recipe and cutoff is None:
        from erstwhile.pipeline.recipe import load_recipe

        cutoff = load_recipe(recipe).cutoff
    settings = _settings(recipe, overrides)
    _report(merge(files, out, cutoff, settings, overwrite=overwrite), out, as_json)


def _settings(
    recipe: Path | None, overrides: list[str] | None, flags: dict[str, object] | None = None
) -> "ChatSettings":
    from erstwhile.settings import resolve
    from erstwhile.synth.settings import ChatSettings

    return resolve(ChatSettings, recipe=recipe, section="chat", flags=flags, overrides=overrides or ())


def _report(manifest: "Manifest", out: Path, as_json: bool) -> None:
    from erstwhile.synth.datasets import describe

    show({"out": out, "cutoff": manifest.vintage.cutoff, **manifest.facts}, describe(manifest, out), as_json)
