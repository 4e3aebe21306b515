"""Two statistics for what no list holds, each in log odds that a passage is later than an era.

*Novelty* finds a short passage about later things. It adds up words that are commoner today than in the
period and that the rest of the document does not use, less what is usual for this document. So a book's
own names, terms of art and misreadings count for nothing.

*Prose* finds longer stretches, and whole documents, by the words and pairs that later writers favour.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

from erstwhile.era.evidence import ERAS, WORD, Floats, Marks, Positions, excerpts
from erstwhile.era.lexicon import NEVER
from erstwhile.era.passages import Passages
from erstwhile.era.phrases import IN_ALLOWED, IN_OLDER_SENSE
from erstwhile.era.weights import MODERN, NOVELTY, PROSE, WEIGHT, Weights
from erstwhile.words import CAPITAL, NUMBER, Bytes, Hashes, Offsets, Words, combine, find

# These were chosen on the authors and events that are not held out; see docs/anachronisms.md.
OLD_WORD, NEW_WORD, NEW_NAME, NAME_WEIGHT = -0.5, 4.0, 5.0, 1.2
"""The least and the most that one word counts for. An old word says little: later writers use them too."""
NUMERAL = -0.5
REPEATED, REPEATED_IN_PROSE = 0.2, 0.5
OWN_WORDS = 2.0
"""The log of the weight that the document's own use of a word has against the tables."""
USUAL_SHARE, USUAL_PRIOR_WORDS, DRIFT = 0.7, 100, 0.01
FIRST_EVIDENCE = 6.0
"""This much counts twice, so that a passage is not cut merely for being unlike its neighbours."""
ODD_WORD, UNKNOWN_TODAY = 4.0, -17.5
"""A word in small letters that modern English lacks tells of Latin, dialect, old spelling or bad OCR."""
SHORT_WORD, SHORT_LETTERS = 1.5, 3
"""The most for a very short word in small letters, which a misreading easily makes."""
LENGTH_PENALTY, SHORT_BYTES = 8.0, 110
"""A longer passage costs more to lose, so it needs this much more for each factor of e."""
PROSE_DRIFT = 0.008
TELLING_WORDS, TELLING_WEIGHT, TELLING_ABOVE = 4, 1.5, 4.0
_ERAS = len(ERAS)


class Odds(NamedTuple):
    novelty: Floats
    """A row for each passage and a column for each era."""
    prose: Floats
    telling: Marks
    """The words that weigh most in the passages that might be cut."""


def score(weights: Weights, data: Bytes, words: Words, passages: Passages, within: Bytes) -> Odds:
    """`within` says of each word whether it lies in an allowed term, or in one with a common older sense."""
    rows = weights.words.find(words.hashes)
    rows[within == IN_ALLOWED] = -1
    edges = np.searchsorted(words.starts, passages.bounds.astype(np.int32))
    pairs = weights.pairs.slots, weights.pairs.keys, weights.of_pairs
    each = np.empty(len(rows), np.float32)
    sums, gains, prose, lengths, odd = _add_up(
        rows, *words, within, edges, passages.firsts, weights.of_words, *pairs, each
    )

    sizes = np.diff(passages.bounds)[:, None]
    others = _elsewhere(np.diff(edges)[:, None], passages.firsts)
    usual = _elsewhere(sums, passages.firsts) / (others + USUAL_PRIOR_WORDS)
    novelty = sums + np.minimum(gains, FIRST_EVIDENCE) - lengths[:, None] * (DRIFT + USUAL_SHARE * usual)
    novelty -= LENGTH_PENALTY * np.log(np.maximum(sizes / SHORT_BYTES, 1)) + ODD_WORD * odd[:, None]
    prose -= PROSE_DRIFT * sizes

    suspect = np.maximum(novelty, prose)[:, 1:].max(axis=1) > TELLING_ABOVE
    telling = _heaviest(each, edges, np.flatnonzero(suspect))
    starts, ends = words.starts[telling], words.ends[telling]
    kinds, years, tiers = (np.full_like(starts, value) for value in (WORD, NEVER, 3))
    marks = Marks(starts, ends, kinds, years, tiers, excerpts(data, starts, ends).cast(pa.string()))
    return Odds(novelty, prose, marks)


def _elsewhere(values: Floats | Positions, firsts: Positions) -> Floats:
    """For each passage, the sum over the other passages of its document."""
    running = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0, dtype=np.float64)])
    if not len(values):
        return running
    others: Floats = np.repeat(np.diff(running[firsts], axis=0), np.diff(firsts), axis=0) - values
    return others


@njit(cache=True, fastmath=True)
def _add_up(
    rows: Offsets,
    starts: Offsets,
    ends: Offsets,
    hashes: Hashes,
    shapes: Bytes,
    within: Bytes,
    edges: Positions,
    firsts: Positions,
    of_words: Floats,
    pair_slots: Offsets,
    pair_keys: Hashes,
    of_pairs: Floats,
    each: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Each passage's novelty, the positive part of it, its prose, and its numbers of weighed and odd words.

    `each` gets what each word added in the middle era.
    """
    sums = np.zeros((3, len(edges) - 1, _ERAS), np.float32)
    lengths, odd = np.zeros((2, len(edges) - 1), np.float32)
    uses, last_in = np.zeros(len(of_words), np.int32), np.full(len(of_words), -1, np.int32)
    logs = np.log(np.arange(4096) + 1e-30)
    for document in range(len(firsts) - 1):
        whole = rows[edges[firsts[document]] : edges[firsts[document + 1]]]
        _count(uses, whole, 1)
        for passage in range(firsts[document], firsts[document + 1]):
            first, end = edges[passage], edges[passage + 1]
            _count(uses, rows[first:end], -1)
            scale = np.log(len(whole) - (end - first) + 1000.0) - OWN_WORDS
            for word in range(first, end):
                row, pair = rows[word], -1
                if word > first and row >= 0 and rows[word - 1] >= 0:
                    pair = find(pair_slots, pair_keys, combine(hashes[word - 1], hashes[word]))
                is_name, is_number = shapes[word] & CAPITAL and word > first, shapes[word] == NUMBER
                most = of_words[row, MODERN] + scale - logs[min(uses[row], 4095)]
                is_small = not shapes[word] & (CAPITAL | NUMBER)
                is_short = is_small and ends[word] - starts[word] <= SHORT_LETTERS
                most = min(most, NEW_NAME if is_name else SHORT_WORD if is_short else NEW_WORD)
                odd[passage] += is_small and of_words[row, MODERN] < UNKNOWN_TODAY and not within[word]
                most = NUMERAL if is_number or within[word] == IN_OLDER_SENSE else most
                weight = 1.0 if is_number else of_words[row, WEIGHT]
                again, last_in[row] = last_in[row] == passage, passage
                gain = weight * (REPEATED if again else 1.0) * (NAME_WEIGHT if is_name else 1.0)
                lengths[passage] += weight > 0
                for era in range(_ERAS):
                    new = min(of_words[row, NOVELTY + era], most)
                    later = of_words[row, PROSE + era] + of_pairs[pair, era]
                    gained = max(new, 0.0) * gain
                    sums[0, passage, era] += gained + max(min(new, 0.0), OLD_WORD) * weight
                    sums[1, passage, era] += gained
                    sums[2, passage, era] += min(later, later * (REPEATED_IN_PROSE if again else 1.0))
                    if era == 1:
                        each[word] = max(gained, of_words[row, PROSE + era])
            _count(uses, rows[first:end], 1)
        _count(uses, whole, -1)
    return sums[0], sums[1], sums[2], lengths, odd


@njit(cache=True, inline="always")
def _count(uses: Offsets, rows: Offsets, step: int) -> None:
    for row in rows:
        uses[row] += step


@njit(cache=True)
def _heaviest(each: Floats, edges: Positions, passages: Positions) -> Positions:
    found = []
    for passage in passages:
        first = edges[passage]
        for word in np.argsort(-each[first : edges[passage + 1]])[:TELLING_WORDS]:
            if each[first + word] > TELLING_WEIGHT:
                found.append(first + word)
    return np.array(found, np.int64)
