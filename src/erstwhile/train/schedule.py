"""The learning rate and momentum through a run. Progress is the share of the budget that is spent."""

import math

from erstwhile.train.settings import OptimizerSettings, ScheduleSettings

FIRST_MOMENTUM, LAST_MOMENTUM, MOMENTUM_RISE_STEPS = 0.85, 0.9, 400


def decay_start(schedule: ScheduleSettings) -> float:
    return {"cosine": schedule.warmup, "constant": 1.0}.get(schedule.shape, round(1 - schedule.decay, 12))


def _decayed(schedule: ScheduleSettings, progress: float) -> float:
    start = decay_start(schedule)
    return min(1.0, (progress - start) / (1 - start)) if start < min(1.0, progress) else 0.0


def rate(schedule: ScheduleSettings, progress: float, stride: float = 0.0) -> float:
    """The share of the peak, for a step that moves progress on by `stride`. No step gets zero."""
    decayed = _decayed(schedule, progress)
    left = 1 - decayed
    if schedule.shape == "sqrt":
        left = 1 - math.sqrt(decayed)
    elif schedule.shape == "cosine":
        left = (1 + math.cos(math.pi * decayed)) / 2
    risen = min(1.0, (progress + stride) / schedule.warmup) if schedule.warmup else 1.0
    return risen * (schedule.floor + (1 - schedule.floor) * left)


def momentum(optimizer: OptimizerSettings, schedule: ScheduleSettings, progress: float, step: int) -> float:
    if not optimizer.scheduled_momentum:
        return optimizer.momentum
    risen = FIRST_MOMENTUM + (optimizer.momentum - FIRST_MOMENTUM) * min(1.0, step / MOMENTUM_RISE_STEPS)
    return risen + (LAST_MOMENTUM - risen) * _decayed(schedule, progress)
