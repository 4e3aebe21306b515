"""A recipe: the settings of every stage, in one file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from erstwhile.corpus.settings import CorpusSettings
from erstwhile.evals.core.settings import CoreSettings
from erstwhile.evals.settings import AuditSettings, EvalSettings
from erstwhile.export.settings import ExportSettings
from erstwhile.inference.settings import Sampling
from erstwhile.settings import Settings, resolve
from erstwhile.synth.settings import ChatSettings
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.tokenizer.training import TokenizerSettings
from erstwhile.train.settings import TrainSettings


class SampleSettings(Sampling):
    prompts: tuple[str, ...] = ("It was",)
    """What the finished model continues."""
    seed: int | None = Field(0, ge=0, lt=2**63)
    """The same seed gives the same text."""


class Recipe(Settings):
    cutoff: int | None = Field(None, ge=1, le=2200)
    """The model knows nothing written after this year."""
    sources: tuple[str | Path, ...] = ()
    """Files, folders, archives or URLs to build the corpus from. Paths start at this file's folder."""
    text: Path | None = None
    """Instead of sources: a corpus that is built already, or a JSONL file."""
    corpus: CorpusSettings | None = None
    tokenizer: TokenizerSettings | None = None
    train: TrainSettings | None = None
    eval: EvalSettings | None = None
    audit: AuditSettings | None = None
    core: CoreSettings | None = None
    samples: SampleSettings | None = None
    chat: ChatSettings | None = None
    finetune: FinetuneSettings | None = None
    export: ExportSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _cutoff_travels(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(values.get("sources"), str):
            values = values | {"sources": [values["sources"]]}
        if values.get("sources") and values.get("corpus") is None:
            values = values | {"corpus": {}}
        for stage in ("corpus", "train", "finetune") if "cutoff" in values else ():
            if isinstance(values.get(stage), dict):
                values = values | {stage: {"cutoff": values["cutoff"]} | values[stage]}
        return values

    @model_validator(mode="after")
    def _stages_have_inputs(self) -> Self:
        if bool(self.sources) == bool(self.text):
            raise ValueError(
                'a recipe needs one thing to read. Give either sources = ["books"] or text = "corpus".'
            )
        if self.text and self.corpus:
            raise ValueError(
                "[corpus] has nothing to build from. Give sources instead of text, or delete it."
            )
        if (self.eval or self.audit or self.samples) and not self.train:
            raise ValueError("[eval], [audit] and [samples] need a model. Add [train], with a budget.")
        if (self.core or self.export) and not self.train:
            raise ValueError("[core] and [export] need a model. Add [train], with a budget.")
        if self.finetune and not (self.train and (self.chat or self.finetune.data)):
            raise ValueError(
                "[finetune] needs a model and chat data. Add [train], and [chat] or finetune.data."
            )
        return self


def load_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe:
    return resolve(Recipe, recipe=path, overrides=overrides)
