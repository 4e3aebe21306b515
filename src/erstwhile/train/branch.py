"""`anneal` and `extend`: a new run that starts from a checkpoint of another, which is left alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from erstwhile.artifacts import Manifest, Output, claim, fingerprint, share
from erstwhile.errors import UserError
from erstwhile.train import schedule
from erstwhile.train.checkpoints import Checkpoint, Position, list_checkpoints, write_checkpoint
from erstwhile.train.folder import KIND, Run
from erstwhile.train.plan import Plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import MAIN, RunSettings, ScheduleSettings, Source, Stage
from erstwhile.train.sitting import Outcome, conduct
from erstwhile.train.sources import combined_vintage, open_input, store_tokens
from erstwhile.train.stream import Place


def anneal(
    run: Path, out: Path | None, settings: RunSettings, *, step: int | None = None, overwrite: bool = False
) -> Outcome:
    """Take the learning rate of a checkpoint, by default the newest, straight down to zero."""
    parent = Run.open(run)
    start = _checkpoint(parent, step if step is not None else list_checkpoints(parent.path)[-1].step)
    at = start.position()
    # A checkpoint at the very end has no rate left to lower, so it starts from a little.
    peak = at.rate_scale * max(0.05, schedule.rate(parent.settings.schedule, at.progress))
    out = out or run.resolve().with_name(f"{run.resolve().name}-anneal-{start.step}")
    return _branch(parent, start, out, settings, ScheduleSettings(warmup=0, decay=1), peak, None, overwrite)


def extend(
    run: Path,
    out: Path,
    settings: RunSettings,
    *,
    step: int | None = None,
    text: Path | None = None,
    overwrite: bool = False,
) -> Outcome:
    """Train on from a checkpoint, by default the last before the decay, on the same text or on new."""
    parent = Run.open(run)
    if step is None:
        checkpoints = list_checkpoints(parent.path)
        step = ([each for each in checkpoints if each.mark == "stable"] or checkpoints)[-1].step
    start = _checkpoint(parent, step)
    return _branch(
        parent, start, out, settings, parent.settings.schedule, start.position().rate_scale, text, overwrite
    )


def _checkpoint(run: Run, step: int) -> Checkpoint:
    by_step = {checkpoint.step: checkpoint for checkpoint in list_checkpoints(run.path)}
    if step not in by_step:
        raise UserError(
            f"{run.path} has no checkpoint of step {step}. Choose from: {', '.join(map(str, by_step))}."
        )
    return by_step[step]


def _branch(
    parent: Run, start: Checkpoint, out: Path, budget: RunSettings, shape: ScheduleSettings, peak: float,
    text: Path | None, overwrite: bool,
) -> Outcome:  # fmt: skip
    if out.resolve() == parent.path.resolve():
        raise UserError(f"A branch leaves {parent.path} as it is. Choose another --out.")
    at, inherited = start.position(), parent.settings
    # The branch goes on reading the mixture that the checkpoint was reading, free of its caps.
    shares = {MAIN: 1.0} if text else inherited.mixture[at.place.stage].shares
    sources = {name: Source() for name in shares if name != MAIN}
    changes = {name: getattr(budget, name) for name in RunSettings.model_fields}
    changes |= {"schedule": shape, "stages": (Stage(start=0, shares=shares),), "sources": sources}
    settings = inherited.model_copy(update=changes)

    @contextmanager
    def prepare(_: Processes) -> Iterator[Output]:
        new = open_input(text, Source()) if text else None
        vintage, inputs = (
            parent.manifest.vintage,
            {"checkpoint": fingerprint(parent.manifest.inputs, at.model_dump())},
        )
        if new:
            stated = settings.model_copy(update={"cutoff": vintage.cutoff, "allow_later": budget.allow_later})
            vintage = combined_vintage({MAIN: new}, stated, {"the run": vintage})
            inputs["text"] = new.fingerprint
        request = Manifest(kind=KIND, vintage=vintage, settings=settings.identity(), inputs=inputs)
        with claim(out, request, overwrite=overwrite) as output:
            run = Run(out)
            if not output.finished and not list_checkpoints(out):
                state = start.load()[1]
                share(parent.tokenizer_path, run.tokenizer_path)
                if new:
                    store_tokens(new, run.tokenizer, run.store(MAIN))
                for name in () if new else {MAIN, *sources}:
                    share(parent.store(name), run.store(name))
                run.write_plan(_plan(parent, at, budget))
                place = Place() if new else at.place.model_copy(update={"stage": 0})
                write_checkpoint(out, Position(place=place, rate_scale=peak), state)
            yield output

    return conduct(out, settings, prepare)


def _plan(parent: Run, at: Position, budget: RunSettings) -> Plan:
    plan = parent.plan
    seconds = budget.minutes * 60 if budget.minutes else None
    steps = budget.steps or (-(-budget.tokens // plan.batch) if budget.tokens else None)
    tokens = (
        steps * plan.batch if steps else max(plan.batch, int((seconds or 0) * at.tokens / (at.seconds or 1)))
    )
    origin = f"step {at.step:,} of {parent.path.resolve().name}, after {at.tokens:,} tokens"
    return plan.model_copy(
        update={"seconds": seconds, "steps": steps, "tokens": tokens, "head_start": 0.0, "parent": origin}
    )
