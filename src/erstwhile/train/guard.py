"""Noticing that training has gone wrong, before it can be saved."""

import math

from pydantic import BaseModel

SMOOTHING = 0.05
SPIKE_NATS = 1.5
LASTING_STEPS = 40


class Guard(BaseModel):
    smoothed: float | None = None
    best: float | None = None
    steps_high: int = 0

    def see(self, loss: float) -> None:
        if not math.isfinite(loss):
            self.steps_high = LASTING_STEPS
        elif not self.has_diverged:
            self.smoothed = (
                loss if self.smoothed is None else self.smoothed + SMOOTHING * (loss - self.smoothed)
            )
            self.best = self.smoothed if self.best is None else min(self.best, self.smoothed)
            self.steps_high = self.steps_high + 1 if loss > self.best + SPIKE_NATS else 0

    @property
    def has_diverged(self) -> bool:
        return self.steps_high >= LASTING_STEPS

    @property
    def is_calm(self) -> bool:
        return self.steps_high == 0
