"""The `[train]` section of a recipe. What is left unset follows from the budget."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from erstwhile.corpus.texts import Selection
from erstwhile.settings import BUDGETS, Settings
from erstwhile.tokenizer.training import MAX_VOCABULARY, MIN_VOCABULARY

MAIN = "main"
Share = Annotated[float, Field(ge=0, le=1)]
Precision = Literal["fp32", "bf16", "bf16-pure", "fp16"]


class ShapeSettings(Settings):
    architecture: Literal["qwen3", "llama", "nanochat"] = "qwen3"
    """qwen3 and llama load in stock transformers; nanochat loads only here."""
    depth: int | None = Field(None, ge=1, le=128)
    """Layers. The rest of the shape follows from it."""
    width: int | None = Field(None, ge=32, le=16_384)
    """The size of a token's state."""
    heads: int | None = Field(None, ge=1, le=256)
    """Attention heads. They share the width evenly."""
    kv_heads: int | None = Field(None, ge=1)
    """Key-value heads. One is multi-query attention."""
    mlp_width: int | None = Field(None, ge=8, le=65_536)
    """The inner size of each feed-forward layer."""
    context: int | None = Field(None, ge=16, le=131_072)
    """The most tokens that the model reads at once."""
    vocab: int | None = Field(None, ge=MIN_VOCABULARY, le=MAX_VOCABULARY)
    """The size of the tokenizer to train, when none is given."""
    tied: bool | None = None
    """Use the embedding as the output layer too."""
    rope_theta: float | None = Field(None, gt=1)
    """The base of the rotary positions."""
    window: int | None = Field(None, ge=1)
    """How many earlier tokens a short layer sees."""
    window_pattern: str | None = Field(None, pattern="^[SL]+$")
    """Short and long layers, such as "SSSL"."""
    logit_cap: float | None = Field(None, gt=0)
    """Squash logits smoothly to within this bound."""
    ngrams: bool = False
    """Add hashed tables of token pairs and triples. It learns faster, but then loads only here."""


class OptimizerSettings(Settings):
    name: str = "muon"
    """muon, normuon, adamw, or any name that pytorch-optimizer knows, such as lion or ademamix."""
    lr: float | None = Field(None, gt=0)
    """The peak learning rate: of the matrices under Muon, otherwise of everything."""
    embedding_lr: float | None = Field(None, gt=0)
    """Under Muon, that of the embedding tables."""
    head_lr: float | None = Field(None, gt=0)
    """Under Muon, that of the output layer."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """Muon's momentum."""
    scheduled_momentum: bool = False
    """Raise Muon's momentum from 0.85 at the start, and bring it to 0.9 through the decay."""
    weight_decay: float | None = Field(None, ge=0)
    """By default it grows with the number of epochs."""
    clip: float | None = Field(None, gt=0)
    """Limit the gradient's norm."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Further arguments for an optimizer other than Muon, such as { betas = [0.9, 0.95] }."""

    @property
    def is_muon(self) -> bool:
        return self.name in ("muon", "normuon")


class ScheduleSettings(Settings):
    shape: Literal["linear", "sqrt", "cosine", "constant"] = "linear"
    """linear and sqrt are warmup-stable-decay; cosine falls from the end of the warmup."""
    warmup: Share = 0.01
    """The share of the budget in which the learning rate rises."""
    decay: Share = 0.7
    """The last share of the budget, in which linear and sqrt fall."""
    floor: Share = 0.0
    """The final learning rate, as a share of the peak."""

    @model_validator(mode="after")
    def _phases_fit(self) -> Self:
        if self.shape in ("linear", "sqrt") and self.warmup + self.decay > 1:
            raise ValueError("warmup and decay add up to more than the whole budget. Lower one of them.")
        return self


class Source(Selection):
    path: Path | None = None
    """A corpus or a JSONL file. By default, a selection of the main text."""
    max_epochs: float | None = Field(None, gt=0)
    """Read it no more often than this."""
    modern: bool = False
    """Declare that it is from after the cutoff. The model card will say so."""


class Stage(Settings):
    start: float = Field(ge=0, lt=1)
    """The share of the budget that is spent when the stage begins."""
    shares: dict[str, Annotated[float, Field(ge=0)]]
    """Each source's share of the tokens. The text given to `train` is called main."""

    @model_validator(mode="after")
    def _shares_are_whole(self) -> Self:
        if abs((total := sum(self.shares.values())) - 1) > 0.011:
            raise ValueError(f"the shares of a stage add up to {total:g}. Make them add up to 1.")
        return self


class MachineSettings(Settings):
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """auto takes CUDA, then MPS, then the CPU."""
    precision: Precision | None = None
    """By default bf16 with fp32 master weights where the GPU has it, otherwise fp32."""
    compile: bool | None = None
    """Use torch.compile. By default, when the run is long enough to repay it."""
    fp8: bool | None = None
    """Take the layers' products in 8 bits, on a card that can. By default, for wide models on an H100."""
    cuda_graphs: bool = True
    """On one GPU, replay each step as a CUDA graph."""
    micro_batch: int | None = Field(None, ge=1)
    """Tokens in one pass on one device. By default, what fits."""
    activation_checkpointing: bool = False
    """Compute each layer again in the backward pass, to save memory."""
    parallel: Literal["ddp", "fsdp"] = "ddp"
    """Under torchrun: a copy of the model on each GPU, or one model sharded across them."""


class WatchSettings(Settings):
    checkpoint_minutes: float = Field(15, gt=0)
    """The longest time between checkpoints. A model that saves quickly is saved more often."""
    keep: int = Field(2, ge=2)
    """How many recent checkpoints stay, beside the milestones and the last before the decay."""
    milestones: tuple[Share, ...] = (0.25, 0.5, 0.75)
    """Shares of the budget at which a checkpoint is kept for good."""
    checks: int = Field(8, ge=0)
    """How many times in the run to score held-out text and write samples."""
    prompts: tuple[str, ...] = ("It was",)
    """What the samples continue."""
    price_per_hour: float | None = Field(None, ge=0)
    """What the machine costs, for the log and the plan."""
    trackers: tuple[Literal["wandb", "tensorboard"], ...] = ()
    """Where else to send the log."""


class SittingSettings(Settings):
    """What may differ each time a run is taken up."""

    machine: MachineSettings = MachineSettings()
    watch: WatchSettings = WatchSettings()


class RunSettings(SittingSettings):
    """What a branch of a run is free to choose."""

    minutes: float | None = Field(None, gt=0, le=1e6)
    """The budget, as training time. Give one of minutes, tokens and steps."""
    tokens: int | None = Field(None, ge=1, le=10**15)
    """The budget, as tokens."""
    steps: int | None = Field(None, ge=1, le=10**9)
    """The budget, as optimizer steps."""
    allow_later: bool = False
    """Accept inputs from after the cutoff. The model card will say so."""

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        if sum(getattr(self, name) is not None for name in BUDGETS) != 1:
            raise ValueError("training needs one budget. Give exactly one of minutes, tokens and steps.")
        return self


class TrainSettings(RunSettings):
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the first weights and the order of the text."""
    cutoff: int | None = None
    """Refuse any input that may be from after this year. By default, the main text's cutoff."""
    batch: int | None = Field(None, ge=16, le=1 << 26)
    """Tokens in a step. It is rounded to a multiple of the context."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """By default none, unless the text is repeated many times."""
    bigram_start: bool = True
    """Start an untied model from counts of which token follows which. The counting is part of the budget."""
    sampled_softmax: bool = True
    """Score only part of the vocabulary until near the end."""
    short_rows: bool = True
    """Train on short rows at first, which is faster, and on the whole context for the last part."""
    document_mask: bool = False
    """Keep the documents in a row from seeing each other."""
    model: ShapeSettings = ShapeSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    sources: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Source] = Field(default_factory=dict)
    """More texts, or selections of the main one, by name."""
    stages: tuple[Stage, ...] = ()
    """The mixture over time. Before the first stage, and with none, only the main text is read."""

    @model_validator(mode="after")
    def _mixture_is_sound(self) -> Self:
        starts = [stage.start for stage in self.stages]
        if starts != sorted(set(starts)):
            raise ValueError(f"the stages start at {starts}. List them in order, each later than the last.")
        used = {name for stage in self.stages for name in stage.shares}
        if unknown := used - {MAIN, *self.sources}:
            raise ValueError(
                f"a stage names {min(unknown)}, which is no source. Add [train.sources.{min(unknown)}]."
            )
        if unused := self.sources.keys() - used - {MAIN}:
            raise ValueError(f"no stage reads the source {min(unused)}. Give it a share in [[train.stages]].")
        if self.source(MAIN).path or self.source(MAIN).modern:
            raise ValueError("main is the text that training is given. Give another text another name.")
        return self

    @property
    def mixture(self) -> list[Stage]:
        """Every stage, from the very start, with only the sources that it reads."""
        opening = [] if self.stages and self.stages[0].start == 0 else [Stage(start=0, shares={MAIN: 1})]
        return [
            Stage(
                start=stage.start,
                shares={n: s / sum(stage.shares.values()) for n, s in stage.shares.items() if s},
            )
            for stage in (*opening, *self.stages)
        ]

    def source(self, name: str) -> Source:
        return self.sources.get(name, Source())

    def identity(self) -> dict[str, Any]:
        """What makes one run differ from another. A source counts by its content, not its path."""
        ignored: dict[str, Any] = {"machine": True, "watch": True, "sources": {"__all__": {"path"}}}
        return self.model_dump(mode="json", exclude=ignored)
