"""The `[eval]` section of a recipe."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from erstwhile.settings import Settings


class EvalSettings(Settings):
    heldout: Path | None = None
    """A JSONL file or a corpus to score on. In a recipe, by default the corpus's held-out works."""
    only: tuple[Literal["bpb"], ...] = ("bpb",)
    """The measures to take."""
    max_mb: float | None = Field(None, gt=0)
    """Score a sample of this many megabytes. By default all of a JSONL file, or 2 of a corpus."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """auto takes CUDA, then MPS, then the CPU."""
