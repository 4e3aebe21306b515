"""Decides whether the hyphen at a line's end is the printer's ("cham-pion") or the author's ("sea-fight")."""

import numpy as np
from numba import njit

from erstwhile.corpus.batch import Batch, Flags, Positions
from erstwhile.corpus.clean.lines import Lines, is_letter
from erstwhile.corpus.clean.reflow import NOTHING
from erstwhile.era.period import period_words
from erstwhile.words import LOWER, Bytes, Hashes, hash_words, split

LONGEST_HALF = 24
WORD_FROM = 20
"""A half that proofread books use this often is a word in its own right."""


def drop_printers_hyphens(raw: Batch, lines: Lines, joints: Bytes) -> None:
    """Shorten the lines that end in a hyphen which is no part of the word."""
    second = np.flatnonzero(joints == NOTHING)
    if not len(second):
        return
    first = lines[second - 1]
    forms = _forms(raw.data, first["end"].astype(np.int64) - first["hyphen"], lines["start"][second])
    left, right, whole = forms.T
    table = period_words()
    rows = table.index.find(forms.ravel()).reshape(-1, 3)
    left_count, right_count, whole_count = np.where(rows >= 0, table.proofread[rows], 0).T

    compound = (whole_count == 0) & (left_count >= WORD_FROM) & (right_count >= WORD_FROM)
    of_time = np.isin(right, hash_words(["day", "morrow", "night"])) & (left == hash_words(["to"])[0])
    proper = ~lines["opens_lower"][second] & (lines["lower"][second] > 0) & (first["lower"] > 0)
    elsewhere = _hyphenated_elsewhere(raw, whole + first["document"].astype(np.uint64))
    authors = (compound | of_time | proper | elsewhere) & (first["hyphen"] != 2)
    lines["end"][second[~authors] - 1] -= first["hyphen"][~authors]


def _hyphenated_elsewhere(raw: Batch, keys: Hashes) -> Flags:
    """Whether each word has a hyphen in mid-line in its document. A key is a hash plus the document."""
    hyphens = np.flatnonzero(raw.data == ord("-"))
    shapes = np.zeros(256, np.uint8)
    shapes[ord("a") : ord("z") + 1] = LOWER
    hyphens = hyphens[(shapes[raw.data[hyphens - 1]] & shapes[raw.data[hyphens + 1]]) > 0]
    whole = _forms(raw.data, hyphens, (hyphens + 1).astype(np.int32))[:, 2]
    return np.isin(keys, whole + raw.owners(hyphens).astype(np.uint64))


def _forms(data: Bytes, ends: Positions, starts: Positions) -> Hashes:
    """For each split word, the hashes of its left half, its right half and the two together."""
    spelled = np.empty(len(ends) * (4 * LONGEST_HALF + 8), np.uint8)
    return split(spelled[: _spell_forms(data, ends, starts.astype(np.int64), spelled)]).hashes.reshape(-1, 3)


@njit(cache=True)
def _spell_forms(data: Bytes, ends: Positions, starts: Positions, out: Bytes) -> int:
    at = 0
    for end, start in zip(ends, starts):  # noqa: B905 (Numba's zip has no `strict`)
        left, right = end, start
        while left > max(end - LONGEST_HALF, 0) and is_letter(data[left - 1]):
            left -= 1
        while right < start + LONGEST_HALF and is_letter(data[right]):
            right += 1
        if left == end or right == start:  # A half with an accent at the break counts as unknown.
            for byte in (48, 32, 48, 32, 48, 32):
                out[at] = byte
                at += 1
            continue
        for begin, stop, parted in ((left, end, 1), (start, right, 1), (left, end, 0), (start, right, 1)):
            for position in range(begin, stop):
                out[at] = data[position]
                at += 1
            out[at] = 32
            at += parted
    return at
