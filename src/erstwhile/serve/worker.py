"""The one thread that runs the model, and how requests wait for it."""

import asyncio
import threading
import time
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

from erstwhile.errors import UserError
from erstwhile.inference.job import Job
from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.progress import say
from erstwhile.serve.errors import Refusal, failure

T = TypeVar("T")

NEWS_SECONDS = 0.01
"""A small model writes faster than it is worth sending, so its tokens go several at a time."""
IDLE_SECONDS = 2.0


class Worker:
    def __init__(self, model: LocalModel, queue: int) -> None:
        self.model, self.engine = model, model.engine
        self.capacity, self.held = self.engine.batch + queue, 0
        self._tasks: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._watchers: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._wake, self._news, self._stopping = threading.Event(), asyncio.Event(), False
        model.between_passes = self._share_time

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        thread, announcer = threading.Thread(target=self._work), asyncio.create_task(self._announce())
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._wake.set()
            announcer.cancel()
            thread.join()

    @contextmanager
    def places(self, count: int) -> Iterator[None]:
        """Hold places in the batch or its queue."""
        if count > self.capacity:
            raise Refusal(f"This server takes {self.capacity} texts at a time. Ask for fewer.")
        if self.held + count > self.capacity:
            raise Refusal("The server's queue is full. Try again shortly.", 429, code="rate_limit_exceeded")
        self.held += count
        try:
            yield
        finally:
            self.held -= count

    @contextmanager
    def writing(self, jobs: Sequence[Job]) -> Iterator[None]:
        self.engine.waiting.extend(jobs)
        self._wake.set()
        try:
            yield
        finally:
            for job in jobs:
                job.cancelled = True

    async def until(self, enough: Callable[[], bool]) -> None:
        if enough():
            return
        watcher = self._loop.create_future()
        self._watchers[watcher] = enough
        try:
            await watcher
        finally:
            del self._watchers[watcher]

    async def scoring(self, task: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        self._tasks.append((task, outcome))
        self._wake.set()
        try:
            await self.until(outcome.done)
            return outcome.result()
        finally:
            outcome.cancel()

    async def _announce(self) -> None:
        while await self._news.wait():
            self._news.clear()
            for watcher, enough in self._watchers.items():
                if not watcher.done() and enough():
                    watcher.set_result(None)
            await asyncio.sleep(NEWS_SECONDS)

    def _work(self) -> None:
        if not self._wake.wait(IDLE_SECONDS):
            # Nobody is waiting, so this is the time to load or compile the kernels.
            self.engine.waiting.append(self.model.job("A", Sampling(max_tokens=3, temperature=0)))
        while not self._stopping:
            self._wake.clear()
            if self._tasks:
                self._score()
            if not self._step() and not self._tasks and not self._stopping:
                self._wake.wait()

    def _step(self) -> bool:
        if not (self.engine.running or self.engine.waiting):
            return False
        try:
            self.engine.step()
        except Exception:  # Each text of the batch has been told, and the next may fare better.
            say(traceback.format_exc())
        self._tell()
        return True

    def _score(self) -> None:
        (task, outcome), self._pass_began = self._tasks[0], time.monotonic()
        try:
            result, error = None if outcome.cancelled() else task(), None
        except (UserError, CancelledError) as expected:
            result, error = None, Refusal(str(expected))
        except Exception as unexpected:
            say(traceback.format_exc())
            result, error = None, failure(unexpected)
        self._tasks.popleft()
        if outcome.set_running_or_notify_cancel():
            outcome.set_exception(error) if error else outcome.set_result(result)
            self._tell()

    def _share_time(self) -> None:
        """Between the passes of a scoring, writing gets as much time as the last one took."""
        if self._stopping or (self._tasks and self._tasks[0][1].cancelled()):
            raise CancelledError
        until = 2 * time.monotonic() - self._pass_began
        while self._step() and time.monotonic() < until:
            pass
        self._pass_began = time.monotonic()

    def _tell(self) -> None:
        if not self._news.is_set():
            self._loop.call_soon_threadsafe(self._news.set)
