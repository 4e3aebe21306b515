"""Weighs stored evidence for one cutoff: which passages are later, and which documents."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from erstwhile.era.evidence import APPARATUS, ERAS, ODDS_UNIT, TERM, WORD, YEAR, Flags, Marks, Positions
from erstwhile.era.lexicon import NEVER
from erstwhile.era.passages import CLOSES_NOTE, HEADING, NOTE_HEADING, OPENS_NOTE
from erstwhile.era.settings import EraSettings

Scores = NDArray[np.float64]

# Evidence is in log odds. A run of passages is cut when its evidence passes a threshold.
NOVELTY_THRESHOLD, PROSE_THRESHOLD = 1.0, 14.0
CERTAIN = 10_000.0
TERM_WEIGHTS = np.array([0, CERTAIN, 8.0, 2.0])
YEAR_WEIGHTS = np.array([0, CERTAIN, 3.0, 0.0])
NO_STATISTICS = -8.0
"""What stands in for novelty where there is none: one tier 2 term is not enough, and two are."""
STATISTICS_FADE = (1935, 1965)
"""The shipped tables end in 1930, so for a later cutoff their word odds count less and then nothing."""

MOST_CUT = 0.4
PARTS = 8
NOTE_BYTES = 60_000


class Cut(NamedTuple):
    """A span of a document's UTF-8. It was not written before `year`, where a term or a date says so."""

    document: int
    start: int
    end: int
    year: int | None
    reason: str


class Verdicts(NamedTuple):
    dropped: Flags
    reasons: dict[int, str]
    """Why each dropped document was dropped."""
    cuts: list[Cut]
    """Sorted and disjoint, and only in the documents that stay."""


class Weighing:
    """The evidence of many documents in flat arrays, with positions counted through all of them."""

    def __init__(self, evidence: pa.Array | pa.ChunkedArray, cutoff: int, settings: EraSettings) -> None:
        if isinstance(evidence, pa.ChunkedArray):
            evidence = evidence.combine_chunks()
        self.cutoff, self.settings = cutoff, settings
        listed = evidence.field("passages")
        self._passages = listed.flatten()
        self.firsts = _firsts(listed)
        self.sizes = self._passages.field("size").to_numpy()
        self.bounds = np.concatenate([[0], np.cumsum(self.sizes, dtype=np.int64)])
        self.offsets = self.bounds[self.firsts]

        listed = evidence.field("marks")
        origins = np.repeat(self.offsets[:-1], np.diff(_firsts(listed)))
        *numbers, terms = listed.flatten().flatten()
        starts, ends, kinds, years, tiers = (column.to_numpy() for column in numbers)
        later = (years > cutoff) & ((kinds != WORD) | (self._trust() > 0))
        columns = (column[later] for column in (starts + origins, ends + origins, kinds, years, tiers))
        self.marks = Marks._make([*columns, terms.filter(later)])
        """Only those that are later than the cutoff."""
        self._names: list[str] = self.marks.term.to_pylist()
        self._term_ids = self.marks.term.dictionary_encode().indices.to_numpy().astype(np.int64)
        self._homes = np.searchsorted(self.bounds, self.marks.start, side="right") - 1
        self._owners = np.searchsorted(self.offsets, self.marks.start, side="right") - 1

    def later_passages(self) -> Flags:
        """The passages that the evidence marks, with any note or preface that holds them."""
        marks = self.marks
        weights = np.where(marks.kind == YEAR, YEAR_WEIGHTS[marks.tier], TERM_WEIGHTS[marks.tier])
        counted = _distinct(self._homes, self._term_ids * 4 + marks.tier) & (marks.kind != WORD)
        dated = np.bincount(self._homes[counted], weights[counted], len(self.sizes))
        trust, strictness = self._trust(), self.settings.strictness
        novelty = trust * self._odds("novelty") + (1 - trust) * NO_STATISTICS
        later = dated + novelty > NOVELTY_THRESHOLD - strictness
        if trust:
            prose = self._odds("prose") + np.minimum(dated, PROSE_THRESHOLD)
            later |= _best_runs(prose, self.firsts, max(PROSE_THRESHOLD - 2 * strictness, 1) / trust**2)
        roles = self._passages.field("role").to_numpy()
        _widen(later, dated >= CERTAIN, roles, self.bounds, self.firsts)
        return later

    def later_documents(self, later: Flags) -> dict[int, str]:
        """Why each document is later as a whole, for those that are."""
        sizes = np.maximum(np.diff(self.offsets), 1)
        shares = np.diff(np.concatenate([[0], np.cumsum(self.sizes * later)])[self.firsts]) / sizes
        firm = (self.marks.tier == 1) & (self.marks.kind != APPARATUS)
        parts = (self.marks.start - self.offsets[self._owners]) * PARTS // sizes[self._owners]
        places = self._count(firm, self._homes)
        spread = (self._count(firm, parts) >= PARTS // 2) & (self._count(firm, self._term_ids) >= 3)
        spread &= places >= 3 + sizes / 50_000
        findings = {
            "later passages are spread through it": spread,
            "much of it is later": shares > MOST_CUT,
        }
        return {int(row): finding for finding, rows in findings.items() for row in np.flatnonzero(rows)}

    def listed_documents(self) -> dict[int, str]:
        """The documents that a rule of terms alone drops. Tier 1 includes plain dates and addresses."""
        listed = (self.marks.kind == TERM) | (self.marks.tier == 1)
        one, two, three = (
            np.bincount(self._owners[listed & (self.marks.tier == tier)], minlength=len(self.offsets) - 1)
            for tier in (1, 2, 3)
        )
        if self.settings.rule == "banned":
            return dict.fromkeys(np.flatnonzero(one).tolist(), "it has a banned term")
        caught = (one > 0) | (two > 1) | ((two > 0) & (three > 0))
        return dict.fromkeys(np.flatnonzero(caught).tolist(), "its terms meet the tier rule")

    def cuts(self, later: Flags) -> Iterable[Cut]:
        joined = np.concatenate([[False], later[:-1] & later[1:], [False]])[: len(later) + 1]
        joined[self.firsts] = False
        starts, ends = self.bounds[:-1][later & ~joined[:-1]], self.bounds[1:][later & ~joined[1:]]
        documents = np.searchsorted(self.offsets, starts, side="right") - 1
        for document, start, end in zip(documents.tolist(), starts.tolist(), ends.tolist(), strict=True):
            origin = int(self.offsets[document])
            yield Cut(document, start - origin, end - origin, *self.explain(start, end))

    def marks_within(self, start: int, end: int) -> list[int]:
        """The rows of the marks in a span, the weightiest first and each term once."""
        rows = range(*np.searchsorted(self.marks.start, [start, end]))
        ranked = sorted(rows, key=lambda row: (self.marks.kind[row] == WORD, self.marks.tier[row]))
        return sorted({self._names[row]: row for row in reversed(ranked)}.values(), key=ranked.index)

    def explain(self, start: int, end: int) -> tuple[int | None, str]:
        """The year before which a span cannot have been written, if that is known, and the evidence."""
        rows = self.marks_within(start, end)
        dated = [row for row in rows if self.marks.kind[row] != WORD]
        reasons = [self._describe(row) for row in dated[:5]]
        if words := [self._names[row] for row in rows if self.marks.kind[row] == WORD]:
            reasons.append(f"words that period English seldom used: {', '.join(words[:5])}")
        firmest = min((self.marks.tier[row] for row in dated), default=0)
        years = [int(self.marks.year[row]) for row in dated if self.marks.tier[row] == firmest < 3]
        return max((year for year in years if year != NEVER), default=None), "; ".join(
            reasons
        ) or "modern wording"

    def _describe(self, row: int) -> str:
        name, year = self._names[row], self.marks.year[row]
        if self.marks.kind[row] == TERM:
            return f'"{name}" ({"banned" if year == NEVER else year})'
        return f"the year {name}" if self.marks.kind[row] == YEAR else name

    def _trust(self) -> float:
        return float(np.interp(self.cutoff, STATISTICS_FADE, (1, 0))) * self.settings.statistics

    def _odds(self, statistic: str) -> Scores:
        """Word odds at the cutoff, between those stored for the eras on either side of it."""
        shares = (np.interp(self.cutoff, ERAS, row) for row in np.eye(len(ERAS)))
        eras = (
            self._passages.field(f"{statistic}_{era}").to_numpy() * share
            for era, share in zip(ERAS, shares, strict=True)
            if share
        )
        return sum(eras, np.zeros(len(self.sizes))) * ODDS_UNIT

    def _count(self, among: Flags, values: Positions) -> Positions:
        """How many different values each document has among some of its marks."""
        owners = self._owners[among]
        return np.bincount(owners[_distinct(owners, values[among])], minlength=len(self.offsets) - 1)


def _firsts(listed: pa.ListArray) -> Positions:
    offsets: Positions = listed.offsets.to_numpy().astype(np.int64)
    return offsets - int(offsets[0])


def _distinct(groups: Positions, values: Positions) -> Flags:
    """True for the first of each pair of group and value."""
    first = np.zeros(len(groups), np.bool_)
    first[np.unique(groups << 32 | values, return_index=True)[1]] = True
    return first


@njit(cache=True)
def _best_runs(gains: Scores, firsts: Positions, threshold: float) -> Flags:
    """The runs of passages with the greatest total gain, when each run costs `threshold`."""
    inside = np.zeros(len(gains), np.bool_)
    lead = np.empty(len(gains))  # How much better it is to be inside a run at each passage than outside.
    for document in range(len(firsts) - 1):
        carried = -threshold
        for at in range(firsts[document], firsts[document + 1]):
            lead[at] = carried + gains[at]
            carried = max(min(lead[at], 0.0), -threshold)
        running = False
        for at in range(firsts[document + 1] - 1, firsts[document] - 1, -1):
            running = inside[at] = lead[at] > 0 or (running and lead[at] > -threshold)
    return inside


@njit(cache=True)
def _widen(
    later: Flags, certain: Flags, roles: NDArray[np.int8], bounds: Positions, firsts: Positions
) -> None:
    """Cut the whole of a preface, or of a note in brackets, that holds a certain anachronism."""
    for document in range(len(firsts) - 1):
        first, end = firsts[document], firsts[document + 1]
        for opening in range(first, end):
            if roles[opening] not in (NOTE_HEADING, OPENS_NOTE):
                continue
            last_certain, at = opening if certain[opening] else -1, opening + 1
            closed = False
            while at < end and bounds[at] - bounds[opening] < NOTE_BYTES and not closed:
                if roles[at] in (HEADING, NOTE_HEADING, OPENS_NOTE):
                    closed = roles[opening] == NOTE_HEADING
                    break
                last_certain = at if certain[at] else last_certain
                closed = roles[opening] == OPENS_NOTE and roles[at] == CLOSES_NOTE
                at += 1
            if last_certain >= 0 and (closed or roles[opening] == NOTE_HEADING):
                later[opening : at if closed else last_certain + 1] = True
