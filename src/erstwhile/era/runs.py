"""From single passages to the stretches of text that are cut."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from erstwhile.era.evidence import Flags, Positions
from erstwhile.era.passages import CLOSES_NOTE, HEADING, NOTE_HEADING, OPENS_NOTE

NOTE_BYTES = 60_000
"""A preface that has not ended by then has an end that was missed."""


@njit(cache=True)
def best_runs(gains: NDArray[np.float64], firsts: Positions, threshold: float) -> Flags:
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
def notes_holding(certain: Flags, roles: NDArray[np.int8], bounds: Positions, firsts: Positions) -> Flags:
    """The passages of each preface, and of each note in brackets, that holds a certain anachronism."""
    inside = np.zeros(len(certain), np.bool_)
    for document in range(len(firsts) - 1):
        opening = last_certain = -1
        for at in range(firsts[document], firsts[document + 1]):
            role = roles[at]
            if opening >= 0 and bounds[at] - bounds[opening] > NOTE_BYTES:
                opening = -1
            is_headed = opening >= 0 and roles[opening] == NOTE_HEADING
            if role in (HEADING, NOTE_HEADING):
                if is_headed and last_certain >= opening:
                    inside[last_certain:at] = True
                opening = at if role == NOTE_HEADING else -1
            elif role == OPENS_NOTE and not is_headed:
                opening = at
            if opening >= 0 and certain[at]:
                if roles[opening] == NOTE_HEADING:
                    inside[max(opening, last_certain) : at + 1] = True
                last_certain = at
            if opening >= 0 and role == CLOSES_NOTE and roles[opening] == OPENS_NOTE:
                inside[opening : at + 1] = last_certain >= opening
                opening = -1
    return inside
