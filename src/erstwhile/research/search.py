"""A search over ranges, by Optuna's TPE. It only screens: its best point is the luckiest as well."""

import math
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from erstwhile.evals.records import Record
from erstwhile.research.changes import candidate_of
from erstwhile.research.judging import screen
from erstwhile.research.lab import Lab
from erstwhile.research.settings import Change


def _space(change: Change) -> dict[str, BaseDistribution]:
    """Values are chosen by their places, since they may be lists or tables."""
    space: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(range(len(choices))) for name, choices in change.values.items()
    }
    for name, (low, high) in change.ranges.items():
        log = 0 < 10 * low <= high
        is_whole = isinstance(low, int) and isinstance(high, int) and (low, high) != (0, 1)
        space[name] = (
            IntDistribution(int(low), int(high), log) if is_whole else FloatDistribution(low, high, log)
        )
    return space


def search(lab: Lab, change: Change, name: str) -> list[Record]:
    """Each batch of points is in the ledger before it is tried, so a resumed search meets the same ones."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, tried, verdicts = _space(change), list[optuna.trial.FrozenTrial](), list[Record]()

    def ask(count: int) -> Record:
        seed = (int(name[:8], 16) + len(tried)) % 2**32
        sampler = optuna.samplers.TPESampler(n_startup_trials=min(10, max(3, change.trials // 2)), seed=seed)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        study.add_trials(tried)
        return {"points": [study.ask(space).params for _ in range(count)]}

    def value(setting: str, drawn: Any) -> Any:
        if setting not in change.ranges:
            return change.values[setting][drawn]
        low, high = change.ranges[setting]
        return min(high, max(low, float(f"{drawn:.3g}"))) if isinstance(drawn, float) else drawn

    while left := change.trials - len(tried):
        asking = partial(ask, min(left, lab.pool.width))
        points = lab.ledger.once("points", f"{name} {len(tried)}", asking)["points"]
        candidates = [candidate_of(change, {key: value(key, p[key]) for key in p}) for p in points]
        for point, verdict in zip(points, screen(lab, candidates), strict=True):
            failed = -math.inf if "error" in verdict else 0.0
            gained = verdict["gates"].get("screen", {}).get("value", failed)
            tried.append(optuna.trial.create_trial(params=point, distributions=space, value=gained))
            verdicts += [verdict] if verdict not in verdicts else []
    return verdicts
