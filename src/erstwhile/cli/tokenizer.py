"""`erstwhile tokenizer ...`"""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Out, Overrides, Overwrite, RecipeFile, Text, group, show

app = group("Train, apply and compare tokenizers.")


@app.command()
def train(
    text: Text,
    out: Out,
    vocab: Annotated[
        int | None, typer.Option(help="Tokens in the vocabulary.  [default: by the text's size]")
    ] = None,
    recipe: RecipeFile = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn a byte-level BPE vocabulary."""
    from erstwhile.settings import resolve
    from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer

    flags = {"vocab": vocab}
    settings = resolve(
        TokenizerSettings, recipe=recipe, section="tokenizer", flags=flags, overrides=overrides or ()
    )
    facts = train_tokenizer(text, out, settings, overwrite=overwrite).facts
    show({"out": out, **facts}, f"A tokenizer of {facts['vocab']:,} tokens is in {out}.", as_json)


@app.command()
def encode(
    text: Text,
    tokenizer: Annotated[Path, typer.Option(help="A tokenizer's folder.", show_default=False)],
    out: Out,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Encode a text once, for many runs: `train` takes the result in place of the text."""
    from erstwhile.tokenizer.codec import Tokenizer
    from erstwhile.tokenizer.shards import encode_text

    facts = encode_text(text, Tokenizer(tokenizer), out, overwrite=overwrite).facts
    counts = {split: sum(facts[split].values()) for split in ("train", "heldout")}
    show(
        {"out": out, **counts},
        f"{counts['train']:,} tokens, and {counts['heldout']:,} held out, are in {out}.",
        as_json,
    )


@app.command()
def report(
    tokenizers: Annotated[
        list[Path], typer.Argument(help="Tokenizer folders, model folders or tokenizer.json files.")
    ],
    text: Annotated[Path, typer.Option(help="A corpus or a JSONL file to measure on.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Compare how tokenizers spend their vocabulary on a text."""
    from erstwhile.tokenizer.report import compare_tokenizers, describe_reports

    reports = compare_tokenizers(tokenizers, text)
    show({"tokenizers": [vars(each) for each in reports]}, describe_reports(reports), as_json)
