"""`research noise`: how far apart runs land when nothing differs but the seed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from erstwhile.errors import UserError
from erstwhile.evals.records import Record
from erstwhile.research.lab import open_lab
from erstwhile.research.ledger import NOISE
from erstwhile.research.report import write_report
from erstwhile.research.settings import Plan
from erstwhile.research.statistics import Noise
from erstwhile.settings import BUDGETS, resolve


def plan_for(
    text: Path, recipe: Path | None, flags: Mapping[str, object], overrides: Sequence[str] = ()
) -> Plan:
    """A plan that reads `text`. As in `train`, a setting may be named without "train."."""
    if len(budgets := [f"--{name}" for name in BUDGETS if flags.get(f"train.{name}") is not None]) > 1:
        raise UserError(f"{' and '.join(budgets)} are each a budget. Give only one.")
    if not (budgets or recipe or overrides):
        raise UserError("Each run needs a budget. Give --steps, --tokens or --minutes.")
    sections = tuple(f"{name}." for name in Plan.model_fields if name != "sources")
    named = [each if each.strip().startswith(sections) else f"train.{each.strip()}" for each in overrides]
    given = {**flags, "text": text.absolute(), "sources": []}
    return resolve(Plan, recipe=recipe and recipe.absolute(), flags=given, overrides=["corpus=none", *named])


def measure_noise(plan: Plan, out: Path, *, overwrite: bool = False) -> Record:
    """Each score's value for every seed, and the `floor` of the one that decides. More seeds may be added."""
    with open_lab(plan, out, NOISE, overwrite) as lab:
        trials = lab.baseline_runs(least=plan.research.seeds)
        noise = {name: asdict(Noise.of(trials, name)) for name in trials[0]["scores"]}
        lab.output.finish({})
        return {name: each["values"] for name, each in noise.items()} | {
            "floor": noise[plan.score]["floor"],
            "seeds": [trial["seed"] for trial in trials],
            "scores": noise,
            "report": str(write_report(lab.ledger)),
        }
