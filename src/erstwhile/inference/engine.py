"""Continuous batching: texts join the batch as they arrive, and leave it as they end."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from torch import Tensor

from erstwhile.inference.decoder import Decoder
from erstwhile.inference.interface import Alternatives
from erstwhile.inference.job import Job
from erstwhile.inference.sampling import choose
from erstwhile.inference.scoring import likeliest_of
from erstwhile.inference.trees import pass_tokens

CPU_BATCH, GPU_BATCH = 64, 256


class Engine:
    def __init__(self, decoder: Decoder, vocab: int, batch: int | None = None) -> None:
        """Only the first `vocab` ids are ever chosen, since an output layer may have spare rows."""
        self.decoder, self.network, self.vocab = decoder, decoder.network, vocab
        self.batch = batch or (CPU_BATCH if self.network.device.type == "cpu" else GPU_BATCH)
        self.waiting: deque[Job] = deque()
        """Any thread may append to it."""
        self.running: list[Job] = []
        """In the order of their slots."""
        self._stepping = threading.Lock()

    def run_until(self, enough: Callable[[], bool]) -> None:
        """Threads that wait at the same time take turns to step, and so share their batches."""
        while not enough():
            if self._stepping.acquire(timeout=0.01):
                try:
                    self.step()
                finally:
                    self._stepping.release()

    def step(self) -> None:
        """One more token of each text that is running, and the first of those that now fit."""
        try:
            with self.network.running():
                self._clear_slots()
                if self.running:
                    self._extend(self.running, self.decoder.advance([job.window for job in self.running]))
                if joining := self._admit():
                    slot = len(self.running) - len(joining)
                    self._extend(joining, self.decoder.begin(slot, [job.window for job in joining]))
        except BaseException as error:
            for job in self.running:
                job.error = None if job.finish else error
            self.running = []
            raise

    def _clear_slots(self) -> None:
        """The last text moves into each gap, so that the batch is always the first slots."""
        for slot in reversed(range(len(self.running))):
            job = self.running[slot]
            if job.is_done() or len(job.window) > self.network.context:
                last = self.running.pop()
                if last is not job:
                    self.running[slot] = last
                    self.decoder.move(len(self.running), slot, len(last.window) - 1)
                if not job.is_done():
                    # The context is full: start over from its latter half.
                    del job.window[1 : -max(1, self.network.context // 2)]
                    self.waiting.appendleft(job)

    def _admit(self) -> list[Job]:
        first, tokens = len(self.running), 0
        while self.waiting and len(self.running) < self.batch and tokens < pass_tokens(self.network.device):
            job = self.waiting.popleft()
            if job.is_done():
                continue
            del job.window[1 : max(1, len(job.window) - self.network.context + 1)]
            length = min(self.network.context, len(job.window) + job.tokens_left)
            if not self.decoder.has_room(len(self.running) + 1, length):
                self.waiting.appendleft(job)
                break
            self.running.append(job)
            self.decoder.reserve(len(self.running), length)
            tokens += len(job.window)
        return self.running[first:]

    def _extend(self, jobs: Sequence[Job], logits: Tensor) -> None:
        curious = [row for row, job in enumerate(jobs) if job.alternatives is not None]
        table = logits[curious].log_softmax(1) if curious else None
        tokens = choose(logits[:, : self.vocab], [job.sampler for job in jobs])
        told: dict[int, tuple[float, Alternatives]] = {}
        if table is not None:
            own = table[list(range(len(curious))), [tokens[row] for row in curious]].tolist()
            likeliest = likeliest_of(table, max(jobs[row].alternatives or 0 for row in curious))
            for row, logprob, best in zip(curious, own, likeliest, strict=True):
                told[row] = logprob, best[: jobs[row].alternatives]
        for row, (job, token) in enumerate(zip(jobs, tokens, strict=True)):
            job.accept(token, *told.get(row, (None, [])))
