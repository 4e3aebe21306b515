"""`run`: the stages that a recipe names, each one only if it is out of date."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from erstwhile.artifacts import OutOfDateError, find_manifest, share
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
from erstwhile.train.pretrain import train

T = TypeVar("T")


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
    if out.is_file():
        raise UserError(f"{out} is a file, and a recipe's results need a folder. Choose another --out.")
    results, text, tokenizer = Results(out), recipe.text or out / "corpus", None
    if recipe.train and (out / "model").exists() and not find_manifest(out / "model"):
        raise UserError(
            f"{out / 'model'} is there already and was not made by a recipe. Choose another --out."
        )
    if recipe.corpus:
        say(f"Building the corpus, with nothing after {recipe.corpus.cutoff}")
        # A corpus can be made again from its sources, so a stale one is simply replaced.
        build_corpus(local_sources(recipe.sources, out), text, recipe.corpus, workers=workers, overwrite=True)
    if text.is_dir() and (found := find_manifest(text)) and found.kind == "corpus":
        results.corpus = Corpus(text).summary()
    if recipe.tokenizer:
        tokenizer = out / "tokenizer"
        train_tokenizer(text, tokenizer, recipe.tokenizer, overwrite=True)
    if recipe.train:
        _train_and_test(recipe, text, tokenizer, results)
    results.report = write_report(recipe, results)
    return results


def _train_and_test(recipe: Recipe, text: Path, tokenizer: Path | None, results: Results) -> None:
    out, settings = results.out, recipe.train
    assert settings is not None
    outcome = _setting_aside(out / "train", lambda: train(text, out / "train", settings, tokenizer=tokenizer))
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


def _setting_aside(folder: Path, stage: Callable[[], T]) -> T:
    """Training may have cost days, so a run that is out of date is moved, never deleted."""
    try:
        return stage()
    except OutOfDateError as error:
        if not (found := find_manifest(folder)) or not found.fingerprint:
            raise UserError(
                f"{folder} holds an unfinished run that differs: {'; '.join(error.changes)}. Undo "
                "that to resume it, or choose another --out."
            ) from None
        aside = next(
            path for n in itertools.count(1) if not (path := folder.with_name(f"{folder.name}-{n}")).exists()
        )
        say(f"The run is out of date: {'; '.join(error.changes)}. It is kept as {aside}.")
        folder.rename(aside)
        return stage()
