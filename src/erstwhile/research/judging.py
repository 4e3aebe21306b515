"""The three gates: a screen, the floor on fresh seeds, and a longer run."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from erstwhile.errors import UserError
from erstwhile.evals.records import Record
from erstwhile.research.changes import Candidate
from erstwhile.research.lab import BASELINE, Lab, Order
from erstwhile.research.ledger import PROMOTED
from erstwhile.research.statistics import Noise, gain, values_of

PROMISING = "promising"
SCREEN_SHARE = 0.5
"""The share of the floor that earns fresh seeds. One unlucky run should not bury a good change."""
FINALISTS = 2


def screen_orders(lab: Lab, candidates: Sequence[Candidate]) -> dict[int, Order | UserError]:
    """For each candidate that differs from the baseline, its order or why it cannot be tried."""
    baseline, draw = lab.baseline, f"generation {len(lab.ledger.promotions())}"
    orders: dict[int, Order | UserError] = {}
    for at, candidate in enumerate(candidates):
        try:
            variant = baseline.changed(candidate)
        except UserError as error:
            orders[at] = error
            continue
        if (variant.design.model_dump(), variant.code) != (baseline.design.model_dump(), baseline.code):
            orders[at] = Order(candidate.name, "screen", variant, draw, lab.plan.research.screen_seeds)
    return orders


def screen(lab: Lab, candidates: Sequence[Candidate], later: Sequence[Candidate] = ()) -> list[Record]:
    """A first verdict on each. `later` are candidates of rounds to come, for workers that would be idle."""
    planned = screen_orders(lab, candidates)
    orders = {at: each for at, each in planned.items() if isinstance(each, Order)}
    ahead = [each for each in screen_orders(lab, later[: lab.pool.width]).values() if isinstance(each, Order)]
    baseline = lab.baseline_runs([*orders.values(), *ahead])
    noise = Noise.of(baseline, lab.plan.score)
    runs = dict(zip(orders, lab.run([*orders.values()], "Screening", ahead), strict=True))
    verdicts = []
    for at, candidate in enumerate(candidates):
        verdict: Record = {"candidate": asdict(candidate), "floor": noise.floor, "gates": {}}
        if at not in planned:
            verdict["verdict"] = "no change"
        elif at not in runs:
            verdict |= {"verdict": "refused", "error": str(planned[at])}
        elif gate := _gate(verdict, "screen", runs[at], baseline, lab.plan.score, noise):
            is_worse = gate["value"] < -noise.floor and gate["high"] < 0
            unclear = "worse" if is_worse else "within noise"
            verdict["verdict"] = PROMISING if gate["value"] > SCREEN_SHARE * noise.floor else unclear
        verdicts.append(verdict)
    return verdicts


def decide(lab: Lab, verdicts: list[Record]) -> list[Record]:
    """Put the best of a round's promising candidates through the other gates. At most one is promoted."""
    promising = [verdict for verdict in verdicts if verdict["verdict"] == PROMISING]
    promising.sort(key=lambda verdict: -verdict["gates"]["screen"]["value"])
    for verdict in promising:
        verdict["verdict"] = "outdone"
    for rank, verdict in enumerate(promising[:FINALISTS]):
        verdict["verdict"] = _challenge(lab, verdict, f"round {len(lab.ledger.entries('round'))}, {rank}")
        if verdict["verdict"] == PROMOTED:
            break
    return verdicts


def _challenge(lab: Lab, verdict: Record, draw: str) -> str:
    """Both sides are trained anew: the runs that made a candidate look good were chosen for their luck."""
    research, score, candidate = lab.plan.research, lab.plan.score, Candidate(**verdict["candidate"])
    noise, variant = Noise.of(lab.baseline_runs(), score), lab.baseline.changed(candidate)
    for stage, count, length, needed, failure in (
        ("fresh", research.fresh_seeds, 1.0, noise.floor, "not confirmed"),
        ("longer", research.longer_seeds, research.longer, 0.0, "did not hold"),
    ):
        order = Order(candidate.name, stage, variant, f"{stage}, {draw}", count, length)
        rival = replace(order, name=BASELINE, variant=lab.baseline)
        runs, baseline = lab.run([order, rival], f"{stage.capitalize()} runs of {candidate.name}")
        if not (gate := _gate(verdict, stage, runs, lab.require(baseline, least=1), score, noise)):
            return "crashed"
        if gate["value"] <= needed or gate["low"] <= 0:
            return failure
    return PROMOTED


def _gate(
    verdict: Record, stage: str, runs: Sequence[Record], baseline: Sequence[Record], score: str, noise: Noise
) -> Record | None:
    """Note the gain at this stage. A candidate that crashes on any seed has none."""
    verdict["trials"] = [*verdict.get("trials", ()), *(trial["trial"] for trial in runs)]
    if error := next((trial["error"] for trial in runs if "error" in trial), None):
        verdict |= {"verdict": "crashed", "error": error}
        return None
    scores = {"candidate": values_of(runs, score), "baseline": values_of(baseline, score)}
    gate: Record = asdict(gain(runs, baseline, score, noise)) | scores
    verdict["gates"][stage] = gate
    return gate
