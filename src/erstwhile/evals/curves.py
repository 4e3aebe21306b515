"""Training curves, of one run or of several overlaid."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.artifacts import atomic
from erstwhile.errors import UserError
from erstwhile.pages.charts import label, new_figure
from erstwhile.train.folder import Run
from erstwhile.train.journal import read_log

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLES = {"loss": "Training loss", "bpb": "Held-out bits per byte", "learning_rate": "Learning rate"}
PICTURES = (".png", ".svg", ".pdf")


def draw_curves(
    runs: Sequence[Path], measures: Sequence[str] = tuple(TITLES), along: str = "tokens"
) -> "Figure":
    from matplotlib.ticker import EngFormatter

    logs = {str(path): read_log(Run.open(path).path) for path in runs}
    logged = {
        name
        for log in logs.values()
        for record in log
        for name, v in record.items()
        if isinstance(v, int | float)
    }
    if unknown := {along, *measures} - logged - TITLES.keys():
        raise UserError(
            f"No run has logged {min(unknown)}. Choose from: {', '.join(sorted(logged)) or 'nothing yet'}."
        )
    shown = [measure for measure in measures if measure in logged] or measures
    figure, panels = new_figure(len(shown), width=max(7.2, 3.4 * len(shown)))
    for axes, measure in zip(panels, shown, strict=True):
        for name, log in logs.items():
            points = [(record[along], record[measure]) for record in log if record.get(measure) is not None]
            marker = "o" if len(points) < 20 else None
            xs, ys = [x for x, _ in points], [y for _, y in points]
            axes.plot(xs, ys, label=f" {label(name)}", linewidth=1.3, marker=marker, markersize=3)
        axes.set_title(TITLES.get(measure, measure.replace("_", " ").capitalize()), fontsize=10, loc="left")
        axes.set_xlabel(along, fontsize=9)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if len(logs) > 1:
        panels[0].legend(frameon=False, fontsize=8)
    return figure


def plot_runs(
    runs: Sequence[Path], out: Path, measures: Sequence[str] = tuple(TITLES), along: str = "tokens"
) -> Path:
    if out.suffix.lower() not in PICTURES:
        raise UserError(f"{out} is not the name of a picture. End it in one of: {', '.join(PICTURES)}.")
    with atomic(out) as scratch:
        draw_curves(runs, measures, along).savefig(scratch, dpi=160)
    return out
