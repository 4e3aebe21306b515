"""One trial from end to end, on whichever machine it is sent to."""

import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from erstwhile.artifacts import remove
from erstwhile.evals.records import Record
from erstwhile.research.code import check_out, installed_version
from erstwhile.research.worker import CrashError, Worker

OVERRUN = 1.05


@dataclass(frozen=True)
class Job:
    study: Path
    name: str
    design: Record
    code: dict[str, str]
    half: str
    exam: str
    core_decides: bool
    limit: float | None
    keep: bool


def carry_out(worker: Worker, job: Job) -> Record:
    """Its scores and cost, or its `error`."""
    folder, log = job.study / "trials" / job.name, job.study / "logs" / f"{job.name}.log"
    log.parent.mkdir(exist_ok=True)
    study, began = str(job.study), time.monotonic()
    try:
        ready = worker.call("prepare", study, job.design)
        began = time.monotonic()
        spent = _train(worker, job, folder, ready, log)
        arguments = (study, str(folder), job.design, job.half, job.exam, job.core_decides)
        result: Record = worker.call("score", *arguments, log=log) | {"spent": spent}
    except CrashError as error:
        result = {"error": str(error)}
    # A trial that was resumed has trained for longer than this sitting.
    trained = sum(stage["seconds"] for stage in result.get("spent", {}).values())
    return result | {"wall_seconds": round(max(trained, time.monotonic() - began), 2)}


def _train(worker: Worker, job: Job, folder: Path, ready: Record, log: Path) -> Record:
    if not job.code:
        return dict(worker.call("make_model", str(folder), ready, log=log, limit=job.limit))
    checkout, version = folder / "code", installed_version()
    remove(checkout)
    check_out(checkout, job.code)
    with closing(Worker(worker.environment | {"PYTHONPATH": str(checkout)})) as changed:
        spent: Record = changed.call("make_model", str(folder), ready, log=log, limit=job.limit)
    if installed_version() != version:
        raise CrashError("The installed code changed while this trial ran, so it was not scored.")
    for stage, used in spent.items():
        asked, step = ready[stage], {name: used[name] / used["steps"] for name in ("tokens", "seconds")}
        name, most = ("tokens", asked["tokens"]) if asked["tokens"] else ("seconds", 60 * asked["minutes"])
        if used[name] > OVERRUN * most + step[name]:
            raise CrashError(f"It spent {used[name]:,.0f} {name}, and the budget is {most:,.0f}.")
    return spent
