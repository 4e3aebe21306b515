"""One self-contained page on what a corpus holds, and what each rule removed from it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from erstwhile.corpus.anachronisms import costliest_terms
from erstwhile.corpus.explore.survey import EDGES, Survey, sample_removals, survey
from erstwhile.corpus.explore.wording import SCORES
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError
from erstwhile.pages.charts import COLOURS, INK, inline, new_figure
from erstwhile.pages.render import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KEPT, DROPPED = COLOURS[1], "#cdb9a2"
TERMS, FAILURES = 15, 50
BARS = 40
_SIGNATURE = b'<p class="note" id="corpus-report">'


def write_report(corpus: Path | str, out: Path | str | None = None, *, overwrite: bool = False) -> Path:
    """An earlier report at `out` is replaced, since it can be made again. Any other file is left alone."""
    store = Corpus(corpus)
    page = Path(out or store.path / "report.html")
    if page.is_dir():
        raise UserError(f"{page} is a folder. Give --out a file's name, such as {page / 'report.html'}.")
    if page.exists() and not overwrite:
        with page.open("rb") as file:
            if (start := file.read(1 << 16)) and _SIGNATURE not in start:
                raise UserError(f"{page} holds something else. Choose another --out, or pass --overwrite.")
    kept, dropped, summary = survey(store), survey(store, "dropped"), store.summary()
    values = {
        "manifest": store.manifest,
        "summary": summary,
        "kept": kept,
        "tokens_a_byte": kept.tokens / max(1, kept.decades.bytes.total()),
        "steps": list(waterfall(summary)),
        "decades": _decades(kept, dropped, store.manifest.settings["cutoff"]),
        "histograms": _histograms(kept, dropped, store.manifest.settings.get("quality", {})),
        "examples": {"drop": sample_removals(store, "dropped"), "cut": sample_removals(store, "cuts")},
        "terms": costliest_terms(store.path, TERMS),
        "failures": store.failures()[:FAILURES],
    }
    try:
        return render("corpus.html", page, **values)
    except OSError as error:
        raise UserError(
            f"{page} cannot be written: {error.strerror}. Name another place with --out."
        ) from None


def waterfall(summary: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The steps from what was read to what was kept. Each one's `bytes` lie above its `floor`."""
    read, kept = summary["read"], summary["kept"]
    left = read["bytes"]
    yield {"kind": "read", "name": "Read", **read, "floor": 0}
    for place, rule in enumerate(summary["rules"]):
        left -= rule["bytes"]
        yield {**rule, "kind": rule["action"], "name": rule["rule"], "place": place, "floor": left}
    both = kept["train"]["bytes"] + kept["heldout"]["bytes"]
    if left != both:
        yield {
            "kind": "rest",
            "name": "Line ends and spacing",
            "documents": None,
            "bytes": left - both,
            "floor": both,
        }
    yield {"kind": "kept", "name": "Held out", **kept["heldout"], "floor": kept["train"]["bytes"]}
    yield {"kind": "kept", "name": "Kept for training", **kept["train"], "floor": 0}


def _decades(kept: Survey, dropped: Survey, cutoff: int) -> Markup:
    # Open-ended serials are dated far in the future, and would stretch the axis.
    decades = sorted(d for d in kept.decades.bytes | dropped.decades.bytes if d is not None and d <= 2200)
    figure, (axes,) = new_figure(height=2.6)
    stays, goes = (np.array([side.decades.bytes[d] / 1e6 for d in decades]) for side in (kept, dropped))
    middles = np.array(decades) + 5
    axes.bar(middles, stays, 8.5, color=KEPT)
    axes.bar(middles, goes, 8.5, bottom=stays, color=DROPPED)
    axes.axvline(cutoff + 1, color=COLOURS[0], linewidth=1, linestyle=":")
    axes.set_ylabel("MB of text", color=INK, fontsize=9)
    axes.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    return inline(figure)


def _histograms(kept: Survey, dropped: Survey, quality: Mapping[str, Any]) -> list[Markup]:
    names = [name for name in EDGES if np.any(kept.histograms[name] + dropped.histograms.get(name, 0))]
    charts = []
    for row in (names[:3], names[3:]):
        figure, panels = new_figure(3, height=1.9)
        for axes, name in zip(panels, row, strict=False):
            limits = [quality.get(f"{side}_{name}") for side in ("min", "max")]
            _histogram(axes, name, kept, dropped, [limit for limit in limits if limit is not None])
        for axes in panels[len(row) :]:
            axes.set_axis_off()
        charts.append(inline(figure))
    return charts


def _histogram(axes: "Axes", name: str, kept: Survey, dropped: Survey, limits: list[float]) -> None:
    """The fine bins are joined until about BARS of them span the scores that occur."""
    stays = kept.histograms[name]
    every = stays + dropped.histograms.get(name, 0)
    occupied = np.flatnonzero(every)
    first, last = max(0, occupied[0] - 4), min(len(every), occupied[-1] + 5)
    starts = np.arange(first, last, (last - first) // BARS + 1)
    edges = EDGES[name][[*starts, last]]
    if name == "words":
        edges = 10**edges
        axes.set_xscale("log")
        axes.minorticks_off()
    else:
        axes.locator_params(axis="x", nbins=4)
    for counts, colour in ((every, DROPPED), (stays, KEPT)):
        axes.stairs(np.add.reduceat(counts[:last], starts), edges, fill=True, color=colour)
    for limit in limits:
        if edges[0] <= limit <= edges[-1]:
            axes.axvline(limit, color=COLOURS[0], linewidth=1, linestyle=":")
    axes.locator_params(axis="y", nbins=3, integer=True)
    axes.set_title(SCORES.get(name, "length in words"), color=INK, fontsize=10, loc="left")
