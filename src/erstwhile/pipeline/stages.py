"""`run`: the stages that a recipe names, each one only if it is out of date."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from erstwhile.artifacts import (
    Manifest,
    Vintage,
    find_manifest,
    read_manifest,
    write_manifest,
)
from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.store import Corpus
from erstwhile.corpus.summary import describe as describe_corpus
from erstwhile.errors import UserError, require_path
from erstwhile.evals.audit.auditing import audit
from erstwhile.evals.audit.report import describe_audit
from erstwhile.evals.card import describe_scores
from erstwhile.evals.core.catalogue import CHAT, choose_tasks
from erstwhile.evals.core.scoring import score_core
from erstwhile.evals.core.summary import describe_core
from erstwhile.evals.evaluate import evaluate
from erstwhile.export.exporting import describe_export, export_all
from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.pipeline.builtin import local_sources
from erstwhile.pipeline.recipe import Recipe
from erstwhile.pipeline.report import write_report
from erstwhile.pipeline.runs import bring_up_to_date, explaining, is_paused
from erstwhile.progress import say
from erstwhile.synth.rows import conversation
from erstwhile.synth.stage import build_chat_data
from erstwhile.synth.tuning.finetune import finetune
from erstwhile.tokenizer.training import train_tokenizer
from erstwhile.train.pretrain import train

KIND = "recipe's output"
PARTS = (
    "corpus",
    "tokenizer",
    "train",
    "model",
    "eval",
    "audit",
    "core",
    "chat-data",
    "finetune",
    "chat",
    "export",
    "report.html",
)


@dataclass
class Results:
    out: Path
    corpus: dict[str, Any] | None = None
    train: dict[str, Any] | None = None
    eval: dict[str, Any] | None = None
    audit: dict[str, Any] | None = None
    core: dict[str, Any] | None = None
    exports: list[dict[str, Any]] = field(default_factory=list)
    samples: list[dict[str, str]] = field(default_factory=list)
    finetune: dict[str, Any] | None = None
    replies: list[dict[str, Any]] = field(default_factory=list)
    model: Path | None = None
    chat_model: Path | None = None
    report: Path | None = None

    def describe(self) -> str:
        parts = [describe_corpus(self.corpus)] if self.corpus else []
        parts += [sample["prompt"] + sample["text"] for sample in self.samples]
        parts += [describe_scores(self.eval)] if self.eval else []
        parts += [describe_audit(self.audit)] if self.audit else []
        parts += [describe_core(self.core)] if self.core else []
        parts += [
            f"> {each['prompt']}\n{each['text']}{'' if each['ended'] else ' [...]'}" for each in self.replies
        ]
        parts += map(describe_export, self.exports)
        parts += [f"Talk to it with: erstwhile chat {self.chat_model}"] if self.chat_model else []
        model = f"The {'base ' * bool(self.chat_model)}model is in {self.model}. " if self.model else ""
        return "\n\n".join([*parts, f"{model}The report is {self.report}."])


def run_recipe(recipe: Recipe, out: Path, *, workers: int | None = None) -> Results:
    for path in recipe.finetune.data if recipe.finetune else ():
        require_path(path, "Check finetune.data.")
    # A mistake in [core] must not wait for the end of training.
    if recipe.core and any(task.name in CHAT for task in choose_tasks(recipe.core, recipe.core.run_code)[0]):
        raise UserError("[core] scores the base model. For ChatCORE, run `erstwhile core` on the chat model.")
    _adopt(out)
    results, text, tokenizer = Results(out), recipe.text or out / "corpus", None
    # A stale corpus or tokenizer can be made again, so it is replaced, unless a paused run stands on it.
    paused = next((run for run in (out / "train", out / "finetune") if is_paused(run)), None)
    replace, data = not paused, []
    with explaining(paused or out / "train"):
        if recipe.corpus:
            say(f"Building the corpus, with nothing after {recipe.corpus.cutoff}")
            sources = local_sources(recipe.sources, out)
            build_corpus(sources, text, recipe.corpus, workers=workers, overwrite=replace)
        if recipe.tokenizer:
            tokenizer = out / "tokenizer"
            train_tokenizer(text, tokenizer, recipe.tokenizer, overwrite=replace)
        if recipe.chat:
            say("Making chat data")
            may_replace = not is_paused(out / "finetune")
            data = build_chat_data(text, out / "chat-data", recipe.chat, (), may_replace, workers)
    if text.is_dir() and (found := find_manifest(text)) and found.kind == "corpus":
        results.corpus = Corpus(text).summary()
    if recipe.train:
        with explaining(out / "train"):
            _train_and_test(recipe, text, tokenizer, results)
    if recipe.finetune and results.model:
        with explaining(out / "finetune"):
            _tune_and_talk(recipe, data, results)
    if recipe.export and (last := results.chat_model if recipe.finetune else results.model):
        results.exports = export_all(last, out / "export", recipe.export)
    results.report = write_report(recipe, results)
    return results


def _train_and_test(recipe: Recipe, text: Path, tokenizer: Path | None, results: Results) -> None:
    out, settings = results.out, recipe.train
    assert settings is not None
    training = partial(train, text, out / "train", settings, tokenizer=tokenizer)
    outcome = bring_up_to_date(out / "train", training, "model", ("eval", "audit", "core", "chat", "export"))
    results.train = outcome.model_dump()
    if not outcome.model:
        return
    results.model = out / "model"
    if recipe.eval:
        results.eval = evaluate(results.model, recipe.eval, out / "eval", overwrite=True)
    if recipe.audit and (recipe.audit.cutoff or read_manifest(results.model, "model").vintage.cutoff):
        results.audit = audit(results.model, recipe.audit, out / "audit", overwrite=True)
    elif recipe.audit:
        say("The model has no cutoff, so there is no audit. Give audit.cutoff.")
    if recipe.core:
        results.core = score_core(results.model, recipe.core, out / "core", overwrite=True)
    if recipe.samples:
        model = LocalModel.open(results.model, settings.machine.device)
        for prompt in recipe.samples.prompts:
            results.samples.append(
                {"prompt": prompt, "text": "".join(model.generate(prompt, recipe.samples))}
            )


def _tune_and_talk(recipe: Recipe, data: list[Path], results: Results) -> None:
    out, settings = results.out, recipe.finetune
    assert settings is not None
    say("Fine-tuning")
    tuning = partial(finetune, out / "model", data, out / "finetune", settings)
    outcome = bring_up_to_date(out / "finetune", tuning, "chat", ("export",))
    results.finetune = outcome.model_dump()
    if not outcome.model:
        return
    results.chat_model, prompts = out / "chat", settings.watch.prompts
    model = LocalModel.open(results.chat_model, settings.machine.device)
    replies = model.complete([conversation(prompt) for prompt in prompts], recipe.samples or Sampling(seed=0))
    results.replies = [
        {"prompt": prompt, "text": reply.text, "ended": reply.finish == "end"}
        for prompt, reply in zip(prompts, replies, strict=True)
    ]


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
