"""What a measure finds. Each figure keeps its units, so that two models can be paired on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from erstwhile.evals.records import Record
from erstwhile.evals.statistics import Estimate, allowing_for_few, ratio_of_sums, share
from erstwhile.items.builtin import items_fingerprint

Unit = Literal["share", "points", "bpb", "bits", "ratio", "words"]
Better = Literal["higher", "lower"] | None
MAIN = "value"
"""The name of a figure that stands for its whole measure."""


class NotApplicableError(Exception):
    """A measure cannot be taken. Its message says what it needs."""


@dataclass(frozen=True)
class Figure:
    """A ratio of sums over named units."""

    label: str
    unit: Unit
    better: Better
    tallies: dict[str, tuple[float, float]]

    def estimate(self) -> Estimate:
        above, below = zip(*self.tallies.values(), strict=True)
        if self.unit == "share":
            return share(above, below)
        return allowing_for_few(ratio_of_sums(above, below), len(above))

    def summary(self) -> Record:
        return asdict(self.estimate()) | {"label": self.label, "unit": self.unit, "units": len(self.tallies)}


def ratio(label: str, unit: Unit, better: Better, rows: Iterable[tuple[str, float, float]]) -> Figure:
    """Rows that name the same unit are added up."""
    tallies: dict[str, tuple[float, float]] = {}
    for name, above, below in rows:
        before = tallies.get(name, (0.0, 0.0))
        tallies[name] = (before[0] + float(above), before[1] + float(below))
    return Figure(label, unit, better, tallies)


def mean(label: str, unit: Unit, better: Better, records: Iterable[Record], name: str) -> Figure:
    """Of one field, over the records that have it. Those with the same `item` are one unit."""
    return ratio(label, unit, better, ((each["item"], each[name], 1) for each in records if name in each))


@dataclass
class Findings:
    figures: dict[str, Figure]
    records: Sequence[Record]
    notes: list[str] = field(default_factory=list)
    samples: list[Record] = field(default_factory=list)
    """Each has a `prompt`, a `reply` and a `note`."""
    details: Record = field(default_factory=dict)
    paper: str = field(default_factory=items_fingerprint)
    """Identifies what was asked, since only the same questions can be paired."""

    def __post_init__(self) -> None:
        self.figures = {name: figure for name, figure in self.figures.items() if figure.tallies}

    def summary(self) -> Record:
        summaries = {name: figure.summary() for name, figure in self.figures.items()}
        return (
            summaries.pop(MAIN, {})
            | summaries
            | self.details
            | {"notes": self.notes, "samples": self.samples}
        )


def sample(prompt: str, reply: str, note: str = "") -> Record:
    return {"prompt": prompt, "reply": reply, "note": note}


def figures_in(summary: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    return (each for each in (summary, *summary.values()) if isinstance(each, Mapping) and "label" in each)


def spell(value: float, unit: Unit, signed: bool = False) -> str:
    sign = "+" * (signed or unit == "points")
    if unit in ("share", "points"):
        return f"{value:{sign}.1%}"
    return f"{value:{sign}.{ {'bpb': 4, 'ratio': 3}.get(unit, 2) }f}"


def spell_interval(estimate: Mapping[str, Any], unit: Unit, signed: bool = False) -> str:
    if estimate.get("units") == 1 and unit != "share":
        return "none, from one item"
    return f"{spell(estimate['low'], unit, signed)} to {spell(estimate['high'], unit, signed)}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns for a terminal. A row of one cell is a heading, and sets no width."""
    full = [row for row in rows if len(row) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) if len(row) > 1 else row[0]
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
