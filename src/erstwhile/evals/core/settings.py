"""The settings of `core`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from erstwhile.settings import Settings

Published = Literal["original", "filtered", "restyled"]
Mode = Literal["likelihood", "generation"]


class BundleSettings(Settings):
    bundle: Path | None = None
    """A folder in the layout of nanochat's eval_bundle. By default the one that `download` names."""
    download: Published = "original"
    """nanochat's bundle, or Vintage CORE's for 1930: "filtered" or "restyled"."""
    downloads: Path | None = None
    """Where downloaded benchmarks are kept. By default in Hugging Face's cache."""
    tasks: tuple[str, ...] = ()
    """Task names, and the groups "all", "common", "extra" and "chat". By default all of the bundle's."""

    @field_validator("tasks", mode="before")
    @classmethod
    def _listed(cls, tasks: object) -> object:
        return tasks.replace(",", " ").split() if isinstance(tasks, str) else tasks


class CoreSettings(BundleSettings):
    limit: int | None = Field(None, ge=1)
    """The most items of each task. As in nanochat, it also changes which examples a prompt shows."""
    mode: Mode = "likelihood"
    """Score the answers' probabilities, as nanochat does, or have the model write them: "generation"."""
    context: int | None = Field(None, ge=2)
    """A longer text to score loses its beginning. By default the model's context; nanochat's get all."""
    run_code: bool = False
    """Run the programs that the model writes for HumanEval, with your own rights."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where to run."""
