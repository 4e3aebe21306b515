"""Where trials run: a process for each GPU here, or a Ray cluster that shares the study's folder."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import psutil

from erstwhile.errors import UserError
from erstwhile.research.settings import Plan
from erstwhile.research.worker import Worker

Work = Callable[[Worker], Any]


class Pool:
    def __init__(self, width: int, run: Callable[[Work], Any]) -> None:
        self.width, self._run, self._threads = width, run, ThreadPoolExecutor(width)

    def submit(self, work: Work) -> Future[Any]:
        return self._threads.submit(self._run, work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def open_pool(plan: Plan) -> Iterator[Pool]:
    stage = plan.train or plan.finetune
    wants_gpus = stage is not None and stage.machine.device in ("auto", "cuda")
    with ExitStack() as stack:
        opening = _on_ray if plan.research.ray else _here
        yield stack.enter_context(closing(opening(plan, wants_gpus, stack)))


def environments(count: int, gpus: int) -> list[dict[str, str]]:
    """Each worker gets one of the GPUs that this process may use, and its share of the cores."""
    if count == 1:
        return [{}]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = (visible.split(",") if visible else [str(index) for index in range(gpus)])[:gpus]
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, (psutil.cpu_count(False) or 1) // count))
    return [
        {"OMP_NUM_THREADS": threads} | ({"CUDA_VISIBLE_DEVICES": names[at % gpus]} if gpus else {})
        for at in range(count)
    ]


def _here(plan: Plan, wants_gpus: bool, stack: ExitStack) -> Pool:
    first = stack.enter_context(closing(Worker()))
    gpus = first.call("count_gpus") if wants_gpus else 0
    count = plan.research.workers or max(1, gpus)
    if plan.is_timed and count > max(1, gpus):
        raise UserError(
            f"{count} trials would share a device, so minutes would not be an equal budget. Give the budget "
            "in tokens, or lower --workers."
        )
    workers = [first]
    if count > 1:
        first.close()
        workers = [stack.enter_context(closing(Worker(each))) for each in environments(count, gpus)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(work: Work) -> Any:
        worker = idle.get()
        try:
            return work(worker)
        finally:
            idle.put(worker)

    return Pool(count, run)


def _on_ray(plan: Plan, wants_gpus: bool, stack: ExitStack) -> Pool:
    from erstwhile.corpus.workers import RETRIES, join_ray, run_in

    ray = stack.enter_context(join_ray(str(plan.research.ray)))
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0)) if wants_gpus else 0
    remote = ray.remote(num_gpus=min(1, gpus), max_retries=RETRIES)(run_in)

    def run(work: Work) -> Any:
        try:
            return ray.get(remote.remote(Path.cwd(), _with_own_worker, (work,)))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise UserError(f"Ray lost a trial ({error}). Run the command again to go on.") from None

    return Pool(plan.research.workers or gpus or max(1, int(resources.get("CPU", 1))), run)


def _with_own_worker(work: Work) -> Any:
    with closing(Worker()) as worker:
        return work(worker)


def task(name: str, *arguments: object) -> Work:
    return partial(_call, name, arguments)


def _call(name: str, arguments: tuple[object, ...], worker: Worker) -> Any:
    return worker.call(name, *arguments)
