"""A report card, for the terminal and as a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup

from erstwhile.evals.figures import figures_in, spell, spell_interval, table
from erstwhile.pages.charts import inline, label, new_figure
from erstwhile.pages.render import render

Scores = Mapping[str, Any]
TITLES = {
    "bpb": "Held-out text",
    "replies": "Chat replies",
    "logic": "Logic",
    "traps": "Anachronism traps",
    "period": "Period fit",
    "hygiene": "Generation hygiene",
    "memory": "Memorisation",
    "unknowns": "Things that it cannot know",
    "chat": "Chat behaviour",
}


def sections(scores: Scores) -> list[dict[str, Any]]:
    """Each measure, spelt out."""
    return [
        {
            "name": name,
            "title": title,
            "rows": [
                (each["label"], spell(each["value"], each["unit"]), spell_interval(each, each["unit"]))
                for each in figures_in(scores[name])
            ],
            "notes": scores[name]["notes"],
            "samples": scores[name]["samples"],
        }
        for name, title in TITLES.items()
        if name in scores
    ]


def describe_scores(scores: Scores) -> str:
    rows: list[list[str]] = [["", "", "95% interval"]]
    for section in sections(scores):
        rows += [[section["title"]], *([f"  {name}", *cells] for name, *cells in section["rows"])]
        rows += [[f"  {note}"] for note in section["notes"]]
    about = scores["about"]
    skipped = [f"Not measured: {name}, as {why}." for name, why in about["skipped"].items()]
    heading = f"{about['model']}: {about['vintage']}"
    return "\n".join([heading, table(rows), "", *skipped, f"Plots and samples are in {about['report']}."])


def position_chart(cards: Mapping[str, Scores]) -> Markup | None:
    curves = {name: scores["bpb"]["positions"] for name, scores in cards.items() if "bpb" in scores}
    if not curves:
        return None
    figure, [axes] = new_figure(height=2.6)
    for name, bands in curves.items():
        places = [(band["first"] * band["last"]) ** 0.5 for band in bands]
        [line] = axes.plot(
            places, [band["value"] for band in bands], "o-", markersize=3, label=f" {label(name)}"
        )
        lows, highs = ([band[side] for band in bands] for side in ("low", "high"))
        axes.fill_between(places, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_title("Bits a token, by position in the context", fontsize=10, loc="left")
    if len(curves) > 1:
        axes.legend(frameon=False, fontsize=8)
    return inline(figure)


def write_card(scores: Scores, out: Path) -> Path:
    chart = position_chart({"": scores})
    return render("card.html", out, about=scores["about"], sections=sections(scores), positions=chart)
