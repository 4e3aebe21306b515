"""Weighs stored evidence for one cutoff: which passages are later, and which documents."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erstwhile.era.evidence import APPARATUS, ERAS, ODDS_UNIT, TERM, WORD, YEAR, Flags, Positions
from erstwhile.era.runs import best_runs, notes_holding
from erstwhile.era.settings import EraSettings

# All evidence is in log odds. A mark's weight goes by its tier.
CERTAIN = 10_000.0
TERM_WEIGHTS = np.array([0, CERTAIN, 16.0, 4.0])
YEAR_WEIGHTS = np.array([0, CERTAIN, 6.0, 0.0])
NOVELTY_THRESHOLDS = (7.5, 5.5, 5.5)
"""For each era. The earliest has the fewest books behind its table."""
RUN_THRESHOLDS = {"prose": 14.0, "vocabulary": 20.0}
MOST_IN_A_RUN = 7.0
"""A certain term must not carry a run by itself into the period text on either side."""
BOOK_BYTES, BOOK_DRIFT = 50_000, 0.002
"""A long book that is of the period on the whole has modern-sounding pages by chance. They need more."""
NO_NOVELTY = -12.0
"""What stands in for novelty without statistics: one tier 2 term is then not enough, and two are."""
STATISTICS_FADE = (1935, 1965)
"""The tables end in 1930, so for a later cutoff their word odds count less, and at last nothing."""

PARTS = 8
"""Evidence is spread through a document when it lies in half of this many equal parts."""
MOST_CUT, MUCH_CUT = 0.6, 0.25
BYTES_FOR_A_PLACE = 50_000


class Weighing:
    """The evidence of many documents in flat arrays, with positions counted through all of them."""

    def __init__(self, evidence: pa.StructArray, cutoff: int, settings: EraSettings) -> None:
        self._cutoff, self._settings = cutoff, settings
        weighs_words = settings.statistics and settings.rule == "evidence"
        self._trust = float(np.interp(cutoff, STATISTICS_FADE, (1, 0))) * weighs_words
        self._passages = evidence.field("passages").flatten()
        self.firsts = _firsts(evidence.field("passages"))
        self.sizes = self._passages.field("size").to_numpy()
        self.bounds = np.concatenate([[0], np.cumsum(self.sizes, dtype=np.int64)])
        self.offsets = self.bounds[self.firsts]

        marks = evidence.field("marks").flatten()
        owners = np.repeat(np.arange(len(evidence)), np.diff(_firsts(evidence.field("marks"))))
        is_word = marks.field("kind").to_numpy() == WORD
        later = np.where(is_word, self._trust > 0, marks.field("year").to_numpy() > cutoff)
        self.marks, self._owners = marks.filter(later), owners[later]
        """Only those that are later than the cutoff."""
        self.mark_starts = self.marks.field("start").to_numpy() + self.offsets[self._owners]
        self._kinds, self._tiers = (self.marks.field(name).to_numpy() for name in ("kind", "tier"))
        self._terms = self.marks.field("term").dictionary_encode().indices.to_numpy().astype(np.int64)
        self._homes = np.searchsorted(self.bounds, self.mark_starts, side="right") - 1

    def later_passages(self) -> Flags:
        dated, strictness = self._dated(), self._settings.strictness
        novelty = self._trust * self._odds("novelty") + (1 - self._trust) * NO_NOVELTY
        later: Flags = dated + novelty > np.interp(self._cutoff, ERAS, NOVELTY_THRESHOLDS) - strictness
        for statistic, threshold in RUN_THRESHOLDS.items() if self._trust else ():
            gains = self._odds(statistic) + np.minimum(dated / 2, MOST_IN_A_RUN)
            totals = np.diff(np.concatenate([[0], np.cumsum(gains)])[self.firsts])
            is_period_book = (totals < 0) & (np.diff(self.offsets) > BOOK_BYTES)
            gains -= BOOK_DRIFT * self.sizes * np.repeat(is_period_book, np.diff(self.firsts))
            later |= best_runs(
                gains, self.firsts, max(threshold - strictness, MOST_IN_A_RUN) / self._trust**2
            )
        return later

    def later_notes(self) -> Flags:
        certain = np.zeros(len(self.sizes), np.bool_)
        certain[self._homes[self._tiers == 1]] = True
        return notes_holding(certain, self._passages.field("role").to_numpy(), self.bounds, self.firsts)

    def later_documents(self, later: Flags) -> dict[int, str]:
        """Why each document is later as a whole, given the later passages outside its notes."""
        sizes = np.maximum(np.diff(self.offsets), 1)
        cut = np.flatnonzero(later)
        owners = np.searchsorted(self.firsts, cut, side="right") - 1
        shares = np.bincount(owners, self.sizes[cut], len(sizes)) / sizes
        parts = (self.bounds[cut] - self.offsets[owners]) * PARTS // sizes[owners]
        scattered = self._count(owners, parts) >= PARTS // 2

        firm = (self._tiers == 1) & (self._kinds != APPARATUS) & later[self._homes]
        owners = self._owners[firm]
        parts = (self.mark_starts[firm] - self.offsets[owners]) * PARTS // sizes[owners]
        spread = (self._count(owners, parts) >= PARTS // 2) & (self._count(owners, self._terms[firm]) >= 3)
        spread &= self._count(owners, self._homes[firm]) >= 4 + sizes // BYTES_FOR_A_PLACE
        findings = {
            "most of it is later": shares > MOST_CUT,
            "later passages are spread through it": spread | (scattered & (shares > MUCH_CUT)),
        }
        return {int(row): finding for finding, rows in findings.items() for row in np.flatnonzero(rows)}

    def listed_documents(self) -> dict[int, str]:
        """The documents that a rule of terms alone drops. Tier 1 includes plain dates and addresses."""
        one, two, three = (
            np.bincount(self._owners[hits], minlength=len(self.offsets) - 1)
            for hits in (
                self._tiers == 1,
                *((self._kinds == TERM) & (self._tiers == tier) for tier in (2, 3)),
            )
        )
        if self._settings.rule == "banned":
            return dict.fromkeys(np.flatnonzero(one).tolist(), "it has a banned term")
        caught = (one > 0) | (two > 1) | ((two > 0) & (three > 0))
        return dict.fromkeys(np.flatnonzero(caught).tolist(), "its terms meet the tier rule")

    def _dated(self) -> NDArray[np.float64]:
        """The weight of each passage's terms and years. Each counts once, and tier 3 only beside another."""
        weights = np.where(self._kinds == YEAR, YEAR_WEIGHTS[self._tiers], TERM_WEIGHTS[self._tiers])
        weights *= _distinct(self._homes, self._terms * 4 + self._tiers) & (self._kinds != WORD)
        weights *= np.isin(self._homes, self._homes[self._tiers < 3])
        return np.bincount(self._homes, weights, len(self.sizes)).astype(np.float64)

    def _odds(self, statistic: str) -> NDArray[np.float64]:
        """A statistic at the cutoff, between its values for the eras on either side."""
        odds = np.zeros(len(self.sizes))
        for era, alone in zip(ERAS, np.eye(len(ERAS)), strict=True):
            if share := np.interp(self._cutoff, ERAS, alone):
                odds += self._passages.field(f"{statistic}_{era}").to_numpy() * (share * ODDS_UNIT)
        return odds

    def _count(self, owners: Positions, values: Positions) -> Positions:
        """How many different values each document has."""
        return np.bincount(owners[_distinct(owners, values)], minlength=len(self.offsets) - 1)


def _firsts(listed: pa.ListArray) -> Positions:
    offsets: Positions = listed.offsets.to_numpy().astype(np.int64)
    return offsets - int(offsets[0])


def _distinct(groups: Positions, values: Positions) -> Flags:
    """True for the first of each pair of group and value."""
    first = np.zeros(len(groups), np.bool_)
    first[np.unique(groups << 32 | values, return_index=True)[1]] = True
    return first
