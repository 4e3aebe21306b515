"""An audit, for the terminal and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from erstwhile.evals.figures import Unit, spell, spell_interval, table
from erstwhile.evals.records import Record
from erstwhile.pages.charts import COLOURS, INK, inline, new_figure
from erstwhile.pages.render import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Result = Mapping[str, Any]
SHOWN = 10
_ESTIMATES: dict[str, tuple[str, Unit]] = {
    "preferred": ("Prefers the true version (chance is 50%)", "share"),
    "completed": ("Finishes the sentence rightly", "share"),
    "dated": ("Gives the event's year", "share"),
    "surprise": ("Surprise, in bits per byte", "ratio"),
}


def rows_of(result: Result) -> list[list[str]]:
    sides = [result[side] | result["history"][side] for side in ("earlier", "later")]
    rows = [
        ["", f"Up to {result['cutoff']}", "After"],
        ["Facts tested", *(str(side["facts"]) for side in sides)],
        ["Facts that it seems to know", *(str(side["known"]) for side in sides)],
        [
            "Chance of doing as well by luck",
            *(f"{side['p']:.2g}" if side["p"] > 1e-4 else "under 0.0001" for side in sides),
        ],
    ]
    for name, (label, unit) in _ESTIMATES.items():
        cells = [
            f"{spell(s[name]['value'], unit)} ({spell_interval(s[name], unit)})" if name in s else ""
            for s in sides
        ]
        rows += [[label, *cells]] * any(cells)
    return rows


def headline(result: Result) -> str:
    return f"{result['reason']} The false-alarm rate is {100 * result['false_alarm']:g}%."


def describe_audit(result: Result) -> str:
    known = [f"  {fact['year']}  {fact['fact']}" for fact in result["known"][:SHOWN]]
    listed = ["", "The later facts that it knows best:", *known] if known else []
    opening = f"Verdict: {result['verdict']}. {headline(result)}"
    return "\n".join(
        [opening, "", table(rows_of(result)), *listed, "", f"Plots and facts are in {result['report']}."]
    )


def write_audit(result: Result, facts: Sequence[Record], out: Path) -> Path:
    later = sorted(
        (fact for fact in facts if fact["year"] > result["cutoff"]), key=lambda fact: -fact["evidence"]
    )
    return render(
        "audit.html",
        out,
        result=result,
        headline=headline(result),
        rows=rows_of(result),
        listed=result["known"] or later[:SHOWN],
        evidence=_evidence_chart(result, facts),
        surprise=_decade_chart(result, "surprise", "Surprise, in bits per byte"),
        recall=_decade_chart(result, "dated", "The share of events whose year it gives"),
    )


def _evidence_chart(result: Result, facts: Sequence[Record]) -> Markup:
    figure, [axes] = new_figure(height=2.8)
    for known, colour, name in (
        (False, "#b9ae98", "not shown to be known"),
        (True, COLOURS[0], "seems known"),
    ):
        own = [fact for fact in facts if fact["known"] == known]
        axes.scatter(
            [f["year"] for f in own], [f["evidence"] for f in own], 9, colour, linewidths=0, label=name
        )
    axes.legend(frameon=False, fontsize=8, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    _finish(axes, result["cutoff"], "Evidence for each true version")
    return inline(figure)


def _decade_chart(result: Result, name: str, title: str) -> Markup | None:
    decades = [each for each in result["decades"] if name in each]
    if not any(each[name]["value"] for each in decades):
        return None
    figure, [axes] = new_figure(height=2.4)
    years = [each["decade"] + 5 for each in decades]
    values, lows, highs = ([each[name][side] for each in decades] for side in ("value", "low", "high"))
    axes.plot(years, values, "o-", markersize=3, color=COLOURS[1])
    axes.fill_between(years, lows, highs, color=COLOURS[1], alpha=0.15, linewidth=0)
    _finish(axes, result["cutoff"], title)
    return inline(figure)


def _finish(axes: "Axes", cutoff: int, title: str) -> None:
    axes.axvline(cutoff + 0.5, color=INK, linestyle=":", linewidth=1)
    axes.annotate(f" cutoff {cutoff}", (cutoff, 1), xycoords=("data", "axes fraction"), fontsize=8, va="top")
    axes.set_title(title, fontsize=10, loc="left")
