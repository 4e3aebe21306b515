"""From a budget to a model and its hyperparameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

from pydantic import BaseModel, ValidationError

from erstwhile.errors import UserError
from erstwhile.model.config import ModelConfig, configure
from erstwhile.train.settings import Stage, TrainSettings

DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48)
TOKENS_PER_PARAMETER, LEAST_TOKENS_PER_PARAMETER = 12, 1.2
"""What the budget must give a deeper body. The second layer and its width pay much sooner."""
MOST_USEFUL_EPOCHS = 8
GPU_FULL_WIDTH = 2048
"""Below this width a GPU has capacity to spare, so a larger model needs fewer tokens to repay its cost."""
CPU_VOCABULARY_PER_WIDTH, GPU_VOCABULARY_PER_WIDTH = 128, 32
"""The sampled softmax makes a large vocabulary cheap only in a small batch."""
EFFICIENCY = 0.55
"""A training step's rate, as a share of that of one large matrix product."""
GPU_HALF_WIDTH = 700
"""A GPU waits on its memory, and the more so the narrower the model. At this width, half the time."""
TYPICAL_CPU_FLOPS, TYPICAL_GPU_FLOPS = 1e11, 3e13
SHORT_RUN_SECONDS, COMPILE_SECONDS = 200, 45
CPU_BATCH, GPU_BATCH = 2048, 32_768
SHARED_SAMPLE_TOKENS = 32_768
"""In a larger batch, each pass has its own sample of the vocabulary."""
LONG_ROWS_FROM, FULL_SOFTMAX_FROM = 0.85, 0.98
SMALL_BATCH, LARGE_BATCH = 8192, 32_768
MUON_LRS = 0.015, 0.03
EMBEDDING_LRS = 0.05, 0.1
HEAD_LRS_TIMES_ROOT_WIDTH = 0.034, 0.06
"""Each for batches up to the small one, and from the large one on."""
ADAM_LR_TIMES_WIDTH = 0.4
MOST_FORGETTING = 0.03
"""The share of a weight that one step may decay away."""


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
    earlier_sources: list[list[str]] = []
    """The model card's rows for the text that was read before a branch went on to other text."""

    def flops_per_token(self, row_length: int, sampled: bool) -> int:
        vocab = self.model.vocab
        outputs = (
            self.negatives + _distinct_tokens(self.batch, vocab) if sampled and self.negatives else vocab
        )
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

    def plan_at(depth: int) -> Plan:
        per_width = GPU_VOCABULARY_PER_WIDTH if hardware.gpu else CPU_VOCABULARY_PER_WIDTH
        suited = _power_of_two(per_width * _shape(depth, 1024, vocab, settings).width)
        chosen = vocab if vocab_is_fixed else settings.model.vocab or min(vocab, suited)
        return _plan_for(depth, chosen, settings, hardware, sizes)

    if settings.model.depth:
        return plan_at(settings.model.depth)
    affordable = takewhile(
        lambda plan: _is_affordable(plan, settings, sizes, hardware.gpu), map(plan_at, DEPTHS[1:])
    )
    return [plan_at(DEPTHS[0]), *affordable][-1]


def _worth(tokens: int, settings: TrainSettings, sizes: Mapping[str, int]) -> float:
    """How many fresh tokens teach as much. A repeated one teaches less each time."""
    total = 0.0
    for name, share in overall_shares(settings).items():
        most = MOST_USEFUL_EPOCHS * sizes[name]
        total -= most * math.expm1(-share * tokens / most)
    return total


def _is_affordable(plan: Plan, settings: TrainSettings, sizes: Mapping[str, int], gpu: bool) -> bool:
    per_parameter = TOKENS_PER_PARAMETER if plan.model.depth > 2 else LEAST_TOKENS_PER_PARAMETER
    if gpu:
        spared = TOKENS_PER_PARAMETER * min(1, plan.model.width / GPU_FULL_WIDTH) ** 1.5
        per_parameter = max(LEAST_TOKENS_PER_PARAMETER, spared)
    return _worth(plan.tokens, settings, sizes) >= per_parameter * plan.model.body_parameters


def _plan_for(
    depth: int, vocab: int, settings: TrainSettings, hardware: Hardware, sizes: Mapping[str, int]
) -> Plan:
    draft, least_batch = _shape(depth, 1024, vocab, settings), GPU_BATCH if hardware.gpu else CPU_BATCH
    negatives = negatives_for(settings, settings.batch or least_batch, vocab)
    outputs = int(negatives + _distinct_tokens(least_batch, vocab)) if negatives else vocab
    flops_per_token = draft.flops_per_token(min(draft.width, draft.context), outputs)
    seconds = settings.minutes * 60 if settings.minutes else None
    tokens = settings.tokens or (settings.steps or 0) * (settings.batch or least_batch)
    if seconds:
        efficiency = draft.width / (draft.width + GPU_HALF_WIDTH) if hardware.gpu else EFFICIENCY
        tokens = max(1, int(seconds * hardware.flops * efficiency / flops_per_token))
    # The machine's own speed must not decide anything for a budget that is not in time.
    duration = seconds or tokens * flops_per_token / (
        TYPICAL_GPU_FLOPS if hardware.gpu else TYPICAL_CPU_FLOPS
    )

    is_short = not hardware.gpu and duration <= SHORT_RUN_SECONDS
    natural = 512 if is_short else 1024 if draft.width < 1024 else 2048
    context = settings.model.context or min(natural, _power_of_two(settings.batch or natural))
    best_batch = least_batch if settings.steps else _best_batch(_worth(tokens, settings, sizes))
    batch = max(1, round((settings.batch or max(least_batch, best_batch)) / context)) * context
    steps = settings.steps or (-(-tokens // batch) if settings.tokens else None)
    tokens = steps * batch if steps else tokens

    epochs = max(share * tokens / sizes[name] for name, share in overall_shares(settings).items())
    doublings, optimizer = max(0.0, math.log2(epochs)), settings.optimizer
    lr = optimizer.lr or (
        _rate_for(batch, MUON_LRS) if optimizer.is_muon else ADAM_LR_TIMES_WIDTH / draft.width
    )
    # At the peak rate the weights forget once in a run, or in an epoch, and more often as epochs double.
    forgetting = min(MOST_FORGETTING, (1 + doublings) * max(1.0, epochs) * batch / max(tokens, 500 * batch))
    return Plan(
        model=_shape(depth, context, vocab, settings, tokens),
        batch=batch,
        short_row=math.gcd(context, _power_of_two(max(16, draft.width))) if settings.short_rows else context,
        negatives=negatives_for(settings, batch, vocab),
        lr=lr,
        embedding_lr=optimizer.embedding_lr or _rate_for(batch, EMBEDDING_LRS),
        head_lr=optimizer.head_lr or _rate_for(batch, HEAD_LRS_TIMES_ROOT_WIDTH) / math.sqrt(draft.width),
        weight_decay=forgetting / lr if optimizer.weight_decay is None else optimizer.weight_decay,
        table_decay=min(1.0, doublings),
        dropout=min(0.2, 0.05 * max(0.0, doublings - 4)) if settings.dropout is None else settings.dropout,
        compile=duration >= COMPILE_SECONDS,
        steps=steps,
        seconds=seconds,
        tokens=tokens,
        epochs=epochs,
    )


def negatives_for(settings: TrainSettings, batch: int, vocab: int) -> int | None:
    count = max(512, vocab // 20)
    return (
        count if settings.sampled_softmax and count + _distinct_tokens(batch, vocab) < 0.7 * vocab else None
    )


def _rate_for(batch: int, rates: tuple[float, float]) -> float:
    between = math.log(batch / SMALL_BATCH) / math.log(LARGE_BATCH / SMALL_BATCH)
    return rates[0] * math.pow(rates[1] / rates[0], min(1.0, max(0.0, between)))


def _distinct_tokens(batch: int, vocab: int) -> float:
    """Roughly how many different tokens of English one sample must hold."""
    return float(-vocab * math.expm1(-3.5 * min(batch, SHARED_SAMPLE_TOKENS) ** 0.72 / vocab))


def _best_batch(tokens: float) -> int:
    return _power_of_two(CPU_BATCH * (tokens / 4e6) ** 0.6)


def _power_of_two(value: float) -> int:
    return 1 << max(0, round(math.log2(value)))


def _shape(depth: int, context: int, vocab: int, settings: TrainSettings, tokens: int = 0) -> ModelConfig:
    shape = settings.model
    chosen = shape.model_dump(
        exclude={"architecture", "depth", "context", "vocab", "ngrams"}, exclude_none=True
    )
    if "window" in chosen:
        chosen.setdefault("window_pattern", "SSSL")
    if "S" in chosen.get("window_pattern", "") and shape.architecture != "nanochat":
        chosen.setdefault("window", context // 4)
    if "kv_heads" in chosen and "heads" not in chosen:
        natural = configure(shape.architecture, depth, vocab, context, **(chosen | {"kv_heads": 1}))
        heads = -(-natural.heads // chosen["kv_heads"]) * chosen["kv_heads"]
        chosen |= {"heads": heads, "head_width": natural.head_width}
    try:
        model = configure(shape.architecture, depth, vocab, context, **chosen)
    except ValidationError as invalid:
        raise UserError(f"This shape cannot be built: {invalid.errors()[0]['ctx']['error']}") from None
    return model.model_copy(update={"ngram_rows": _ngram_rows(model, tokens)}) if shape.ngrams else model


def _ngram_rows(model: ModelConfig, tokens: int) -> int:
    """As many as the text can fill, while the tables stay small or in proportion to the model."""
    affordable = max(1 << 25, 4 * model.body_parameters) / model.width
    return _power_of_two(max(4096, min(tokens / 16, affordable, 1 << 20))) - 1
