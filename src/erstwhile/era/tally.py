"""The compiled pass that adds up the weights of each passage's words. `odds` says what the sums mean."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from erstwhile.era.evidence import ERAS, Floats, Positions
from erstwhile.era.phrases import IN_ALLOWED, IN_OLDER_SENSE
from erstwhile.era.weights import MODERN, NOVELTY, PROSE, WEIGHT, Weights
from erstwhile.words import CAPITAL, LOWER, NUMBER, Bytes, Hashes, Offsets, Words, combine

Pairs = NDArray[np.uint16]

# The numbers here were chosen on the authors who are not held out; see docs/anachronisms.md.
PLAIN, SHORT, NAME, OPENING, NUMERAL, EXCUSED = range(6)
OLD_WORD = np.float32(-0.5)
"""The least that a word counts for. An old word says little, since later writers use them too."""
MOST = np.array([4.0, 1.5, 5.0, 4.0, OLD_WORD, OLD_WORD], np.float32)
"""The most, for each kind of word. A misreading easily makes a short one."""
GAIN = np.array([[1.0, 1.0, 1.2, 1.0, 1.0, 1.0], [0.2] * 6], np.float32)
"""For the first use in a passage, and for another."""
SHORT_LETTERS = 3
OWN_WORDS = 2.0
"""The log of the weight that the document's own use of a word has against the tables."""
UNKNOWN_TODAY, ORDINARY_TODAY = np.float32(-17.5), np.float32(-14.0)
RECENT_WORDS, RECENT = 3500, np.float32(0.15)
"""For vocabulary, a word that was used lately counts for little if it is old, and for nothing if new."""

_ERAS = len(ERAS)
_LOGS = np.log(np.arange(1024) + 1e-30).astype(np.float32)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Tally(NamedTuple):
    """The first four have a row for each passage and a column for each era."""

    novelty: Floats
    gains: Floats
    """The positive terms of novelty."""
    prose: Floats
    vocabulary: Floats
    weighed: Floats
    """How many of a passage's words had a weight."""
    odd: Floats
    """How many are in small letters and unknown to modern English."""
    ceilings: Floats
    """The most that each word could add to novelty."""
    rows: Offsets


def tally(weights: Weights, words: Words, within: Bytes, edges: Positions, firsts: Positions) -> Tally:
    """Passage i has the words from `edges[i]` up to `edges[i + 1]`."""
    rows = weights.words.find(words.hashes)
    kinds = _classify(rows, len(weights.of_words) - 1, words.starts, words.ends, words.shapes, within, edges)
    sums = np.zeros((4, len(edges) - 1, _ERAS), np.float32)
    counts = np.zeros((2, len(edges) - 1, 1), np.float32)
    ceilings = np.empty(len(rows), np.float32)
    pairs = _find_pairs(words.hashes, kinds, edges, weights.pair_slots, weights.pair_keys)
    tables = weights.of_words, weights.of_pairs
    _add_up(rows.view(np.uint32), pairs, kinds, edges, firsts, *tables, sums, counts, ceilings)
    return Tally._make([*sums, *counts, ceilings, rows])


@njit(cache=True)
def _classify(
    rows: Offsets,
    neutral: int,
    starts: Offsets,
    ends: Offsets,
    shapes: Bytes,
    within: Bytes,
    edges: Positions,
) -> Bytes:
    """The kind of each word. Unknown and allowed words are given the neutral row."""
    kinds = np.empty(len(rows), np.uint8)
    for word in range(len(rows)):
        kind = SHORT if ends[word] - starts[word] <= SHORT_LETTERS else PLAIN
        kind = OPENING if shapes[word] != LOWER else kind
        kind = NAME if shapes[word] & CAPITAL else kind
        kind = NUMERAL if shapes[word] == NUMBER else kind
        kinds[word] = EXCUSED if within[word] in (IN_ALLOWED, IN_OLDER_SENSE) else kind
        rows[word] = neutral if rows[word] < 0 or within[word] == IN_ALLOWED else rows[word]
    for first in edges:
        if first < len(kinds) and kinds[first] == NAME:
            kinds[first] = OPENING
    return kinds


@njit(cache=True)
def _find_pairs(hashes: Hashes, kinds: Bytes, edges: Positions, slots: Pairs, keys: Hashes) -> Pairs:
    """The row of the pair that each word ends. In a loop of their own, many look-ups overlap in time."""
    pairs = np.zeros(len(hashes) + 1, np.uint16)
    mask, previous = np.uint64(len(slots) - 1), np.uint64(0)
    for word in range(len(hashes)):
        key = combine(previous, hashes[word])
        previous = hashes[word] * np.uint64(kinds[word] != EXCUSED)
        pairs[word] = slots[key & mask] * (keys[slots[key & mask]] == key)
    for first in edges:
        pairs[first] = 0
    return pairs


@njit(cache=True, fastmath=True)
def _add_up(
    rows: NDArray[np.uint32],
    pairs: Pairs,
    kinds: Bytes,
    edges: Positions,
    firsts: Positions,
    of_words: Floats,
    of_pairs: Floats,
    sums: Floats,
    counts: Floats,
    ceilings: Floats,
) -> None:
    """It first notes each word's circumstances, so that the loops over the eras have no branches."""
    uses, last_at = np.zeros(len(of_words), np.uint32), np.full(len(of_words), -1, np.int32)
    longest = max(np.diff(edges)) if len(edges) > 1 else 0
    terms = np.empty((2 * _ERAS + 6, longest), np.float32)
    most, gain, weight, again, fresh, ordinary = (
        terms[-6],
        terms[-5],
        terms[-4],
        terms[-3],
        terms[-2],
        terms[-1],
    )
    for document in range(len(firsts) - 1):
        origin = edges[firsts[document]]
        whole = rows[origin : edges[firsts[document + 1]]]
        for row in whole:
            uses[row] += 1
        for passage in range(firsts[document], firsts[document + 1]):
            first, size = edges[passage], edges[passage + 1] - edges[passage]
            own = rows[first : first + size]
            for row in own:
                uses[row] -= 1
            scale = np.float32(np.log(len(whole) - size + 1000.0) - OWN_WORDS)
            weighed = odd = 0
            for at in range(np.uint32(size)):
                word = np.uint64(first + at)
                row, kind, pair = rows[word], kinds[word], pairs[word]
                modern, last = of_words[row, MODERN], last_at[row]
                last_at[row] = first + at
                most[at] = min(MOST[kind], modern + scale - _LOGS[min(uses[row], np.uint32(len(_LOGS) - 1))])
                weight[at] = max(of_words[row, WEIGHT], np.float32(kind == NUMERAL))
                gain[at] = weight[at] * GAIN[np.uint8(last >= first), kind]
                again[at] = _ONE - _HALF * np.float32(last >= first)
                is_fresh = last < max(first + at - RECENT_WORDS, origin)
                fresh[at] = np.float32(kind == PLAIN) * max(np.float32(is_fresh), RECENT)
                ordinary[at] = np.float32((modern > ORDINARY_TODAY) & is_fresh)
                ceilings[word] = most[at]
                weighed += weight[at] > 0
                odd += (kind <= SHORT) & (modern < UNKNOWN_TODAY)
                for era in range(_ERAS):
                    terms[era, at] = of_words[row, NOVELTY + era]
                    terms[_ERAS + era, at] = of_words[row, PROSE + era] + of_pairs[pair, era]
            for row in own:
                uses[row] += 1
            counts[0, passage, 0], counts[1, passage, 0] = weighed, odd
            for era in range(_ERAS):
                losses = gains = prose = vocabulary = _ZERO
                for at in range(np.uint32(size)):
                    new, later = terms[era, at], terms[_ERAS + era, at]
                    gains += max(min(new, most[at]), _ZERO) * gain[at]
                    losses += max(min(new, most[at], _ZERO), OLD_WORD) * weight[at]
                    prose += min(later, later * again[at])
                    lacked = min(max(new - _ONE, _ZERO), np.float32(3)) * ordinary[at]
                    vocabulary += fresh[at] * (
                        lacked + np.float32(0.6) * max(min(new + _ONE, _ZERO), np.float32(-2))
                    )
                sums[0, passage, era], sums[1, passage, era] = gains + losses, gains
                sums[2, passage, era], sums[3, passage, era] = prose, vocabulary
        for row in whole:
            uses[row] = 0
