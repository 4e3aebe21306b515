"""From a budget to a model and its hyperparameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from erstwhile.errors import UserError
from erstwhile.model.config import ModelConfig, configure
from erstwhile.tokenizer.training import MIN_VOCABULARY
from erstwhile.train.settings import Stage, TrainSettings

DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48)
TOKENS_PER_PARAMETER = 12
"""Of the body. A deeper model is chosen once the budget can give it this many."""
MIN_PARAMETER_SHARE = 0.25
"""But shapes below two layers are too poor to be worth it until the budget is this far short."""
USEFUL_EPOCHS = 4
"""Up to here a repeated token is nearly as good as a fresh one."""
SHORT_RUN_SECONDS, SHORT_RUN_FLOPS = 200, 2e13
COMPILE_SECONDS, COMPILE_FLOPS = 45, 5e12
EFFICIENCY = 0.6
"""A training step's rate, as a share of that of one large matrix product."""
LONG_ROWS_FROM, FULL_SOFTMAX_FROM = 0.85, 0.96
CPU_BATCH, GPU_BATCH = 2048, 32_768


@dataclass(frozen=True)
class Hardware:
    gpu: bool
    flops: float
    """Measured, over all processes. Only a budget in minutes needs it."""


class Plan(BaseModel, frozen=True):
    """All that was left to the budget. It is stored, so that a resumed run does not decide again."""

    model: ModelConfig
    batch: int
    short_row: int
    negatives: int | None
    """Tokens sampled for the softmax beside a batch's own. None for the full softmax throughout."""
    lr: float
    embedding_lr: float
    head_lr: float
    weight_decay: float
    table_decay: float
    """The pace at which embeddings and the output layer forget, beside that of the matrices."""
    dropout: float
    compile: bool
    steps: int | None
    seconds: float | None
    tokens: int
    """With a budget in minutes, an estimate."""
    epochs: float
    """Over the source that is repeated most."""
    head_start: float = 0.0
    """The seconds that the first weights took."""
    parent: str | None = None
    """The checkpoint that a branch began at."""

    def flops_per_token(self, row_length: int, sampled: bool) -> int:
        vocab = self.model.vocab
        outputs = self.negatives + distinct_tokens(self.batch, vocab) if sampled and self.negatives else vocab
        return self.model.flops_per_token(row_length, int(outputs))

    def progress(self, steps: int, seconds: float) -> float:
        if self.steps:
            return steps / self.steps
        return (seconds - self.head_start) / max(1e-9, (self.seconds or 0) - self.head_start)


def stage_spans(settings: TrainSettings) -> list[tuple[Stage, float]]:
    """Each stage, with its share of the budget."""
    stages = settings.mixture
    ends = [*(later.start for later in stages[1:]), 1.0]
    return [(stage, end - stage.start) for stage, end in zip(stages, ends, strict=True)]


def overall_shares(settings: TrainSettings) -> dict[str, float]:
    """Each source's share of the whole run."""
    shares: dict[str, float] = {}
    for stage, span in stage_spans(settings):
        for name, share in stage.shares.items():
            shares[name] = shares.get(name, 0.0) + share * span
    return shares


def cap_objections(settings: TrainSettings, plan: Plan, sizes: Mapping[str, int]) -> list[str]:
    return [
        f"The budget would read {name} {share * plan.tokens / sizes[name]:.2f} times, past its max_epochs of "
        f"{cap:g}. Lower its share or the budget, or raise the cap."
        for name, share in overall_shares(settings).items()
        if (cap := settings.source(name).max_epochs) and share * plan.tokens > cap * sizes[name] + plan.batch
    ]


def make_plan(
    settings: TrainSettings, hardware: Hardware, sizes: Mapping[str, int], vocab: int, vocab_is_fixed: bool
) -> Plan:
    """`sizes` are the tokens in each source. A `vocab` that is not fixed is an upper limit."""
    depths = [settings.model.depth] if settings.model.depth else DEPTHS
    chosen = None
    for depth in depths:
        plan = _plan_for(depth, settings, hardware, sizes, vocab, vocab_is_fixed)
        if chosen and not _is_affordable(plan, settings, sizes):
            break
        chosen = plan
    assert chosen is not None
    return chosen


def _is_affordable(plan: Plan, settings: TrainSettings, sizes: Mapping[str, int]) -> bool:
    shares = overall_shares(settings)
    # A repeated token teaches less each time, so a small corpus supports only a small model.
    worth = sum(
        sizes[name]
        * 2
        * USEFUL_EPOCHS
        * -math.expm1(-share * plan.tokens / sizes[name] / (2 * USEFUL_EPOCHS))
        for name, share in shares.items()
    )
    needed = TOKENS_PER_PARAMETER * plan.model.body_parameters
    return worth >= needed * (MIN_PARAMETER_SHARE if plan.model.depth <= 2 else 1)


def _plan_for(
    depth: int, settings: TrainSettings, hardware: Hardware, sizes: Mapping[str, int], vocab: int, fixed: bool
) -> Plan:
    model = _shape(depth, 1024, vocab, settings)
    if not fixed:
        vocab = settings.model.vocab or min(vocab, max(MIN_VOCABULARY, _power_of_two(64 * model.width)))
    least_batch = GPU_BATCH if hardware.gpu else CPU_BATCH
    flops_per_token = model.flops_per_token(128, vocab // 4 if settings.sampled_softmax else vocab)
    seconds = settings.minutes * 60 if settings.minutes else None
    tokens = settings.tokens or (settings.steps or 0) * (settings.batch or least_batch)
    if seconds:
        tokens = max(1, int(seconds * hardware.flops * EFFICIENCY / flops_per_token))
    flops = tokens * flops_per_token

    is_short = not hardware.gpu and (seconds <= SHORT_RUN_SECONDS if seconds else flops <= SHORT_RUN_FLOPS)
    context = settings.model.context or (512 if is_short else 1024 if model.width < 1024 else 2048)
    if settings.batch and not settings.model.context:
        context = math.gcd(context, settings.batch)
    model = _shape(depth, context, vocab, settings, tokens)
    batch = settings.batch or _batch(tokens, least_batch, context, settings)
    if batch % context or context < 16:
        raise UserError(f"batch ({batch}) must be a multiple of model.context ({context}). Change either.")
    steps = settings.steps or (-(-tokens // batch) if settings.tokens else None)
    tokens = steps * batch if steps else tokens

    epochs = max(share * tokens / sizes[name] for name, share in overall_shares(settings).items())
    repeats = max(0.0, math.log2(epochs / 2))
    optimizer = settings.optimizer
    lr = optimizer.lr or (0.015 if optimizer.is_muon else 0.4 / model.width)
    # The weights forget over a number of steps that is a fixed part of the run, or of an epoch.
    forgetting = min(0.02, (1 + repeats) * max(1.0, epochs) * batch / tokens) if tokens > 100 * batch else 0.0
    negatives = max(512, vocab // 16)
    worth_sampling = settings.sampled_softmax and negatives + distinct_tokens(batch, vocab) < 0.7 * vocab
    return Plan(
        model=model,
        batch=batch,
        short_row=math.gcd(context, _power_of_two(model.width)) if settings.short_rows else context,
        negatives=negatives if worth_sampling else None,
        lr=lr,
        embedding_lr=optimizer.embedding_lr or 0.05,
        head_lr=optimizer.head_lr or 0.003 * (128 / model.width) ** 0.5,
        weight_decay=forgetting / lr if optimizer.weight_decay is None else optimizer.weight_decay,
        table_decay=min(1.0, repeats),
        dropout=min(0.3, 0.05 * max(0.0, repeats - 1)) if settings.dropout is None else settings.dropout,
        compile=seconds >= COMPILE_SECONDS
        if seconds
        else flops >= COMPILE_FLOPS * (100 if hardware.gpu else 1),
        steps=steps,
        seconds=seconds,
        tokens=tokens,
        epochs=epochs,
    )


def distinct_tokens(batch: int, vocab: int) -> float:
    """Roughly how many different tokens a batch of English holds."""
    return float(-vocab * math.expm1(-3.5 * batch**0.72 / vocab))


def _power_of_two(value: float) -> int:
    return 1 << max(0, round(math.log2(value)))


def _batch(tokens: int, least: int, context: int, settings: TrainSettings) -> int:
    """The best batch grows with about the square root of the tokens. A budget in steps fixes its own."""
    best = least if settings.steps else max(least, _power_of_two(math.sqrt(tokens)))
    return max(1, round(best / context)) * context


def _shape(depth: int, context: int, vocab: int, settings: TrainSettings, tokens: int = 0) -> ModelConfig:
    shape = settings.model
    chosen = shape.model_dump(
        exclude={"architecture", "depth", "context", "vocab", "ngrams"}, exclude_none=True
    )
    if "window" in chosen:
        chosen.setdefault("window_pattern", "SSSL")
    if "S" in chosen.get("window_pattern", "") and shape.architecture != "nanochat":
        chosen.setdefault("window", context // 4)
    if shape.ngrams:
        chosen["ngram_rows"] = min(1 << 20, _power_of_two(max(4096, tokens / 16))) - 1
    if "kv_heads" in chosen and "heads" not in chosen:
        natural = configure(shape.architecture, depth, vocab, context, **(chosen | {"kv_heads": 1}))
        heads = -(-natural.heads // chosen["kv_heads"]) * chosen["kv_heads"]
        chosen |= {"heads": heads, "head_width": natural.head_width}
    try:
        return configure(shape.architecture, depth, vocab, context, **chosen)
    except ValidationError as invalid:
        raise UserError(f"This shape cannot be built: {invalid.errors()[0]['ctx']['error']}") from None
