"""A run on disk. It holds all that it needs, so it can be branched without the original text."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from erstwhile.artifacts import Manifest, find_manifest, write_text
from erstwhile.corpus.store import Split
from erstwhile.errors import UserError, require_path
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Tokens
from erstwhile.train.plan import Plan
from erstwhile.train.settings import MAIN, SittingSettings, TrainSettings

KIND, TUNING_KIND = "run", "fine-tuning run"
EXPORTED_CORPUS = "exported corpus"
"""Among a run's inputs: a corpus whose held-out works it was trained on, by way of an export."""
SITTING = "sitting.json"


@dataclass(frozen=True)
class Run:
    path: Path

    @classmethod
    def open(cls, path: Path) -> Self:
        """A run that has begun to train, given as itself or as the folder of its recipe."""
        require_path(path, "Give the folder that `train --out` named.")
        for folder in (path, path / "train"):
            if (folder / "plan.json").is_file() and find_manifest(folder):
                return cls(folder)
        raise UserError(
            f"{path} holds no run that has begun to train. Give the folder that `train --out` named."
        )

    @property
    def manifest(self) -> Manifest:
        manifest = find_manifest(self.path)
        assert manifest is not None
        return manifest

    @property
    def settings(self) -> TrainSettings:
        if self.manifest.kind == TUNING_KIND:
            raise UserError(
                f"{self.path} is a fine-tuning run, which has no branches. Give its model to `erstwhile "
                "finetune` to tune it further."
            )
        return TrainSettings.model_validate(self.manifest.settings)

    def remember(self, settings: SittingSettings) -> None:
        """Keep how the run was last trained and watched. The device is left to each machine."""
        kept = settings.model_dump_json(include={"machine", "watch"}, exclude={"machine": {"device"}})
        write_text(self.path / SITTING, kept + "\n")

    def sitting_with(self, asked: SittingSettings) -> dict[str, Any]:
        """The settings of the last sitting, but for what is `asked` in so many words."""
        path = self.path / SITTING
        last = json.loads(path.read_bytes()) if path.is_file() else {}
        changed = asked.model_dump(exclude_unset=True)
        return {name: last.get(name, {}) | changed.get(name, {}) for name in SittingSettings.model_fields}

    def settings_with(self, asked: SittingSettings) -> TrainSettings:
        return TrainSettings.model_validate(self.settings.model_dump() | self.sitting_with(asked))

    @property
    def model_path(self) -> Path:
        return self.path / "model"

    @property
    def tokenizer_path(self) -> Path:
        return self.path / "tokenizer"

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer_path)

    def store(self, source: str) -> Path:
        return self.path / "tokens" / source

    def tokens(self, source: str = MAIN, split: Split = "train") -> Tokens:
        return Tokens(self.store(source), split)

    @property
    def plan(self) -> Plan:
        return Plan.model_validate_json((self.path / "plan.json").read_bytes())

    def write_plan(self, plan: Plan) -> None:
        write_text(self.path / "plan.json", plan.model_dump_json(indent=2) + "\n")
