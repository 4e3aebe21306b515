"""`erstwhile corpus ...`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from erstwhile.cli.options import Json, Out, Overrides, Overwrite, RecipeFile, group, show
from erstwhile.errors import UserError

app = group("Build, inspect and export a dated corpus.")


@app.command()
def build(
    context: typer.Context,
    sources: Annotated[list[str], typer.Argument(help="Files, folders, archives or URLs.")],
    cutoff: Annotated[int | None, typer.Option(help="Keep nothing written after this year.")] = None,
    out: Annotated[Path | None, typer.Option(help="The corpus's folder.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes to use.  [default: every core]")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Try the settings on a sample; write nothing.")
    ] = False,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Read, date, clean, filter and de-duplicate sources into a corpus."""
    from erstwhile.corpus.lean import quick_start

    context.with_resource(quick_start())
    from erstwhile.corpus.settings import CorpusSettings
    from erstwhile.settings import resolve

    if cutoff is None and not recipe and not overrides:
        raise UserError("A corpus needs a cutoff. Give its last year, such as --cutoff 1899.")
    settings = resolve(
        CorpusSettings, recipe=recipe, section="corpus", flags={"cutoff": cutoff}, overrides=overrides or ()
    )

    from erstwhile.corpus.build import build_corpus, preview_corpus
    from erstwhile.corpus.summary import describe

    if preview:
        facts = preview_corpus(sources, settings, workers=workers)
        closing = f"That is a sample of {facts['sampled_share']:.1%} of the sources. Nothing was written."
        show(facts, f"{describe(facts, examples=True)}\n{closing}", as_json)
    elif out is None:
        raise UserError("Say where the corpus goes with --out DIR, or try the settings with --preview.")
    else:
        manifest = build_corpus(sources, out, settings, workers=workers, overwrite=overwrite)
        result = {
            "out": out,
            "cutoff": settings.cutoff,
            "fingerprint": manifest.fingerprint,
            **manifest.facts,
        }
        show(
            result,
            f"{describe(manifest.facts)}\nThe corpus is in {out} ({manifest.vintage.describe()}).",
            as_json,
        )


@app.command()
def export(
    corpus: Annotated[Path, typer.Argument(help="A corpus's folder.")],
    out: Out,
    layout: Annotated[
        Literal["jsonl", "nanochat", "huggingface"],
        typer.Option("--format", help="One file, or a folder for nanochat or for Hugging Face."),
    ] = "jsonl",
    split: Annotated[
        Literal["train", "heldout"] | None, typer.Option(help="Only this side of the split (jsonl).")
    ] = None,
    context: Annotated[int, typer.Option(help="nanochat's --max-seq-len (nanochat).")] = 2048,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write the kept text as JSONL, as nanochat's shards, or as a Hugging Face data set."""
    if layout == "jsonl":
        from erstwhile.corpus.export import export_jsonl

        facts = export_jsonl(corpus, out, split=split, overwrite=overwrite).facts
    elif split:
        raise UserError(f"--format {layout} writes both sides of the split, apart. Leave out --split.")
    elif layout == "nanochat":
        from erstwhile.corpus.exports.nanochat import export_nanochat

        facts = export_nanochat(corpus, out, context=context, overwrite=overwrite).facts
    else:
        from erstwhile.corpus.exports.huggingface import export_huggingface

        facts = export_huggingface(corpus, out, overwrite=overwrite).facts
    show({"out": out, **facts}, f"Wrote {facts['documents']:,} documents to {out}.", as_json)
