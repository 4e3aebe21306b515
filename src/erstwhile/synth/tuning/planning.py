"""From the base model, the data and the budget to the hyperparameters of fine-tuning."""

import math

from erstwhile.model.config import ModelConfig
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.train import plan as pretraining
from erstwhile.train.plan import Plan

EPOCHS, LEAST_STEPS, USUAL_STEPS = 2, 50, 1000
USUAL_CONTEXT, ROW_MULTIPLE = 4096, 64
CPU_BATCH, SLOW_CPU_BATCH, GPU_BATCH, LARGEST_BATCH = 2048, 512, 8192, 131_072
SLOW_ON_CPU = 50_000_000
"""The parameters of a body on which a CPU takes many seconds for a usual batch."""
RATE_SHARE_TIMES_ROOT_WIDTH, ADAM_LR_TIMES_WIDTH = 9.0, 0.15
"""The share is of pretraining's rates. A wider model has more to forget."""


def longest_allowed(config: ModelConfig, settings: FinetuneSettings) -> int:
    return min(config.context, settings.context or USUAL_CONTEXT)


def make_plan(config: ModelConfig, settings: FinetuneSettings, tokens: int, longest: int, gpu: bool) -> Plan:
    """`tokens` are those of one epoch. The plan's context is the length of a row: no more than is needed."""
    length = min(longest_allowed(config, settings), (longest // ROW_MULTIPLE + 1) * ROW_MULTIPLE)
    least = GPU_BATCH if gpu else SLOW_CPU_BATCH if config.body_parameters > SLOW_ON_CPU else CPU_BATCH
    wanted = settings.tokens or (settings.epochs or EPOCHS) * tokens
    suited = min(tokens, LARGEST_BATCH, max(least, wanted / USUAL_STEPS if gpu else 0))
    batch = max(1, round((settings.batch or suited) / length)) * length
    seconds = settings.minutes * 60 if settings.minutes else None
    steps = None if seconds else settings.steps or math.ceil(wanted / batch)
    if steps and not (settings.steps or settings.tokens or settings.epochs):
        steps = max(steps, LEAST_STEPS)

    flops = config.flops_per_token(length, config.vocab)
    speed = (pretraining.TYPICAL_GPU_FLOPS if gpu else pretraining.TYPICAL_CPU_FLOPS) / flops
    total = steps * batch if steps else max(batch, int((seconds or 0) * speed))
    optimizer, head_dominates = settings.optimizer, config.vocab * config.width > config.body_parameters
    share = min(1.0, RATE_SHARE_TIMES_ROOT_WIDTH / config.width**0.5)
    usual_lr = share * pretraining.MUON_LRS[0] if optimizer.is_muon else ADAM_LR_TIMES_WIDTH / config.width
    negatives = pretraining.negatives_for(settings.for_the_loop(), batch, config.vocab)
    return Plan(
        model=config.model_copy(update={"context": length}),
        batch=batch,
        short_row=length,
        negatives=negatives if head_dominates else None,
        lr=optimizer.lr or usual_lr,
        embedding_lr=optimizer.embedding_lr or share * pretraining.EMBEDDING_LRS[0],
        head_lr=optimizer.head_lr or share * pretraining.HEAD_LRS_TIMES_ROOT_WIDTH[0] / config.width**0.5,
        weight_decay=optimizer.weight_decay or 0.0,
        table_decay=0.0,
        dropout=settings.dropout,
        compile=total / speed >= 4 * pretraining.COMPILE_SECONDS,
        steps=steps,
        seconds=seconds,
        tokens=total,
        epochs=total / tokens,
    )
