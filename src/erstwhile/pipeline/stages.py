"""`run`: the stages that a recipe names, each one only if it is out of date."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from erstwhile.artifacts import (
    Manifest,
    OutOfDateError,
    Vintage,
    find_manifest,
    remove,
    share,
    write_manifest,
)
from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.store import Corpus
from erstwhile.corpus.summary import describe as describe_corpus
from erstwhile.errors import UserError
from erstwhile.evals.evaluate import describe_scores, evaluate
from erstwhile.inference.local import LocalModel
from erstwhile.pipeline.builtin import local_sources
from erstwhile.pipeline.recipe import Recipe
from erstwhile.pipeline.report import write_report
from erstwhile.progress import say
from erstwhile.tokenizer.training import train_tokenizer
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.pretrain import train

KIND = "recipe's output"
PARTS = ("corpus", "tokenizer", "train", "model", "eval", "report.html")


@dataclass
class Results:
    out: Path
    corpus: dict[str, Any] | None = None
    train: dict[str, Any] | None = None
    eval: dict[str, Any] | None = None
    samples: list[dict[str, str]] = field(default_factory=list)
    model: Path | None = None
    report: Path | None = None

    def describe(self) -> str:
        parts = [describe_corpus(self.corpus)] if self.corpus else []
        parts += [sample["prompt"] + sample["text"] for sample in self.samples]
        parts += [describe_scores(self.eval)] if self.eval else []
        model = f"The model is in {self.model}. " if self.model else ""
        return "\n\n".join([*parts, f"{model}The report is {self.report}."])


def run_recipe(recipe: Recipe, out: Path, *, workers: int | None = None) -> Results:
    _adopt(out)
    results, text, tokenizer = Results(out), recipe.text or out / "corpus", None
    # A stale corpus or tokenizer can be made again, so it is replaced, unless a paused run stands on it.
    replace = not _is_paused(out / "train")
    with _explaining(out / "train"):
        if recipe.corpus:
            say(f"Building the corpus, with nothing after {recipe.corpus.cutoff}")
            sources = local_sources(recipe.sources, out)
            build_corpus(sources, text, recipe.corpus, workers=workers, overwrite=replace)
        if recipe.tokenizer:
            tokenizer = out / "tokenizer"
            train_tokenizer(text, tokenizer, recipe.tokenizer, overwrite=replace)
    if text.is_dir() and (found := find_manifest(text)) and found.kind == "corpus":
        results.corpus = Corpus(text).summary()
    if recipe.train:
        with _explaining(out / "train"):
            _train_and_test(recipe, text, tokenizer, results)
    results.report = write_report(recipe, results)
    return results


def _train_and_test(recipe: Recipe, text: Path, tokenizer: Path | None, results: Results) -> None:
    out, settings = results.out, recipe.train
    assert settings is not None
    try:
        outcome = train(text, out / "train", settings, tokenizer=tokenizer)
    except OutOfDateError as error:
        if _is_paused(out / "train"):
            raise
        _set_aside(out, error.changes)
        outcome = train(text, out / "train", settings, tokenizer=tokenizer)
    results.train = outcome.model_dump()
    if not outcome.model:
        return
    results.model = out / "model"
    if find_manifest(results.model) != find_manifest(outcome.model):
        share(outcome.model, results.model)
    has_heldout = results.corpus and results.corpus["kept"]["heldout"]["documents"]
    if recipe.eval and (recipe.eval.heldout or has_heldout):
        scoring = recipe.eval.model_copy(update={"heldout": recipe.eval.heldout or text})
        results.eval = evaluate(results.model, scoring, out / "eval", overwrite=True)
    elif recipe.eval:
        say("No work was held out, so there is no score. Add more books, or give eval.heldout.")
    if recipe.samples:
        model = LocalModel.open(results.model, settings.machine.device)
        for prompt in recipe.samples.prompts:
            results.samples.append(
                {"prompt": prompt, "text": "".join(model.generate(prompt, recipe.samples))}
            )


def _adopt(out: Path) -> None:
    """A recipe replaces its own stale parts, so it must never take somebody else's for them."""
    if out.is_file():
        raise UserError(f"{out} is a file, and a recipe's results need a folder. Choose another --out.")
    found = find_manifest(out) if out.is_dir() else None
    if found and found.kind == KIND:
        return
    if held := f"a {found.kind}" if found else next((part for part in PARTS if (out / part).exists()), None):
        raise UserError(f"{out} already holds {held}, which no recipe put there. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    write_manifest(out, Manifest(kind=KIND, vintage=Vintage(), settings={}, inputs={}))


def _is_paused(run: Path) -> bool:
    found = find_manifest(run) if run.is_dir() else None
    return bool(found and not found.fingerprint and any(each.step for each in list_checkpoints(run)))


@contextmanager
def _explaining(run: Path) -> Iterator[None]:
    try:
        yield
    except OutOfDateError as error:
        raise UserError(
            f"The run in {run} is unfinished, and since it began, {'; '.join(error.changes)}. Undo that, "
            f"finish it as it was with `erstwhile resume {run}`, or choose another --out."
        ) from None


def _set_aside(out: Path, changes: list[str]) -> None:
    """Training may have cost days, so a run that is out of date is moved, never deleted."""
    aside = next(path for number in itertools.count(1) if not (path := out / f"train-{number}").exists())
    say(f"The run is out of date: {'; '.join(changes)}. It is kept as {aside}.")
    for part in ("model", "eval", "report.html"):
        remove(out / part)
    (out / "train").rename(aside)
