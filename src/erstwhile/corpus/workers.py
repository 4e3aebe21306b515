"""Runs shard tasks here, on a pool of processes or on Ray. A task may be run twice without harm."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from erstwhile.errors import UserError

T = TypeVar("T")
Arguments = tuple[Any, ...]
RETRIES = 3

_KEEPS_DYING = (
    f"A worker was killed {RETRIES + 1} times over, most likely for lack of memory. "
    "Run the command again with fewer --workers; finished work is kept."
)


class Workers(Protocol):
    def __call__(self, function: Callable[..., T], tasks: Iterable[Arguments]) -> Iterator[tuple[int, T]]:
        """Yield each task's place and result, as they finish."""


@contextmanager
def start_workers(count: int | None, ray_address: str | None, tasks: int) -> Iterator[Workers]:
    if count is not None and count < 1:
        raise UserError(f"--workers cannot be {count}. Give 1 or more, or leave it out to use every core.")
    if ray_address:
        with join_ray(ray_address) as ray:
            yield _on_ray(ray, count)
        return
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    count = min(count or cores, tasks)
    if count <= 1:
        yield _here
        return
    pool = _Pool(count)
    try:
        yield pool
    finally:
        pool.close()


def _here(function: Callable[..., T], tasks: Iterable[Arguments]) -> Iterator[tuple[int, T]]:
    return ((place, function(*task)) for place, task in enumerate(tasks))


class _Pool:
    def __init__(self, count: int) -> None:
        self._count = count
        self._executor = self._start()

    def _start(self) -> ProcessPoolExecutor:
        # Forked workers share the tables and compiled code that take seconds to load.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        return ProcessPoolExecutor(self._count, context, initializer=_follow_parent)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def __call__(self, function: Callable[..., T], tasks: Iterable[Arguments]) -> Iterator[tuple[int, T]]:
        waiting = enumerate(tasks)
        unfinished: dict[int, Arguments] = {}
        running: dict[Future[T], int] = {}
        deaths = 0
        while True:
            unfinished.update(islice(waiting, 2 * self._count - len(unfinished)))
            if not unfinished:
                return
            try:
                with warnings.catch_warnings():
                    # The only other thread draws progress, and workers never take its lock.
                    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                    for place in sorted(unfinished.keys() - running.values()):
                        running[self._executor.submit(function, *unfinished[place])] = place
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    result, place = future.result(), running.pop(future)
                    del unfinished[place]
                    deaths = 0
                    yield place, result
            except BrokenProcessPool:
                if (deaths := deaths + 1) > RETRIES:
                    raise UserError(_KEEPS_DYING) from None
                self.close()
                self._executor, running = self._start(), {}


def _follow_parent() -> None:
    """A worker that outlived a killed build would hold the lock on its folder."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def join_ray(address: str) -> Iterator[Any]:
    """The `ray` module, connected to a running cluster."""
    if address == "local":
        raise UserError("ray takes the address of a running cluster. On one machine, leave it unset.")
    try:
        import ray
    except ImportError:
        raise UserError(
            "The setting ray needs Ray. In Erstwhile's folder, run: pip install '.[ray]'"
        ) from None

    joined = ray.is_initialized()
    if not joined:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise UserError(
                f"No Ray cluster answers at {address}. Start one, or unset ray. ({error})"
            ) from None
    try:
        yield ray
    finally:
        if not joined:
            ray.shutdown()


def _on_ray(ray: Any, count: int | None) -> Workers:
    def run(function: Callable[..., T], tasks: Iterable[Arguments]) -> Iterator[tuple[int, T]]:
        remote: Any = ray.remote(max_retries=RETRIES)(run_in)
        width = count or 2 * max(1, int(ray.cluster_resources().get("CPU", 1)))
        waiting = enumerate(tasks)
        running: dict[Any, int] = {}
        while True:
            for place, task in islice(waiting, width - len(running)):
                running[remote.remote(Path.cwd(), function, task)] = place
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            try:
                yield running.pop(done), ray.get(done)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
                raise UserError(_KEEPS_DYING) from None

    return run


def run_in(folder: Path, function: Callable[..., T], task: Arguments) -> T:
    """Relative paths must mean on every node what they mean to the user."""
    os.chdir(folder)
    return function(*task)
