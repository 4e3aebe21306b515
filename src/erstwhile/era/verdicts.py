"""The detector's verdicts at one cutoff: the passages to cut and the documents to drop, with reasons."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erstwhile.era.evidence import Flags
from erstwhile.era.reasons import Mark, describe, not_before, ranked
from erstwhile.era.settings import EraSettings
from erstwhile.era.weighing import Weighing


class Cut(NamedTuple):
    """A span of a document's UTF-8. It was not written before `year`, where a term or a date says so."""

    document: int
    start: int
    end: int
    year: int | None
    reason: str
    marks: list[Mark]
    """Its evidence, the weightiest first."""


class Verdicts(NamedTuple):
    dropped: Flags
    reasons: dict[int, str]
    """Why each dropped document was dropped."""
    cuts: list[Cut]
    """Sorted and disjoint."""


def select(
    evidence: pa.Array | pa.ChunkedArray, cutoff: int, settings: EraSettings, *, in_dropped: bool = False
) -> Verdicts:
    """Judge the stored evidence of some documents. `in_dropped` lists the cuts of dropped ones too."""
    dropped = np.zeros(len(evidence), np.bool_)
    if settings.rule == "off" or not len(evidence):
        return Verdicts(dropped, {}, [])
    whole = evidence.combine_chunks() if isinstance(evidence, pa.ChunkedArray) else evidence
    weighing = Weighing(whole, cutoff, settings)
    if settings.rule == "evidence":
        passages, notes = weighing.later_passages(), weighing.later_notes()
        later, findings = passages | notes, weighing.later_documents(passages & ~notes)
    else:
        later, findings = np.zeros(len(weighing.sizes), np.bool_), weighing.listed_documents()
    dropped[list(findings)] = True
    if not in_dropped:
        later &= ~np.repeat(dropped, np.diff(weighing.firsts))

    columns = (column.to_pylist() for column in weighing.marks.flatten())
    marks = list(map(Mark, *columns))

    def within(start: int, end: int) -> list[Mark]:
        return ranked(marks[slice(*weighing.mark_starts.searchsorted([start, end]))])

    offsets = weighing.offsets
    reasons = {
        row: f"{finding}: {describe(within(offsets[row], offsets[row + 1]), quoting=True)}"
        for row, finding in sorted(findings.items())
    }
    cuts = []
    for document, start, end in _spans(weighing, later):
        origin, found = int(offsets[document]), within(start, end)
        cuts.append(Cut(document, start - origin, end - origin, not_before(found), describe(found), found))
    return Verdicts(dropped, reasons, cuts)


def _spans(weighing: Weighing, later: Flags) -> list[list[int]]:
    """The document, start and end of each run of later passages."""
    joined = np.zeros(len(later) + 1, np.bool_)
    joined[1:-1] = later[:-1] & later[1:]
    joined[weighing.firsts] = False
    starts, ends = weighing.bounds[:-1][later & ~joined[:-1]], weighing.bounds[1:][later & ~joined[1:]]
    documents = np.searchsorted(weighing.offsets, starts, side="right") - 1
    spans: list[list[int]] = np.stack([documents, starts, ends], axis=1).tolist()
    return spans
