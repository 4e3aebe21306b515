"""A run on disk. It holds all that it needs, so it can be branched without the original text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from erstwhile.artifacts import Manifest, find_manifest, write_text
from erstwhile.corpus.store import Split
from erstwhile.errors import UserError, require_path
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Tokens
from erstwhile.train.plan import Plan
from erstwhile.train.settings import MAIN, TrainSettings

KIND = "run"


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
        return TrainSettings.model_validate(self.manifest.settings)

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
    def has_plan(self) -> bool:
        return (self.path / "plan.json").is_file()

    @property
    def plan(self) -> Plan:
        return Plan.model_validate_json((self.path / "plan.json").read_bytes())

    def write_plan(self, plan: Plan) -> None:
        write_text(self.path / "plan.json", plan.model_dump_json(indent=2) + "\n")
