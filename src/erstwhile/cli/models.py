"""The commands that use a finished model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Device, Json, Model, Overrides, group, show

if TYPE_CHECKING:
    from erstwhile.inference.settings import Sampling

app = group("")

MaxTokens = Annotated[int | None, typer.Option(help="The most tokens to write.  [default: 200]")]
Temperature = Annotated[float | None, typer.Option(help="0 takes the likeliest token.  [default: 0.8]")]
TopK = Annotated[int | None, typer.Option(help="Choose among this many tokens.")]
TopP = Annotated[float | None, typer.Option(help="Choose within this probability.  [default: 0.95]")]
MinP = Annotated[float | None, typer.Option(help="Leave out tokens below this share of the likeliest.")]
Penalty = Annotated[float | None, typer.Option(help="Above 1, discourages repeats.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same text.")]
Stop = Annotated[list[str] | None, typer.Option(help="End before this string. May be repeated.")]


@app.command()
def generate(
    context: typer.Context,
    model: Model,
    prompt: Annotated[str, typer.Argument(help="The text to continue.")],
    max_tokens: MaxTokens = None,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    min_p: MinP = None,
    repetition_penalty: Penalty = None,
    seed: Seed = None,
    stop: Stop = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Continue a text, streaming it as it is written."""
    from itertools import chain

    from erstwhile.inference.opening import open_model
    from erstwhile.serve.terminal import print_stream

    sampling, prompt = _sampling(context), prompt.encode(errors="replace").decode()
    pieces = open_model(model, device).generate(prompt, sampling)
    if as_json:
        show({"prompt": prompt, "text": "".join(pieces)}, "", as_json)
    else:
        print_stream(chain([prompt], pieces))


@app.command()
def chat(
    context: typer.Context,
    model: Model,
    system: Annotated[str | None, typer.Option(help="A message that opens every conversation.")] = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    min_p: MinP = None,
    repetition_penalty: Penalty = None,
    seed: Seed = None,
    stop: Stop = None,
    device: Device = "auto",
) -> None:
    """Converse with a model. A base model continues what you type."""
    from erstwhile.inference.opening import for_conversation, open_model
    from erstwhile.serve.terminal import chat

    sampling = _sampling(context)
    chat(open_model(for_conversation(model), device), sampling, system)


@app.command()
def serve(
    model: Model,
    port: Annotated[int | None, typer.Option(help="0 takes any that is free.  [default: 8000]")] = None,
    host: Annotated[
        str | None, typer.Option(help="Any but loopback needs ERSTWHILE_API_KEY.  [default: 127.0.0.1]")
    ] = None,
    corpus: Annotated[Path | None, typer.Option(help="A corpus for the page to search.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call the model.")] = None,
    device: Device = "auto",
    overrides: Overrides = None,
) -> None:
    """Serve a model: a page to show, and an OpenAI-compatible API under /v1."""
    from erstwhile.serve.server import serve
    from erstwhile.serve.settings import ServeSettings
    from erstwhile.settings import resolve

    flags = {"port": port, "host": host, "corpus": corpus, "name": name, "device": device}
    serve(model, resolve(ServeSettings, section="serve", flags=flags, overrides=overrides or ()))


def _sampling(context: typer.Context) -> "Sampling":
    """From those of a command's options that are named as its settings."""
    from erstwhile.inference.settings import Sampling
    from erstwhile.settings import resolve

    return resolve(Sampling, flags={name: context.params.get(name) for name in Sampling.model_fields})
