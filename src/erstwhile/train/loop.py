"""The training loop. It is handed its batches and its periodic check."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from erstwhile.errors import UserError
from erstwhile.model.transformer import Transformer
from erstwhile.progress import Bar, progress, say
from erstwhile.train import schedule
from erstwhile.train.checkpoints import Mark, Position, Saver, load_newest
from erstwhile.train.engine import Engine, Pace
from erstwhile.train.guard import Guard
from erstwhile.train.hardware import device_name, peak_flops, synchronize, used_memory
from erstwhile.train.journal import Journal, Record
from erstwhile.train.plan import FULL_SOFTMAX_FROM, Plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import TrainSettings
from erstwhile.train.stream import Batches

STOP_FILE = "STOP"
MAX_ROLLBACKS = 3
SAVE_SECONDS_AT_LEAST, SAVE_COST = 10.0, 0.005
RECORDS, RECORD_SECONDS = 200, 30.0
GPU_RECORD_SECONDS_AT_LEAST = 0.5
"""A record empties the GPU's queue."""

Check = Callable[[Transformer, int], Record]
"""It is told the length of the rows that the model is being trained on."""


class DivergedError(Exception):
    pass


@dataclass
class Loop:
    run: Path
    plan: Plan
    settings: TrainSettings
    processes: Processes
    engine: Engine
    stream: Batches
    check: Check
    journal: Journal | None
    """Only the first process keeps one."""
    position: Position = field(default_factory=Position)

    def __post_init__(self) -> None:
        self._saver = Saver(self.run, self.settings.watch.keep)
        self._losses: list[Tensor] = []
        self._signalled = False

    def resume(self) -> None:
        """Go to the newest whole checkpoint. A run is prepared with one at step zero."""
        self.position, state = load_newest(self.run)
        self.engine.restore(state)
        self.stream.seek(self.position.place)
        self._losses.clear()
        self._owed: Mark | None = None
        self._recorded = self.position.model_copy()
        self._saved_at = self._saver.safe_until = self.position.seconds
        if self.journal:
            self.journal.rewind(self.position.step)

    def train(self) -> bool:
        """Train to the end of the budget, or until told to stop. True if the end was reached."""
        while True:
            try:
                with self._catching_signals():
                    return self._train()
            except DivergedError:
                self._roll_back()
            finally:
                self._saver.finish()

    def _train(self) -> bool:
        with progress("Training", 1.0, self.position.progress) as bar:
            self._clock = time.perf_counter()
            while self.position.progress < 1:
                if self._advance(bar) and self.position.progress < 1:
                    return False
        return True

    def _advance(self, bar: Bar) -> bool:
        """One step, and whatever falls due after it. True if the run should stop."""
        at, before = self.position, self.position.progress
        record_due = self._is_record_due()
        pace, norm = self._step(record_due)
        stop = self._signalled or (self.run / STOP_FILE).exists()
        at.seconds, stopping, save_seconds = self.processes.greatest(self._tick(), stop, self._saver.seconds)
        at.progress = min(1.0, max(self.plan.progress(at.step, at.seconds), self.stream.spent))
        bar.advance(at.progress - before)

        watch, ending = self.settings.watch, at.progress >= 1 or bool(stopping)
        if ending:
            # The last steps may still be in the GPU's queue.
            synchronize(self.engine.device)
            [at.seconds] = self.processes.greatest(self._tick())
        interval = min(watch.checkpoint_minutes * 60, max(SAVE_SECONDS_AT_LEAST, save_seconds / SAVE_COST))
        # A marked checkpoint that falls in a spike is saved once that has passed.
        mark = self._owed = self._mark(before) or self._owed
        save_due = ending or mark or at.seconds - self._saved_at >= interval
        check_due = math.floor(at.progress * watch.checks) > math.floor(before * watch.checks)
        if record_due or save_due or check_due:
            self._record(bar, pace, norm, check_due)
        if save_due and (at.guard.is_calm or at.progress >= 1):
            self._save(mark)
        return bool(stopping)

    def _is_record_due(self) -> bool:
        at, last = self.position, self._recorded
        waited = at.seconds - last.seconds
        least = GPU_RECORD_SECONDS_AT_LEAST if self.engine.device.type == "cuda" else 0.0
        moved = at.progress - last.progress >= 1 / RECORDS
        return at.step == 0 or waited >= RECORD_SECONDS or (moved and waited >= least)

    def _step(self, measure_gradient: bool) -> tuple[Pace, Tensor | None]:
        at, settings, steps = self.position, self.settings, self.plan.steps
        stride = at.progress / at.step if at.step else self.plan.batch / self.plan.tokens
        pace = Pace(
            step=at.step,
            rate=at.rate_scale * schedule.rate(settings.schedule, at.progress, stride),
            momentum=schedule.momentum(settings.optimizer, settings.schedule, at.progress, at.step),
            sampled=at.progress + stride < FULL_SOFTMAX_FROM,
        )
        place = self.stream.place
        before = place.stage, place.row_length
        batch = self.stream.next_batch(at.progress, steps - at.step if steps else None)
        if (place.stage, place.row_length) != before:
            # Other text, or longer rows, bring another loss, which is no spike.
            self._watch_losses()
            at.guard = Guard()
        loss, norm = self.engine.step(batch, pace, measure_gradient)
        self._losses.append(loss)
        at.step += 1
        at.tokens += batch.targets.size
        return pace, norm

    def _tick(self) -> float:
        began, self._clock = self._clock, time.perf_counter()
        return self.position.seconds + self._clock - began

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        synchronize(self.engine.device)
        began = time.perf_counter()
        yield
        self._clock += time.perf_counter() - began

    def _mark(self, before: float) -> Mark | None:
        at = self.position
        decay_start = schedule.decay_start(self.settings.schedule)
        if self.settings.schedule.shape != "cosine" and before < decay_start <= at.progress:
            return "stable"
        passed = any(before < milestone <= at.progress for milestone in self.settings.watch.milestones)
        return "milestone" if passed else None

    def _watch_losses(self) -> float | None:
        """Fetch the losses since the last time, which waits for the GPU. Returns their mean."""
        if not self._losses:
            return None
        losses: list[float] = self.processes.total(torch.stack(self._losses)).tolist()
        self._losses.clear()
        for loss in losses:
            self.position.guard.see(loss)
        if self.position.guard.has_diverged:
            raise DivergedError
        return sum(losses) / len(losses)

    def _record(self, bar: Bar, pace: Pace, norm: Tensor | None, check: bool) -> None:
        at, last, device = self.position, self._recorded, self.engine.device
        loss, speed = self._watch_losses(), (at.tokens - last.tokens) / (at.seconds - last.seconds)
        self._recorded = at.model_copy()
        peak, price = peak_flops(device_name(device)), self.settings.watch.price_per_hour
        flops = self.plan.flops_per_token(self.stream.place.row_length, pace.sampled)
        record: Record = {
            "step": at.step,
            "tokens": at.tokens,
            "seconds": round(at.seconds, 3),
            "progress": at.progress,
            "loss": loss,
            "learning_rate": self.plan.lr * pace.rate,
            "gradient_norm": float(norm) if norm is not None and norm.isfinite() else None,
            "tokens_per_second": round(speed),
            "mfu": speed * flops / (peak * self.processes.count) if peak else None,
            "memory_gb": round(used_memory(device) / 1e9, 3),
            "cost": None if price is None else price * at.seconds / 3600,
            "stage": self.stream.place.stage,
            "source_tokens": {
                name: n * self.plan.model.context for name, n in self.stream.place.blocks.items()
            },
        }
        bar.note = f"step {at.step:,}  loss {at.guard.smoothed:.3f}  {speed:,.0f} tokens/s"
        if check:
            with self._off_the_clock(), self.engine.evaluating() as model:
                record |= self.check(model, self.stream.place.row_length)
        if self.journal:
            self.journal.write(record)

    def _save(self, mark: Mark | None) -> None:
        self.position.place, self._saved_at = self.stream.place, self.position.seconds
        self._owed = None
        if not self.engine.is_finite():
            raise DivergedError
        with self._off_the_clock():
            state = self.engine.snapshot()
            if self.processes.leads:
                self._saver.save(self.position, state, mark)

    def _roll_back(self) -> None:
        failed = self.position
        self._saver.finish()
        self.processes.wait()
        self.resume()
        if failed.rollbacks == MAX_ROLLBACKS:
            raise UserError(
                f"Training diverged at step {failed.step:,}, even after the learning rate was halved "
                f"{MAX_ROLLBACKS} times. The checkpoint of step {self.position.step:,} is whole. Start a run "
                "with a lower optimizer.lr, or finish that checkpoint with `erstwhile anneal`."
            )
        self.position.rate_scale, self.position.rollbacks = failed.rate_scale / 2, failed.rollbacks + 1
        say(
            f"The loss diverged at step {failed.step:,}. "
            f"Back to step {self.position.step:,}, at half the learning rate."
        )

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM lets the step finish and saves. A second Ctrl-C does not wait."""

        def handle(number: int, _: object) -> None:
            if self._signalled and number == signal.SIGINT and self.processes.count == 1:
                raise KeyboardInterrupt
            self._signalled = True

        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        earlier = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
