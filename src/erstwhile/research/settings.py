"""A plan: a recipe to start from, and a `[research]` section that says what to try and how to judge it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from erstwhile.pipeline.recipe import Recipe
from erstwhile.settings import Settings, anchor_paths, resolve
from erstwhile.synth.engine.settings import CallSettings

Score = Literal["bpb", "replies", "core"]
MOST_TRIALS = 1000
MOST_IN_A_SWEEP = 12


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables as dotted names, so that either spelling means the same."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


class Change(Settings):
    """One round. With `values` or `ranges` it has several candidates, of which the best is pursued."""

    name: str | None = None
    """What the report calls it. By default, its settings."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Settings by their dotted names. "none" clears one."""
    values: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Try every combination of these."""
    ranges: dict[str, tuple[int | float, int | float]] = Field(default_factory=dict)
    """Search between these ends, on a log scale if one is ten times the other or more."""
    trials: int = Field(8, ge=1, le=MOST_TRIALS)
    """How many points of the ranges to try."""

    @field_validator("set", "values", "ranges", mode="before")
    @classmethod
    def _dotted(cls, given: object) -> object:
        return dict(flatten(given)) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.set or self.values or self.ranges):
            raise ValueError('a change is empty. Give it, say, set = { "train.schedule.decay" = 0.2 }.')
        for name, (low, high) in self.ranges.items():
            if low >= high:
                raise ValueError(f"the range of {name} is empty. Give it as [low, high].")
        combinations = 1
        for choices in self.values.values():
            combinations *= len(choices)
        if combinations > MOST_TRIALS and not self.ranges:
            raise ValueError(f"a change has {combinations:,} combinations. Keep to {MOST_TRIALS:,}.")
        return self


class Proposer(Settings):
    model: str | None = None
    """A chat model that reads the ledger and proposes the next change: an API address, or a local one."""
    command: tuple[str, ...] = ()
    """Instead, a coding agent to run in a scratch folder, as a program and its arguments."""
    proposals: int = Field(10, ge=1, le=MOST_TRIALS)
    """How many to ask for."""
    advice: str = ""
    """More for it to read, such as what you hope to learn."""
    code: tuple[str, ...] = ()
    """Files of Erstwhile that it may change, such as "train/muon.py". Its code runs with your rights."""
    approve: bool | None = None
    """Wait for your approval of each proposal. By default, of those that change code."""
    minutes: float = Field(30, gt=0, le=1e4)
    """The longest that the command may take over one proposal."""
    calls: CallSettings = CallSettings(attempts=3)

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if bool(self.model) == bool(self.command):
            raise ValueError("[research.proposer] needs either a model or a command. Give one of them.")
        return self


class SweepSettings(Settings):
    depths: tuple[Annotated[int, Field(ge=1, le=128)], ...] = Field((2, 3, 4), max_length=MOST_IN_A_SWEEP)
    """The depths to train."""
    lengths: tuple[Annotated[float, Field(gt=0, le=1e4)], ...] = Field((1, 2, 4), max_length=MOST_IN_A_SWEEP)
    """The budgets to train each depth for, as multiples of the recipe's."""

    @model_validator(mode="after")
    def _can_be_fitted(self) -> Self:
        if min(len(set(self.depths)), len(set(self.lengths))) < 3:
            raise ValueError("a curve needs three different depths and three different lengths. Add more.")
        return self


class ResearchSettings(Settings):
    score: Score | None = None
    """What decides: bpb, replies or core. By default bpb, or replies if there is [finetune]."""
    heldout: Path | None = None
    """A JSONL file to score on. By default, works are set aside from the baseline's text."""
    heldout_mb: float = Field(0.5, gt=0, le=16)
    """The most megabytes that decide. As many again are sealed for the end."""
    conversations: Path | None = None
    """Chat data whose replies to score. By default, the few that are built in."""
    seeds: int = Field(5, ge=2, le=MOST_TRIALS)
    """Runs of each baseline, for its noise floor."""
    screen_seeds: int = Field(1, ge=1, le=100)
    """Runs of each candidate, at first."""
    fresh_seeds: int = Field(3, ge=2, le=100)
    """New runs of a promising candidate and of the baseline, each."""
    longer: float = Field(3, gt=1, le=1000)
    """The longer run's budget, as a multiple of the recipe's."""
    longer_seeds: int = Field(2, ge=1, le=100)
    """Longer runs of the candidate and of the baseline, each."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Trials at once. By default one for each GPU, or else one."""
    ray: str | None = None
    """Run the trials on Ray: a running cluster's address, or "auto" on one of its nodes."""
    timeout_minutes: float | None = Field(None, gt=0, le=1e6)
    """End a trial that trains for longer. By default ten times the baseline's time, and five minutes."""
    keep_models: bool = False
    """Keep each trial's run, and not only its scores and its log."""
    changes: tuple[Change, ...] = ()
    """What to try, in order."""
    proposer: Proposer | None = None
    sweep: SweepSettings = SweepSettings()


class Design(Recipe):
    """All that makes one trial's model."""

    base: str | None = None
    """Instead of [train]: a model that every trial fine-tunes, as a folder or a hub name."""

    @model_validator(mode="after")
    def _stages_have_inputs(self) -> Self:
        if self.base and (self.train or self.tokenizer or not self.finetune):
            raise ValueError("base is a model to tune. Give it [finetune], and no [train] or [tokenizer].")
        if not (self.base or self.train):
            raise ValueError("a plan needs [train], with the budget of one trial. Add it.")
        if (self.sources and self.text) or ((self.train or self.chat) and not (self.sources or self.text)):
            raise ValueError('a plan needs one text. Give either sources = ["books"] or text = "corpus".')
        if self.corpus and not self.sources:
            raise ValueError("filters need something to build from. Give sources instead of text.")
        if self.finetune and not (self.chat or self.finetune.data):
            raise ValueError("[finetune] needs chat data. Add [chat] or finetune.data.")
        if self.finetune and not (self.finetune.minutes or self.finetune.tokens):
            raise ValueError("trials need an equal budget. Give finetune.minutes or finetune.tokens.")
        return self

    @property
    def is_timed(self) -> bool:
        return any(stage and stage.minutes for stage in (self.train, self.finetune))

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Plan(Design):
    research: ResearchSettings = ResearchSettings()

    @model_validator(mode="after")
    def _score_can_be_taken(self) -> Self:
        if self.score == "core" and not self.core:
            raise ValueError('score = "core" needs [core], to say which tasks. Add it.')
        if self.score == "replies" and not self.finetune:
            raise ValueError('score = "replies" is for chat models. Add [finetune], or choose bpb.')
        if self.score == "bpb" and not (self.text or self.sources or self.research.heldout):
            raise ValueError('score = "bpb" needs text to score on. Give research.heldout.')
        return self

    @property
    def score(self) -> Score:
        return self.research.score or ("replies" if self.finetune else "bpb")

    @property
    def design(self) -> Design:
        return Design.model_validate(self.model_dump(exclude_unset=True, exclude={"research"}))


def load_plan(path: Path, overrides: Sequence[str] = ()) -> Plan:
    """Every path in it is made whole, so that the recipe that a study ends with works from anywhere."""
    values = resolve(Plan, recipe=path.absolute(), overrides=overrides).stored()
    anchor_paths(Plan, values, Path.cwd())
    if base := values.get("base"):
        places = (folder / Path(base).expanduser() for folder in (path.absolute().parent, Path.cwd()))
        values["base"] = next((str(place) for place in places if place.exists()), base)
    plan = Plan.model_validate(values)
    for change in plan.research.changes:
        change.set.update({name: _anchored(name, value, path) for name, value in change.set.items()})
        for name, choices in change.values.items():
            choices[:] = [_anchored(name, value, path) for value in choices]
    return plan


def _anchored(name: str, value: object, plan: Path) -> object:
    """A path in a change starts at the plan's folder, like any other in it."""
    nested: Any = value
    for part in reversed(name.split(".")):
        nested = {part: nested}
    if value != "none":
        anchor_paths(Design, nested, plan.absolute().parent)
    return next(flatten(nested), (name, value))[1]
