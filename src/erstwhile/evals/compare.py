"""`compare`: other models against the first, paired item by item."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from markupsafe import Markup

from erstwhile.artifacts import (
    Manifest,
    Vintage,
    claim,
    find_manifest,
    fingerprint,
    read_manifest,
    write_text,
)
from erstwhile.errors import UserError
from erstwhile.evals.card import TITLES, position_chart
from erstwhile.evals.evaluate import FIGURES, KIND, SCORES, evaluate, read_scores
from erstwhile.evals.figures import MAIN, Figure, Unit, figures_in, spell, spell_interval, table
from erstwhile.evals.records import Record
from erstwhile.evals.settings import EvalSettings
from erstwhile.evals.statistics import Estimate, allowing_for_few, judge, paired_difference
from erstwhile.evals.training_text import RunTexts
from erstwhile.evals.workspace import PAGE, cache_folder
from erstwhile.model.folder import find_model
from erstwhile.pages.charts import COLOURS, FAINT, inline, label, new_figure
from erstwhile.pages.render import render
from erstwhile.progress import say

MARGINS: dict[Unit, float] = {"share": 0.02, "points": 0.02, "bits": 0.1, "ratio": 0.01, "words": 1.0}
"""Differences too small to matter. That of bits per byte is a share of the first model's score."""
BPB_MARGIN = 0.001


def compare(
    models: Sequence[str | Path],
    settings: EvalSettings | None = None,
    out: Path | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Each is a model, or the folder of a finished `eval`."""
    if len(models) < 2:
        raise UserError("A comparison needs two models or more. Name the baseline first, then the others.")
    names = [f"{model}" + f" ({place + 1})" * (model in models[:place]) for place, model in enumerate(models)]
    settings = settings or EvalSettings()
    cards = dict(zip(names, _cards(models, settings), strict=True))
    kept = [
        json.loads(Path(card["about"]["report"]).with_name(FIGURES).read_bytes()) for card in cards.values()
    ]
    measures, unpaired = {}, []
    for measure in (name for name in TITLES if name in (settings.only or TITLES)):
        if len({each.get(measure, {}).get("paper") for each in kept}) > 1:
            unpaired.append(measure)
        elif measure in kept[0]:
            measures[measure] = dict(_rows(names, [each[measure]["figures"] for each in kept]))
    if not measures:
        raise UserError(
            "They have no measure in common. Evaluate them with the same --only, --heldout and --cutoff."
        )
    warnings = [
        f"{name}: {card['bpb']['notes'][0]}"
        for name, card in cards.items()
        if "bpb" in measures and (card["bpb"]["trained_on"] or card["bpb"]["seen"])
    ]
    result = {"models": names, "measures": measures, "unpaired": unpaired, "warnings": warnings}
    inputs = {"cards": fingerprint(kept, [*measures])}
    request = Manifest(kind="comparison", vintage=Vintage(), settings={"models": names}, inputs=inputs)
    folder = out or cache_folder() / fingerprint(names, inputs)[:16]
    with claim(folder, request, overwrite=overwrite) as output:
        write_text(folder / SCORES, json.dumps(result, indent=1) + "\n")
        charts = {"positions": position_chart(cards), "differences": _difference_chart(result)}
        parts = {"sections": _spelt(result), "legend": [(_letter(at), name) for at, name in enumerate(names)]}
        render("compare.html", folder / PAGE, result=result, cards=cards, **parts, **charts)
        output.finish({})
    return result | {"report": str(folder / PAGE)}


def _cards(models: Sequence[str | Path], settings: EvalSettings) -> Iterator[Record]:
    """All sit the same exam: the first held-out works and the first cutoff that any of them has."""
    heldout, cutoff = None, settings.cutoff
    for path in (Path(name) for name in models if Path(name).is_dir()):
        with suppress(UserError):
            folder = find_model(path)
            if not heldout and (own := RunTexts.of(folder)) and next(own.read("heldout"), None):
                heldout = own
            cutoff = cutoff or read_manifest(folder, "model").vintage.cutoff
    for number, name in enumerate(models, 1):
        if Path(name).is_dir() and (found := find_manifest(Path(name))) and found.kind == KIND:
            read_manifest(Path(name), KIND)
            scores = read_scores(Path(name))
        else:
            # Not by name: an address with a key in it has not been refused yet.
            say(f"Evaluating model {number} of {len(models)}")
            scores = evaluate(name, settings.model_copy(update={"cutoff": cutoff}), heldout=heldout)
        cutoff = cutoff or scores["about"]["cutoff"]
        yield scores


def _rows(names: Sequence[str], stored: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, Record]]:
    for key in stored[0]:
        first, *others = figures = [Figure(**each[key]) for each in stored if key in each]
        if len(figures) == len(names) and all(each.tallies.keys() == first.tallies.keys() for each in others):
            scores = [asdict(figure.estimate()) for figure in figures]
            for score, other in zip(scores[1:], others, strict=True):
                score |= pair(first, other, len(others))
            yield (
                key,
                {"label": first.label, "unit": first.unit, "models": dict(zip(names, scores, strict=True))},
            )


def pair(first: Figure, other: Figure, comparisons: int = 1) -> Record:
    """The other's difference from the first, and the verdict on the other."""
    theirs, ours = (
        tuple(zip(*(each.tallies[unit] for unit in first.tallies), strict=True)) for each in (other, first)
    )
    gap = paired_difference((theirs[0], theirs[1]), (ours[0], ours[1]), comparisons)
    gap = allowing_for_few(gap, len(first.tallies), comparisons)
    if first.unit in ("share", "points"):
        # Resampling cannot show a disagreement that never came up. By the rule of three, this much may hide.
        hidden = 3 / len(first.tallies)
        gap = Estimate(gap.value, min(gap.low, gap.value - hidden), max(gap.high, gap.value + hidden))
    margin = MARGINS.get(first.unit) or BPB_MARGIN * sum(ours[0]) / sum(ours[1])
    verdict = judge(gap, margin, first.better == "higher") if len(first.tallies) > 1 else "inconclusive"
    return {"difference": asdict(gap), "margin": margin, "verdict": verdict if first.better else None}


def _spelt(result: Mapping[str, Any]) -> dict[str, tuple[str, list[list[str]]]]:
    """Each measure's title and rows: a figure, the model, its score, the difference, and the verdict."""
    sections = {}
    for measure, figures in result["measures"].items():
        rows = []
        for figure in figures_in(figures):
            unit, (first, *others) = figure["unit"], figure["models"].values()
            for place, other in enumerate(others):
                opening = ["", ""] if place else [figure["label"], spell(first["value"], unit)]
                value = f"{_letter(place + 1)} " * (len(others) > 1) + spell(other["value"], unit)
                gap = [
                    spell(other["difference"]["value"], unit, True),
                    spell_interval(other["difference"], unit, True),
                ]
                rows.append([*opening, value, *gap, other["verdict"] or ""])
        sections[measure] = (TITLES[measure], rows)
    return sections


def _letter(place: int) -> str:
    return chr(ord("A") + place % 26) * (1 + place // 26)


def describe_comparison(result: Mapping[str, Any]) -> str:
    names = result["models"]
    rows = [["", "A", "B" if len(names) == 2 else "Other", "Difference", "95% interval", "Verdict"]]
    for title, own in _spelt(result).values():
        rows += [[title], *([f"  {name}", *cells] for name, *cells in own)]
    legend = [f"{_letter(place)}: {name}" for place, name in enumerate(names)]
    unpaired = [f"Not compared, since they did not sit the same exam: {', '.join(result['unpaired'])}."]
    closing = [
        *result["warnings"],
        *unpaired * bool(result["unpaired"]),
        f"Plots and samples are in {result['report']}.",
    ]
    return "\n".join([*legend, table(rows), "", *closing])


def _difference_chart(result: Mapping[str, Any]) -> Markup:
    """The leading figure of each of the first measures, with the band that counts as equivalent."""
    leading = [
        (TITLES[measure], figure)
        for measure, figures in result["measures"].items()
        if (figure := figures.get(MAIN) or next(iter(figures.values())))
    ][:3]
    rivals = len(result["models"]) - 1
    drawing, panels = new_figure(len(leading), height=1.0 + 0.3 * rivals)
    for axes, (title, figure) in zip(panels, leading, strict=True):
        _, *others = figure["models"].values()
        axes.axvspan(-others[0]["margin"], others[0]["margin"], color=FAINT)
        for place, other in enumerate(others, 1):
            gap, colour = other["difference"], COLOURS[place % len(COLOURS)]
            axes.plot([gap["low"], gap["high"]], [place] * 2, color=colour)
            axes.plot(gap["value"], place, "o", color=colour, markersize=4)
        axes.set_yticks(range(1, rivals + 1), map(_letter, range(1, rivals + 1)))
        axes.set_ylim(rivals + 0.6, 0.4)
        axes.locator_params(axis="x", nbins=4)
        axes.set_title(label(f"{title}\n{figure['label']}"), fontsize=9, loc="left")
    return inline(drawing)
