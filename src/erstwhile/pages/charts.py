"""Charts in the pages' colours."""

import io
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, FAINT = "#2b2620", "#ddd5c4"
COLOURS = ("#8c3b2e", "#2f5d62", "#b8862d", "#5b4a78", "#5d7a3a", "#7a7267")


def new_figure(panels: int = 1, width: float = 7.2, height: float = 3.0) -> tuple["Figure", list["Axes"]]:
    """Panels side by side. Pass users' text through `label`, or a dollar sign would start a formula."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    row = [figure.add_subplot(1, panels, index + 1) for index in range(panels)]
    for axes in row:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(color=FAINT, labelcolor=INK, labelsize=9)
        axes.grid(axis="y", color=FAINT, linewidth=0.5)
        axes.set_axisbelow(True)
    return figure, row


def label(text: str) -> str:
    return text.replace("$", r"\$")


def inline(figure: "Figure") -> Markup:
    """The figure as SVG, to stand in a page."""
    drawn = io.StringIO()
    figure.savefig(
        drawn, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return Markup(drawn.getvalue()[drawn.getvalue().index("<svg") :])
