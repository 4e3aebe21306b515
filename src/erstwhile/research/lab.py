"""An open study: its folder, its ledger, and the means to run trials that are not in the ledger yet."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from erstwhile.artifacts import Manifest, Output, Vintage, claim, fingerprint, remove
from erstwhile.errors import UserError, require_path
from erstwhile.evals.records import Record
from erstwhile.progress import progress, say
from erstwhile.research.changes import Candidate, Variant
from erstwhile.research.code import commit, installed_version
from erstwhile.research.ledger import FILE, STUDY, Ledger
from erstwhile.research.pool import Pool, open_pool, task
from erstwhile.research.settings import Plan
from erstwhile.research.statistics import Noise
from erstwhile.research.trial import Job, carry_out
from erstwhile.settings import amend

BASELINE = "baseline"
PATIENCE, GRACE_SECONDS = 10, 300
_EXAM = {"score", "heldout", "heldout_mb", "conversations"}
_RULES = {"seeds", "screen_seeds", "fresh_seeds", "longer", "longer_seeds"}
"""Fixed when a study begins, so that they cannot be bent to suit a result."""


@dataclass(frozen=True)
class Order:
    """Runs of one variant. Variants with the same `draw` get the same seeds, and no other draw has them."""

    name: str
    stage: str
    variant: Variant
    draw: str
    count: int
    length: float = 1
    half: str = "deciding"


def survivors(trials: Sequence[Record]) -> list[Record]:
    return [trial for trial in trials if "error" not in trial]


class Lab:
    def __init__(self, plan: Plan, output: Output, pool: Pool, overwrite: bool) -> None:
        self.plan, self.output, self.pool, self.ledger = plan, output, pool, Ledger(output.path)
        self.folder, self._version, self._commit = output.path.absolute(), installed_version(), commit()
        self._crashed: dict[str, Record] = {}
        self._start = self._begin(overwrite)
        self.first = Variant(amend(plan.design, self._start["pins"], "The plan"))
        if any(trial["code"]["version"] != self._version for trial in self.ledger.entries("trial")[-1:]):
            say(
                "Erstwhile's code has changed. Verdicts stand, but no earlier run is compared with a new one."
            )

    def _begin(self, overwrite: bool) -> Record:
        found = self.pool.submit(task("begin", str(self.folder), self.plan.stored())).result()
        start = self.ledger.once(
            "start", "", lambda: found | {"score": self.plan.score, "notes": _notes(self.plan)}
        )
        if found["inputs"] == start["inputs"]:
            return start
        if not overwrite:
            raise UserError(
                f"The text has changed since the study in {self.output.path} began, so its trials no longer "
                "compare. Restore it, choose another --out, or pass --overwrite."
            )
        for part in ("exam", "trials", "logs", "best.patch", FILE):
            remove(self.folder / part)
        self.ledger = Ledger(self.output.path)
        return self._begin(overwrite=False)

    @property
    def baseline(self) -> Variant:
        variant = self.first
        for verdict in self.ledger.promotions():
            variant = variant.changed(Candidate(**verdict["candidate"]))
        return variant

    def baseline_runs(self, ahead: Sequence[Order] = (), least: int = 2) -> list[Record]:
        """The present baseline over seeds. Its noise is in the ledger from then on."""
        generation, count = len(self.ledger.promotions()), self.plan.research.seeds
        order = Order(BASELINE, "noise", self.baseline, f"generation {generation}", count)
        trials = self.require(self.run([order], "Measuring the noise", ahead)[0], least)
        scores = {name: asdict(Noise.of(trials, name)) for name in trials[0]["scores"]}
        name = fingerprint([trial["trial"] for trial in trials])
        self.ledger.once("noise", name, lambda: {"generation": generation, "scores": scores})
        return trials

    def require(self, trials: Sequence[Record], least: int) -> list[Record]:
        """Without the baseline nothing can be judged."""
        if len(finished := survivors(trials)) >= least:
            return finished
        failed = next(trial for trial in trials if "error" in trial)
        raise UserError(
            f"The {failed['candidate']} could not be trained or scored. {failed['error']} Its log is in "
            f"{self.output.path / 'logs'}. Finished trials are kept."
        )

    def run(self, orders: Sequence[Order], label: str, ahead: Sequence[Order] = ()) -> list[list[Record]]:
        """The trials of each order. Workers that would stand idle take those of `ahead`."""
        wanted = [dict(self._jobs(order)) for order in orders]
        missing = {name: job for jobs in wanted for name, job in jobs.items() if not self._known(name)}
        for order in ahead:
            if not len(missing) % self.pool.width:
                break
            missing |= {name: job for name, job in self._jobs(order) if not self._known(name)}
        running = {self.pool.submit(partial(carry_out, job=job)): name for name, (_, job) in missing.items()}
        with progress(label, len(running)) as bar:
            for future in bar.over(as_completed(running)):
                self._record(*missing[running[future]], future.result())
        return [[self._known(name) or {} for name in jobs] for jobs in wanted]

    def _known(self, name: str) -> Record | None:
        return self.ledger.find("trial", name) or self._crashed.get(name)

    def _jobs(self, order: Order) -> Iterator[tuple[str, tuple[Order, Job]]]:
        research, code = self.plan.research, order.variant.code
        for index in range(order.count):
            design = amend(order.variant.design, _seeded(order, index), "The plan").stored()
            name = fingerprint(design, code, order.half, self._version)[:12]
            exam = (order.half, self._start["exam"], self.plan.score == "core")
            limit = self._limit(order)
            yield name, (order, Job(self.folder, name, design, code, *exam, limit, research.keep_models))

    def _limit(self, order: Order) -> float | None:
        if minutes := self.plan.research.timeout_minutes:
            return 60 * minutes * order.length
        usual = [each["wall_seconds"] for each in self.ledger.entries("trial") if each["stage"] == "noise"]
        return PATIENCE * max(usual) * order.length + GRACE_SECONDS if usual else None

    def _record(self, order: Order, job: Job, result: Record) -> None:
        stage = self.plan.train or self.plan.finetune
        price = stage.watch.price_per_hour if stage else None
        changed = fingerprint(job.code)[:10] if job.code else None
        trial = {
            "trial": job.name,
            "candidate": order.name,
            "stage": order.stage,
            "half": order.half,
            "seed": (job.design.get("train") or job.design["finetune"])["seed"],
            "settings": job.design,
            "code": {"version": self._version, "commit": self._commit, "changes": changed},
            "cost": None if price is None else price * result["wall_seconds"] / 3600,
        } | result
        if "error" in result:
            from erstwhile.research.exam import Exam

            Exam(self.folder / "exam").require_intact(job.exam)  # That would be no fault of the candidate's.
            # Under a name of its own: it stays on record, but a later sitting that needs it tries again.
            number = len(self.ledger.entries("trial"))
            self._crashed[job.name] = self.ledger.once("trial", f"{job.name} {number}", lambda: trial)
            say(f"A trial of {order.name} crashed. {result['error']}")
        else:
            self.ledger.once("trial", job.name, lambda: trial)
        if not job.keep:
            remove(self.folder / "trials" / job.name)


def _seeded(order: Order, index: int) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for name in ("train", "finetune"):
        if stage := getattr(order.variant.design, name):
            changes[f"{name}.seed"] = int(fingerprint(stage.seed, order.draw, index)[:8], 16)
            if stage.minutes:
                changes[f"{name}.minutes"] = stage.minutes * order.length
            else:
                changes[f"{name}.tokens"] = math.ceil(stage.tokens * order.length)
    return changes


def _notes(plan: Plan) -> list[str]:
    schedules = [stage.schedule for stage in (plan.train, plan.finetune) if stage]
    flat = any(
        each.shape == "constant" or each.floor > 0.5 or (each.shape != "cosine" and each.decay < 0.05)
        for each in schedules
    )
    return ["The baseline's learning rate does not decay, which favours rates that are too low."] * flat


@contextmanager
def open_lab(plan: Plan, out: Path, kind: str, overwrite: bool = False) -> Iterator[Lab]:
    if plan.text:
        require_path(plan.text, "Give a corpus folder or a JSONL file.")
    fixed = _EXAM | _RULES if kind == STUDY else _EXAM
    settings = plan.design.stored() | {"research": plan.research.model_dump(mode="json", include=fixed)}
    request = Manifest(kind=kind, vintage=Vintage(cutoff=plan.cutoff), settings=settings, inputs={})

    def has_no_result(earlier: Manifest) -> bool:
        """A plan that could not even begin may be mended in place."""
        if survivors(Ledger(out).entries("trial")):
            return False
        for part in ("exam", FILE):
            remove(out / part)
        return True

    with claim(out, request, overwrite=overwrite, amends=has_no_result) as output, open_pool(plan) as pool:
        for note in _notes(plan):
            say(note)
        yield Lab(plan, output, pool, overwrite)
