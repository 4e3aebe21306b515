"""One sitting of a prepared run: from its newest checkpoint to the finished model, or to a stop."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel

from erstwhile.artifacts import Output, claim
from erstwhile.errors import UserError
from erstwhile.model.transformer import count_parameters
from erstwhile.progress import clock, say
from erstwhile.train.checks import pretraining_check
from erstwhile.train.engine import Engine
from erstwhile.train.folder import Run
from erstwhile.train.hardware import device_name
from erstwhile.train.journal import open_journal, read_log, require_trackers
from erstwhile.train.loop import STOP_FILE, Check, Loop
from erstwhile.train.processes import Processes, join_processes
from erstwhile.train.release import release_model
from erstwhile.train.settings import MAIN, SittingSettings, TrainSettings
from erstwhile.train.stream import Batches, Stream

Prepare = Callable[[Processes], AbstractContextManager[Output]]


class Outcome(BaseModel):
    steps: int
    seconds: float
    """Of training alone, over all sittings."""
    resumed_from: int | None
    finished: bool
    tokens: int
    compile_seconds: float
    parameters: int
    loss: float | None
    bpb: float | None
    """On a sample of the held-out text, where there is any."""
    model: Path | None

    def describe(self) -> str:
        score = f", {self.bpb:.3f} bits per byte on held-out text" if self.bpb else ""
        summary = f"{self.steps:,} steps and {self.tokens:,} tokens in {clock(self.seconds)}{score}."
        return (
            f"{summary} The model is in {self.model}." if self.model else f"{summary} The run is unfinished."
        )


class Course(NamedTuple):
    """What a prepared run reads, how it is checked, and how its model is written."""

    stream: Callable[[], Batches]
    check: Check
    release: Callable[[Mapping[str, torch.Tensor], dict[str, Any]], str]


def _pretraining(run: Run, settings: TrainSettings) -> Course:
    tokenizer, sources = run.tokenizer, {name: run.tokens(name) for name in (MAIN, *settings.sources)}
    return Course(
        partial(Stream, sources, tokenizer, run.plan, settings),
        pretraining_check(run.tokens(split="heldout"), tokenizer, settings.watch.prompts),
        partial(release_model, run),
    )


def conduct(
    out: Path,
    settings: TrainSettings,
    prepare: Prepare,
    course: Callable[[Run, TrainSettings], Course] = _pretraining,
) -> Outcome:
    """`prepare` claims the run folder and fills it. Under torchrun only the first process calls it."""
    require_trackers(settings.watch.trackers)
    run = Run(out)
    with (
        join_processes(settings.machine.device) as processes,
        prepare(processes) if processes.leads else nullcontext() as output,
    ):
        processes.wait()
        if run.manifest.fingerprint and run.model_path.is_dir():
            say(f"The run in {out} is finished already.")
            facts = run.manifest.facts
            return Outcome(**facts, resumed_from=facts["steps"], finished=True, model=run.model_path)
        if output:
            (out / STOP_FILE).unlink(missing_ok=True)
            run.remember(settings)
        processes.wait()
        try:
            return _sit(run, settings, course(run, settings), processes, output)
        except torch.OutOfMemoryError:
            raise UserError(
                "The device's memory has run out. Lower machine.micro_batch, set "
                "machine.activation_checkpointing, or shrink the model. Every checkpoint is kept."
            ) from None


def resume(run: Path, settings: SittingSettings | None = None) -> Outcome:
    """Go on with any run from its folder alone, whatever has become of its text or its recipe."""
    found = Run.open(run)
    merged = found.settings_with(settings or SittingSettings())
    request = found.manifest
    return conduct(found.path, merged, lambda _: claim(found.path, request))


def _sit(
    run: Run, settings: TrainSettings, course: Course, processes: Processes, output: Output | None
) -> Outcome:
    plan = run.plan
    engine = Engine(plan, settings, processes)
    where = f"{processes.count} x " * (processes.count > 1) + device_name(processes.device)
    parameters = count_parameters(plan.model)
    say(
        f"{parameters:,} parameters ({plan.model.depth} layers of {plan.model.width}, context "
        f"{plan.model.context:,}, vocabulary {plan.model.vocab:,}) on {where}, in {engine.precision}"
    )
    began = time.perf_counter()
    # On the last phase's long rows, which need the most memory.
    engine.warm_up(course.stream().next_batch(1.0))
    compile_seconds = time.perf_counter() - began
    paths = f" In use: {', '.join(engine.fast_paths)}." if engine.fast_paths else ""
    say(f"Compiling and warming up took {compile_seconds:.1f} s, which the budget does not count.{paths}")

    tracking = open_journal(run.path, settings.watch.trackers, plan.model_dump())
    with tracking if output else nullcontext() as journal:
        loop = Loop(run.path, plan, settings, processes, engine, course.stream(), course.check, journal)
        loop.resume()
        if resumed_from := loop.position.step:
            say(
                f"Resuming from step {resumed_from:,}, with {loop.position.progress:.0%} of the budget spent."
            )
        finished = loop.train()

    at = loop.position
    scores = [record["bpb"] for record in read_log(run.path) if "bpb" in record and record["step"] == at.step]
    facts: dict[str, Any] = {
        "steps": at.step,
        "seconds": at.seconds,
        "tokens": at.tokens,
        "compile_seconds": compile_seconds,
        "parameters": parameters,
        "loss": at.guard.smoothed,
        "bpb": scores[-1] if scores else None,
    }
    if finished:
        weights = engine.weights()
        if output:
            shown = facts | {"hardware": where, "precision": engine.precision, "blocks": at.place.blocks}
            output.finish(facts, course.release(weights, shown))
    else:
        say(f"Stopped at step {at.step:,}, after {clock(at.seconds)}. Run the same command to go on.")
    model = run.model_path if finished else None
    return Outcome(**facts, resumed_from=resumed_from or None, finished=finished, model=model)
