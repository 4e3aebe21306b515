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

from erstwhile.era.evidence import ERAS, WORD, Flags, Floats, Marks, Positions, excerpts
from erstwhile.era.lexicon import NEVER
from erstwhile.era.passages import Passages
from erstwhile.era.weights import DAMPING, MODERN, NOVELTY, PROSE, Weights
from erstwhile.words import CAPITAL, NUMBER, Bytes, Hashes, Offsets, Words, combine, find

# These were chosen on the authors and events that are not held out; see docs/anachronisms.md.
OLD_WORD, NEW_WORD, NEW_NAME, NAME_WEIGHT = -0.6, 4.0, 5.0, 1.2
"""The least and the most that one word counts for. An old word says little: later writers use them too."""
NUMERAL = -0.5
REPEATED = 0.5
OWN_WORDS = 0.6
"""The log of the weight that the document's own use of a word has against the tables."""
USUAL_SHARE, USUAL_PRIOR_WORDS, DRIFT = 0.7, 100, 0.1
LENGTH_PENALTY, SHORT_BYTES = 4.0, 150
"""A longer passage costs more to lose, so it needs this much more for each factor of e."""
PROSE_DRIFT = 0.008
TELLING_WORDS = 4
_ERAS = len(ERAS)


class Odds(NamedTuple):
    novelty: Floats
    """A row for each passage and a column for each era."""
    prose: Floats
    telling: Marks
    """The words that weigh most in the passages that might be cut."""


def score(weights: Weights, data: Bytes, words: Words, passages: Passages, allowed: Flags) -> Odds:
    rows = np.where(allowed, np.int32(-1), weights.words.find(words.hashes))
    edges = np.searchsorted(words.starts, passages.bounds.astype(np.int32))
    pairs = weights.pairs.slots, weights.pairs.keys, weights.of_pairs
    sums, prose, each = _add_up(
        rows, words.hashes, words.shapes, edges, passages.firsts, weights.of_words, *pairs
    )

    sizes, lengths = np.diff(passages.bounds)[:, None], np.diff(edges)[:, None]
    usual = _elsewhere(sums, passages.firsts) / (_elsewhere(lengths, passages.firsts) + USUAL_PRIOR_WORDS)
    novelty = sums - lengths * (DRIFT + USUAL_SHARE * usual)
    novelty -= LENGTH_PENALTY * np.log(np.maximum(sizes / SHORT_BYTES, 1))
    prose -= PROSE_DRIFT * sizes

    telling = _heaviest(each, edges, np.flatnonzero((novelty[:, 1] > 0) | (prose[:, 1] > 5)))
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
    hashes: Hashes,
    shapes: Bytes,
    edges: Positions,
    firsts: Positions,
    of_words: Floats,
    pair_slots: Offsets,
    pair_keys: Hashes,
    of_pairs: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Both sums for each passage, and what each word added to them in the middle era."""
    novelty, prose = (
        np.zeros((len(edges) - 1, _ERAS), np.float32),
        np.zeros((len(edges) - 1, _ERAS), np.float32),
    )
    each = np.zeros(len(rows), np.float32)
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
                is_name = shapes[word] & CAPITAL and word > first
                most = min(
                    NEW_NAME if is_name else NEW_WORD,
                    of_words[row, MODERN] + scale - logs[min(uses[row], 4095)],
                )
                again = REPEATED if last_in[row] == passage else 1.0
                gain = again * (NAME_WEIGHT if is_name else 1.0)
                last_in[row] = passage
                for era in range(_ERAS):
                    new = (
                        min(of_words[row, NOVELTY + era], most)
                        if row >= 0
                        else NUMERAL * (shapes[word] == NUMBER)
                    )
                    new = (max(new, 0.0) * gain + max(min(new, 0.0), OLD_WORD)) * of_words[row, DAMPING]
                    later = of_words[row, PROSE + era] + of_pairs[pair, era]
                    later = max(later, 0.0) * again + min(later, 0.0)
                    novelty[passage, era] += new
                    prose[passage, era] += later
                    if era == 1:
                        each[word] = max(new, later)
            _count(uses, rows[first:end], 1)
        _count(uses, whole, -1)
    return novelty, prose, each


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
            if each[first + word] > 1.5:
                found.append(first + word)
    return np.array(found, np.int64)
