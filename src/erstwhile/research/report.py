"""A ledger for people to read: in the terminal, and as a page with plots."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from erstwhile.evals.figures import table
from erstwhile.evals.records import Record
from erstwhile.pages.charts import COLOURS, FAINT, inline, label, new_figure
from erstwhile.pages.render import render
from erstwhile.progress import clock
from erstwhile.research.changes import spell
from erstwhile.research.ledger import PROMOTED, Ledger
from erstwhile.train.scaling import FILE, Curve, Law, read_curve

PAGE = "report.html"
GATES = {"screen": "Screen", "fresh": "Fresh seeds", "longer": "Longer run"}
MOST_PLOTTED = 60


def waiting(ledger: Ledger) -> Record | None:
    """The proposal that has no answer yet."""
    asked = (each for each in ledger.entries("proposal") if each["needs_approval"])
    return next((each for each in asked if not ledger.find("approval", each["number"])), None)


def summarise(ledger: Ledger) -> Record:
    trials, start, final = ledger.entries("trial"), ledger.find("start") or {}, ledger.find("final")
    costs = [trial["cost"] for trial in trials if trial["cost"] is not None]
    return {
        "score": start.get("score"),
        "noise": list({each["generation"]: each["scores"] for each in ledger.entries("noise")}.values()),
        "verdicts": ledger.verdicts(),
        "promoted": [verdict["candidate"]["name"] for verdict in ledger.promotions()],
        "final": final and final["scores"],
        "waiting": waiting(ledger),
        "trials": len(trials),
        "crashed": sum("error" in trial for trial in trials),
        "seconds": sum(trial["wall_seconds"] for trial in trials),
        "cost": sum(costs) if costs else None,
        "notes": start.get("notes", []),
        "out": str(ledger.folder),
        "report": str(ledger.folder / PAGE),
    }


def report(out: Path) -> Record:
    """Where any study stands, even one that is running. Its page is written again."""
    ledger = Ledger.open(out)
    write_report(ledger)
    return summarise(ledger)


def interval(estimate: Mapping[str, Any] | None, sign: str = "+") -> str:
    if not estimate:
        return ""
    value, low, high = (f"{estimate[end]:{sign}.4f}" for end in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def describe_verdict(verdict: Record) -> str:
    gains = [f"{GATES[stage].lower()} {interval(gate)}" for stage, gate in verdict["gates"].items()]
    details = verdict.get("error") or (gains and f"Gain: {'; '.join(gains)}. Floor {verdict['floor']:.4f}.")
    return f"{verdict['candidate']['name']}: {verdict['verdict']}. {details or ''}".strip()


def describe_proposal(proposal: Record) -> str:
    candidate = proposal["candidate"]
    # What is approved must be what is seen, so nothing in it may move the cursor.
    patch = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in proposal["patch"])
    return "\n".join(filter(None, (candidate["name"], candidate["why"], spell(candidate["set"]), patch)))


def describe_noise(scores: Mapping[str, Record]) -> str:
    return "\n".join(
        f"{name}: {each['mean']:.4f} over {len(each['values'])} seeds, from {min(each['values']):.4f} to "
        f"{max(each['values']):.4f}. The floor is {each['floor']:.4f}."
        for name, each in scores.items()
    )


def describe_sweep(facts: Record) -> str:
    rows = [
        [str(p["depth"]), f"{p['parameters']:,}", f"{p['tokens']:,}", f"{p['bpb']:.4f}"]
        for p in facts["points"]
    ]
    return (
        f"{table([['Depth', 'Body', 'Tokens', 'bpb'], *rows])}\n\n{Law(**facts['law']).describe()}.\n"
        f"Runs lie about {facts['misfit']:.4f} from it. Fitted without the largest, it misses that one by "
        f"{facts['check']:+.4f}.\nUse it with: erstwhile plan RECIPE --scaling {facts['curve']}"
    )


def describe_study(facts: Record) -> str:
    parts = [*facts["notes"], *map(describe_noise, facts["noise"][:1])]
    parts.append("\n".join(map(describe_verdict, facts["verdicts"])))
    if facts["verdicts"]:
        best = f"Promoted: {'; '.join(facts['promoted'])}. The recipe is {Path(facts['out'], 'best.json')}."
        parts.append(best if facts["promoted"] else "Nothing was promoted.")
    for name, each in (facts["final"] or {}).items():
        gained = f", a gain of {interval(each['gain'])} on the first baseline" if each["gain"] else ""
        parts.append(f"On the sealed text, {name} is {interval(each['final'], '')}{gained}.")
    if facts["waiting"]:
        parts.append(f"This proposal is waiting:\n{describe_proposal(facts['waiting'])}")
        parts.append(f"Answer with `erstwhile research approve {facts['out']} [--decline]`, and run again.")
    crashed = f", of which {facts['crashed']} crashed," if facts["crashed"] else ""
    spent = f"{facts['trials']} trials{crashed} took {clock(facts['seconds'])}."
    return "\n\n".join(filter(None, [*parts, f"{spent} The report is {facts['report']}."]))


def write_report(ledger: Ledger) -> Path:
    facts, trials = summarise(ledger), ledger.entries("trial")
    curve = read_curve(ledger.folder) if (ledger.folder / FILE).exists() else None
    values = {
        "gains": _plot_gains(facts["verdicts"]),
        "history": _plot_curve(curve) if curve else _plot_trials(trials, facts["score"]),
        "curve": curve,
        "trials": trials,
        "gates": GATES,
    }
    helpers = {"interval": interval, "clock": clock, "spell": spell}
    return render("research.html", ledger.folder / PAGE, facts=facts, **values, **helpers)


def _plot_gains(verdicts: list[Record]) -> Markup | None:
    if not (shown := [each for each in verdicts if each["gates"]][-MOST_PLOTTED:]):
        return None
    figure, [axes] = new_figure(height=1.2 + 0.3 * len(shown))
    floors = np.array([verdict["floor"] for verdict in shown])
    axes.barh(range(len(shown)), 2 * floors, 1, -floors, color=FAINT, label="Noise floor")
    for place, (stage, title) in enumerate(GATES.items()):
        gates = {at: each["gates"][stage] for at, each in enumerate(shown) if stage in each["gates"]}
        if gates:
            value, low, high = (
                np.array([g[end] for g in gates.values()]) for end in ("value", "low", "high")
            )
            rows, errors = np.array([*gates]) + 0.25 * (place - 1), [value - low, high - value]
            axes.errorbar(value, rows, xerr=errors, fmt="o", ms=3, lw=1, color=COLOURS[place], label=title)
    names = ["* " * (each["verdict"] == PROMOTED) + each["candidate"]["name"][-44:] for each in shown]
    axes.set_yticks(range(len(shown)), map(label, names))
    axes.set(xlabel="Gain on the baseline of the time (* promoted)", ylim=(len(shown) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    return inline(figure)


def _plot_trials(trials: list[Record], score: str) -> Markup | None:
    """Those of the plan's own budget, on the deciding text."""
    shown = [
        (at, t) for at, t in enumerate(trials, 1) if "scores" in t and t["stage"] not in ("longer", "final")
    ]
    if not shown:
        return None
    figure, [axes] = new_figure()
    for name, is_baseline in (("Baseline", True), ("Candidates", False)):
        own = [
            (at, t["scores"][score]["value"])
            for at, t in shown
            if (t["candidate"] == "baseline") == is_baseline
        ]
        if own:
            axes.plot(*zip(*own, strict=True), "o", ms=3.5, label=name)
    axes.set(xlabel="Trial", ylabel=score)
    axes.locator_params("x", integer=True)
    axes.legend(frameon=False, fontsize=9)
    return inline(figure)


def _plot_curve(curve: Curve) -> Markup:
    figure, [axes] = new_figure()
    tokens = np.geomspace(min(p.tokens for p in curve.points), max(p.tokens for p in curve.points))
    for depth in sorted({point.depth for point in curve.points}):
        own = [point for point in curve.points if point.depth == depth]
        [line] = axes.plot(tokens, curve.law.at(own[0].parameters, tokens), lw=1, label=f"Depth {depth}")
        axes.plot([p.tokens for p in own], [p.bpb for p in own], "o", ms=4, color=line.get_color())
    axes.set(xscale="log", xlabel="Tokens", ylabel="Bits per byte")
    axes.legend(frameon=False, fontsize=9)
    return inline(figure)
