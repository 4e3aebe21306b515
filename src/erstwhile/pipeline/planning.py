"""`plan`: a recipe's forecast, from as much of its text as is at hand."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from erstwhile.artifacts import find_manifest
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.errors import UserError
from erstwhile.pipeline.builtin import local_sources
from erstwhile.pipeline.recipe import Recipe
from erstwhile.progress import say
from erstwhile.train.forecast import forecast
from erstwhile.train.scaling import read_curve
from erstwhile.train.settings import MAIN
from erstwhile.train.sources import BYTES_PER_TOKEN, combined_vintage, estimated_tokens, open_input


def plan_recipe(
    recipe: Recipe,
    out: Path | None = None,
    *,
    devices: int = 1,
    hours: float | None = None,
    spend: float | None = None,
    scaling: Path | None = None,
) -> dict[str, Any]:
    """`out` is where the recipe runs, and may hold its corpus already. Nothing is written."""
    if not (settings := recipe.train):
        raise UserError("The recipe trains nothing, so there is nothing to plan. Add [train], with a budget.")
    if spend and settings.watch.price_per_hour is None:
        raise UserError("--spend needs the machine's price. Add --price, the cost of an hour.")
    curve = read_curve(scaling) if scaling else None
    text = recipe.text or (out / "corpus" if out and _is_built(out / "corpus") else None)
    paths = {name: settings.source(name).path or text for name in (MAIN, *settings.sources)}
    inputs = {name: open_input(path, settings.source(name)) for name, path in paths.items() if path}
    if inputs:
        combined_vintage(inputs, settings, {})
    sizes = {name: estimated_tokens(inputs[name]) if name in inputs else None for name in paths}
    if not text:
        sizes[MAIN] = _unbuilt_tokens(recipe)
    vocab = recipe.tokenizer.vocab if recipe.tokenizer else None
    return forecast(settings, sizes, vocab, devices=devices, hours=hours, spend=spend, curve=curve)


def _is_built(corpus: Path) -> bool:
    return corpus.is_dir() and bool((found := find_manifest(corpus)) and found.fingerprint)


def _unbuilt_tokens(recipe: Recipe) -> int | None:
    assert recipe.corpus is not None
    with TemporaryDirectory() as scratch:
        sources = local_sources(recipe.sources, Path(scratch))
        if not all(Path(source).exists() for source in sources):
            say("Not all of the sources are on this machine, so epochs are unknown.")
            return None
        say("The corpus is not built yet, so its size is that of the sources, before any filter.")
        return sum(unit.size for unit in list_sources(sources, recipe.corpus.read)) // BYTES_PER_TOKEN
