"""The `[finetune]` section of a recipe."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from erstwhile.era.settings import EraSettings
from erstwhile.settings import BUDGETS, Settings
from erstwhile.train.settings import (
    OptimizerSettings,
    ScheduleSettings,
    Share,
    SittingSettings,
    TrainSettings,
    WatchSettings,
)

Grade = Annotated[float, Field(ge=0, le=100)]
AUTO = "auto"


class Lesson(Settings):
    """One stage of a curriculum."""

    start: float = Field(ge=0, lt=1)
    """The share of the budget that is spent when the stage begins."""
    categories: tuple[str, ...] = ()
    """Only these categories, and those in `shares`. By default, all."""
    shares: dict[str, Share] = Field(default_factory=dict)
    """Some categories' shares of the conversations' tokens. The others divide the rest by their size."""
    min_grade: Grade | None = None
    """Leave out rows that were graded lower."""
    replay: float | None = Field(None, ge=0, lt=1)
    """The share of tokens that is pretraining text, if this stage has its own."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if (total := sum(self.shares.values())) > 1.011:
            raise ValueError(f"the shares of a stage add up to {total:g}. Make them add up to 1 or less.")
        return self


class Patches(Settings):
    punctuate: bool = False
    """When chatting, end each of the user's messages with a full stop or question mark, if it has none."""
    opening: tuple[str, str] | None = None
    """When chatting, begin with this hidden exchange: what the user said, and the reply."""


class TuningOptimizer(OptimizerSettings):
    name: str = AUTO
    """auto is normuon for a model pretrained here, and adamw for any other. Or any that `train` takes."""


class TuningSchedule(ScheduleSettings):
    shape: Literal["linear", "sqrt", "cosine", "constant"] = "cosine"
    """linear and sqrt are warmup-stable-decay; cosine falls from the end of the warmup."""
    warmup: Share = 0.03
    """The share of the budget in which the learning rate rises."""


class TuningWatch(WatchSettings):
    milestones: tuple[Share, ...] = ()
    """Shares of the budget at which a checkpoint is kept for good."""
    checks: int = Field(4, ge=0)
    """How many times in the run to score held-out conversations and answer the prompts."""
    prompts: tuple[str, ...] = ("hello",)
    """What the user says to the model."""


class FinetuneSettings(SittingSettings):
    minutes: float | None = Field(None, gt=0, le=1e6)
    """The budget, as training time. Give at most one of minutes, tokens and steps."""
    tokens: int | None = Field(None, ge=1, le=10**15)
    """The budget, as tokens."""
    steps: int | None = Field(None, ge=1, le=10**9)
    """The budget, as optimizer steps."""
    epochs: float | None = Field(None, gt=0, le=1e4)
    """With no other budget: passes over the data. By default two, or as many as make 50 steps."""
    data: tuple[Path, ...] = ()
    """Files of chat data, beside those on the command line or from the recipe's [chat]."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the order of the conversations and their noise."""
    cutoff: int | None = Field(None, ge=1, le=2200)
    """Refuse any input that may be from after this year. By default, the base model's cutoff."""
    allow_later: bool = False
    """Accept inputs and rows from after the cutoff. The model card will say so."""
    keep_evaluation_items: bool = False
    """Train on rows that repeat an item of `eval`, which makes its scores worthless."""
    noise: Share = 0.6
    """The share of the user's turns that get typos and casual spelling, afresh in each epoch."""
    min_grade: Grade = 0
    """Leave out rows that were graded lower. Rows with no grade always stay."""
    replay: float = Field(0.0, ge=0, lt=1)
    """The share of tokens that is pretraining text."""
    replay_text: Path | None = None
    """A corpus or a JSONL file to replay. By default, the text of the base model's run."""
    heldout: float = Field(0.01, ge=0, le=0.5)
    """The share of conversations that is kept back for scoring, up to 500 of them."""
    context: int | None = Field(None, ge=16)
    """The most tokens in a conversation. A longer one loses its last exchanges. By default the model's."""
    batch: int | None = Field(None, ge=16, le=1 << 26)
    """Tokens in a step. By default it follows the amount of data."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The share of each layer's output that is dropped in training."""
    stages: tuple[Lesson, ...] = ()
    """The curriculum. Before the first stage, and with none, all rows are read alike."""
    template: Patches = Patches()
    anachronisms: EraSettings = EraSettings()
    optimizer: TuningOptimizer = TuningOptimizer()
    schedule: TuningSchedule = TuningSchedule()
    watch: TuningWatch = TuningWatch()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if sum(getattr(self, name) is not None for name in BUDGETS) > 1:
            raise ValueError("fine-tuning takes one budget. Give only one of minutes, tokens and steps.")
        starts = [stage.start for stage in self.stages]
        if starts != sorted(set(starts)):
            raise ValueError(f"the stages start at {starts}. List them in order, each later than the last.")
        return self

    @property
    def lessons(self) -> list[Lesson]:
        """Every stage from the very start, with nothing left to the defaults."""
        opening = [] if self.stages and self.stages[0].start == 0 else [Lesson(start=0)]
        shared = {"min_grade": self.min_grade, "replay": self.replay}
        return [Lesson(**shared | stage.model_dump(exclude_none=True)) for stage in (*opening, *self.stages)]

    def identity(self) -> dict[str, Any]:
        """What makes one run differ from another. Files count by their content, not their paths."""
        return self.model_dump(mode="json", exclude={"machine", "watch", "data", "replay_text"})

    def for_the_loop(self) -> TrainSettings:
        """The loop takes its budget from the plan, so any will do here."""
        shared = {"seed", "optimizer", "schedule", "machine", "watch"}
        return TrainSettings(steps=1, document_mask=True, **self.model_dump(include=shared))
