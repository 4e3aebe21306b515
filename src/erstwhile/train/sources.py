"""The texts of a run: opening them, checking their age, and getting them into the run as tokens."""

from dataclasses import dataclass
from pathlib import Path

from erstwhile.artifacts import Vintage, find_manifest, read_manifest, share
from erstwhile.corpus.texts import JsonlTexts, Selection, Texts, open_texts
from erstwhile.errors import UserError
from erstwhile.tokenizer import shards
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.train.settings import MAIN, TrainSettings

BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Encoded:
    """A token store, given in place of text."""

    path: Path
    fingerprint: str
    vintage: Vintage
    tokens: int

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.path / "tokenizer")


Input = Texts | Encoded


def open_input(path: Path, selection: Selection) -> Input:
    found = find_manifest(path) if path.is_dir() else None
    if not found or found.kind != shards.KIND:
        texts = open_texts(path, selection)
        texts.require_enough()
        return texts
    if selection.narrows:
        raise UserError(f"{path} holds tokens, from which nothing can be selected. Give the corpus instead.")
    manifest = read_manifest(path, shards.KIND)
    return Encoded(path, manifest.inputs["text"], manifest.vintage, len(shards.Tokens(path)))


def open_inputs(text: Path, settings: TrainSettings) -> dict[str, Input]:
    """The main text first."""
    sources = {name: settings.source(name) for name in (MAIN, *settings.sources)}
    return {name: open_input(source.path or text, source) for name, source in sources.items()}


def estimated_tokens(source: Input) -> int:
    return source.tokens if isinstance(source, Encoded) else source.size // BYTES_PER_TOKEN


def combined_vintage(
    inputs: dict[str, Input], settings: TrainSettings, others: dict[str, Vintage]
) -> Vintage:
    """Refuses whatever may be later than the cutoff and was not declared."""
    vintages = {}
    for name, source in inputs.items():
        declared = source.vintage.model_copy(
            update={"cutoff": None, "verified": True, "later_inputs": (name,)}
        )
        vintages[f"the text {source.path.name} ({name})"] = (
            declared if settings.source(name).modern else source.vintage
        )
    vintages |= others
    cutoff, main = settings.cutoff, inputs.get(MAIN)
    if cutoff is None and isinstance(main, JsonlTexts) and main.vintage.cutoff and not main.vintage.verified:
        # Raw text promises no cutoff; its latest date is only a fact about it.
        cutoff = max(vintage.cutoff or 0 for vintage in vintages.values())
    return Vintage.of(vintages, cutoff, settings.allow_later)


def store_tokens(source: Input, tokenizer: Tokenizer, out: Path) -> None:
    if not isinstance(source, Encoded):
        shards.encode_text(source, tokenizer, out, overwrite=True)
    elif source.tokenizer.fingerprint != tokenizer.fingerprint:
        raise UserError(
            f"{source.path} was encoded with another tokenizer than this run's. Give its text instead."
        )
    elif find_manifest(out) != find_manifest(source.path):
        share(source.path, out)
