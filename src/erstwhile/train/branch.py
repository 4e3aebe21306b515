"""`anneal` and `extend`: a new run that starts from a checkpoint of another, which is left alone."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from erstwhile.artifacts import Manifest, Output, claim, find_manifest, fingerprint, share, write_text
from erstwhile.errors import UserError
from erstwhile.train import schedule
from erstwhile.train.checkpoints import Checkpoint, Position, list_checkpoints, write_checkpoint
from erstwhile.train.folder import KIND, Run
from erstwhile.train.plan import Plan
from erstwhile.train.processes import Processes
from erstwhile.train.release import source_rows
from erstwhile.train.settings import MAIN, RunSettings, ScheduleSettings, Source, Stage
from erstwhile.train.sitting import Outcome, conduct
from erstwhile.train.sources import Input, combined_vintage, open_input, store_tokens
from erstwhile.train.stream import Place

ORIGIN = "origin.json"
LEAST_ANNEALED_RATE = 0.05
"""A checkpoint at the very end has no rate left to lower."""


def anneal(
    run: Path, out: Path | None, settings: RunSettings, *, step: int | None = None, overwrite: bool = False
) -> Outcome:
    """Take the learning rate of a checkpoint, by default the newest, straight down to zero."""
    parent, beside = Run.open(run), run.resolve()
    if out is None:
        siblings = sorted(
            beside.parent.glob(f"{glob.escape(beside.name)}-anneal-{'*' if step is None else step}")
        )
        out = next(
            (each for each in siblings if (found := find_manifest(each)) and not found.fingerprint), None
        )
    at = _origin(parent, None if overwrite else out, step, prefer_stable=False)
    peak = max(LEAST_ANNEALED_RATE, schedule.rate(parent.settings.schedule, at.progress))
    branch = _Branch(parent, at, settings, ScheduleSettings(warmup=0, decay=1), peak)
    return branch.train(out or beside.with_name(f"{beside.name}-anneal-{at.step}"), None, overwrite)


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
    at = _origin(parent, None if overwrite else out, step, prefer_stable=True)
    return _Branch(parent, at, settings, parent.settings.schedule, 1.0).train(out, text, overwrite)


def _origin(parent: Run, out: Path | None, step: int | None, prefer_stable: bool) -> Position:
    """A branch that has begun remembers its origin, which a running parent may have pruned since."""
    if out and (out / ORIGIN).is_file() and list_checkpoints(out):
        remembered = Position.model_validate_json((out / ORIGIN).read_bytes())
        if step in (None, remembered.step):
            return remembered
    checkpoints = list_checkpoints(parent.path)
    if step is None and checkpoints:
        stable = [each for each in checkpoints if prefer_stable and each.mark == "stable"]
        step = (stable or checkpoints)[-1].step
    return _checkpoint(parent, step).position()


def _checkpoint(run: Run, step: int | None) -> Checkpoint:
    checkpoints = list_checkpoints(run.path)
    if found := next((each for each in checkpoints if each.step == step), None):
        return found
    steps = ", ".join(str(each.step) for each in checkpoints) or "none"
    raise UserError(f"{run.path} has no checkpoint of step {step}. Choose from: {steps}.")


@dataclass(frozen=True)
class _Branch:
    parent: Run
    at: Position
    asked: RunSettings
    schedule: ScheduleSettings
    peak: float

    def train(self, out: Path, text: Path | None, overwrite: bool) -> Outcome:
        parent, at = self.parent, self.at
        if out.resolve() == parent.path.resolve():
            raise UserError(f"A branch leaves {parent.path} as it is. Choose another --out.")
        # The branch goes on reading the mixture that the checkpoint was reading, free of its caps.
        shares = {MAIN: 1.0} if text else parent.settings.mixture[at.place.stage].shares
        settings = parent.settings_with(self.asked).model_copy(
            update={
                **self.asked.model_dump(exclude={"machine", "watch"}),
                "schedule": self.schedule,
                "stages": (Stage(start=0, shares=shares),),
                "sources": {name: Source() for name in shares if name != MAIN},
            }
        )

        @contextmanager
        def prepare(_: Processes) -> Iterator[Output]:
            new, vintage = open_input(text, Source()) if text else None, parent.manifest.vintage
            inputs = {"checkpoint": fingerprint(at.model_dump())}
            if new:
                stated = settings.model_copy(update={"cutoff": vintage.cutoff})
                vintage = combined_vintage({MAIN: new}, stated, {"the run": vintage})
                inputs["text"] = new.fingerprint
            request = Manifest(kind=KIND, vintage=vintage, settings=settings.identity(), inputs=inputs)
            with claim(out, request, overwrite=overwrite) as output:
                if not output.finished and not list_checkpoints(out):
                    self._fill(Run(out), new, {MAIN, *shares, *at.place.blocks})
                yield output

        return conduct(out, settings, prepare)

    def _fill(self, run: Run, new: Input | None, sources: set[str]) -> None:
        state = _checkpoint(self.parent, self.at.step).load()[1]
        share(self.parent.tokenizer_path, run.tokenizer_path)
        if new:
            store_tokens(new, run.tokenizer, run.store(MAIN))
        for name in () if new else sources:
            share(self.parent.store(name), run.store(name))
        run.write_plan(self._plan(leaves_sources=new is not None))
        write_text(run.path / ORIGIN, self.at.model_dump_json())
        place = Place() if new else self.at.place.model_copy(update={"stage": 0})
        write_checkpoint(run.path, Position(place=place, rate_scale=self.peak * self.at.rate_scale), state)

    def _plan(self, leaves_sources: bool) -> Plan:
        plan, at, asked = self.parent.plan, self.at, self.asked
        seconds = asked.minutes * 60 if asked.minutes else None
        steps = asked.steps or (-(-asked.tokens // plan.batch) if asked.tokens else None)
        at_its_speed = int((seconds or 0) * at.tokens / at.seconds) if at.tokens else plan.tokens
        left_behind = source_rows(self.parent, at.place.blocks) if leaves_sources else []
        return plan.model_copy(
            update={
                "seconds": seconds,
                "steps": steps,
                "tokens": steps * plan.batch if steps else max(plan.batch, at_its_speed),
                "head_start": 0.0,
                "parent": f"step {at.step:,} of {self.parent.path.resolve().name} ({at.tokens:,} tokens)",
                "earlier_sources": [*plan.earlier_sources, *left_behind],
            }
        )
