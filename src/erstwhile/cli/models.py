"""The commands that use a finished model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from erstwhile.cli.options import Json, group, show

app = group("")

Model = Annotated[Path, typer.Argument(help="A run folder or a model folder.")]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where to run.")]


@app.command()
def generate(
    model: Model,
    prompt: Annotated[str, typer.Argument(help="The text to continue.")],
    max_tokens: Annotated[int | None, typer.Option(help="The most tokens to write.  [default: 200]")] = None,
    temperature: Annotated[
        float | None, typer.Option(help="0 takes the likeliest token.  [default: 0.8]")
    ] = None,
    top_k: Annotated[int | None, typer.Option(help="Choose among this many tokens.")] = None,
    top_p: Annotated[
        float | None, typer.Option(help="Choose within this probability.  [default: 0.95]")
    ] = None,
    min_p: Annotated[
        float | None, typer.Option(help="Leave out tokens below this share of the likeliest.")
    ] = None,
    repetition_penalty: Annotated[float | None, typer.Option(help="Above 1, discourages repeats.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same text.")] = None,
    stop: Annotated[list[str] | None, typer.Option(help="End before this string. May be repeated.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Continue a text, streaming it as it is written."""
    from erstwhile.inference.settings import Sampling
    from erstwhile.settings import resolve

    flags = {
        "max_tokens": max_tokens,
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
        "repetition_penalty": repetition_penalty,
        "seed": seed,
        "stop": stop,
    }
    sampling = resolve(Sampling, flags=flags)

    from erstwhile.inference.local import LocalModel

    pieces = LocalModel.open(model, device).generate(prompt, sampling)
    if as_json:
        show({"prompt": prompt, "text": "".join(pieces)}, "", as_json)
        return
    typer.echo(prompt, nl=False)
    for piece in pieces:
        typer.echo(piece, nl=False)
    typer.echo()
