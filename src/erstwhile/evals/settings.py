"""The `[eval]` and `[audit]` sections of a recipe."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from erstwhile.settings import Settings

Measure = Literal["bpb", "replies", "logic", "traps", "period", "hygiene", "memory", "unknowns", "chat"]


class ExamSettings(Settings):
    cutoff: int | None = Field(None, ge=1, le=2200)
    """The last year that the model should know. By default, its own."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """auto takes CUDA, then MPS, then the CPU."""


class EvalSettings(ExamSettings):
    only: tuple[Measure, ...] = ()
    """The measures to take, of bpb, replies, logic, traps, period, hygiene, memory, unknowns and chat.
    By default, all that apply."""
    heldout: Path | None = None
    """A JSONL file or a corpus to score on. By default, the works that the model's run held out."""
    max_mb: float | None = Field(None, gt=0)
    """Score a sample of this many megabytes. By default all of a JSONL file, or 2 of a corpus or run."""
    passage_chars: int = Field(4000, ge=200, le=1_000_000)
    """Held-out text is scored in passages of about this length. Raise it to see a long context at work."""
    corpus: Path | None = None
    """The text that the model was trained on, for overlap and memorisation. By default, its run's."""
    overlap: bool = True
    """Read all of the training text, in search of the held-out passages."""
    conversations: Path | None = None
    """Chat data whose replies to score, in place of the built-in ones."""
    control: str | None = None
    """A model that never saw the training text, to measure memorisation against."""
    seeds: int = Field(5, ge=1, le=100)
    """How often each chat probe is asked."""


class AuditSettings(ExamSettings):
    false_alarm: float = Field(0.01, ge=0.0001, le=0.2)
    """The chance that a clean model is said to leak."""
    events: Path | None = None
    """Your own events, as JSONL or CSV with `year` and `text`. Those with `answer` and `group` too
    count towards the verdict."""
    per_decade: int = Field(40, ge=1)
    """The most events of one decade whose surprise and recall are measured."""
