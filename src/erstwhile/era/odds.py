"""Three statistics for what no list holds, each in log odds that a passage is later than an era.

*Novelty* finds a short passage about later things. It adds up words that are commoner today than in the
period and that the rest of the document does not use, less what is usual for this document. So a book's
own names, terms of art and misreadings count for nothing.

*Prose* finds longer stretches, and whole documents, by the words and pairs that later writers favour.

*Vocabulary* finds them whatever their genre, by how thickly they use ordinary words that the period lacked.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erstwhile.era.evidence import ERAS, WORD, Floats, Marks, Positions, excerpts
from erstwhile.era.lexicon import NEVER
from erstwhile.era.passages import Passages
from erstwhile.era.tally import Tally, tally
from erstwhile.era.weights import NOVELTY, Weights
from erstwhile.words import Bytes, Words

# The numbers here were chosen on the authors who are not held out; see docs/anachronisms.md.
USUAL_SHARE, USUAL_PRIOR_WORDS, DRIFT = 0.7, 100, 0.01
FIRST_EVIDENCE = 6.0
"""This much counts twice, so that a passage is not cut merely for being unlike its neighbours."""
ODD_WORD = 4.0
"""A word in small letters that modern English lacks tells of Latin, dialect, old spelling or bad OCR."""
LENGTH_PENALTY, SHORT_BYTES = 8.0, 110
"""A longer passage costs more to lose, so it needs this much more for each factor of e."""
FEW_WORDS, FEW_WORDS_PENALTY = 12, 6.0
"""One odd name must not condemn a line of dialogue."""
PROSE_DRIFT, VOCABULARY_DRIFT = np.array([[0.008, 0.005, 0.003], [0.0034, 0.002, 0.0034]], np.float32)
"""What period text may score for each byte, in each era."""
TELLING_WORDS, TELLING_WEIGHT, TELLING_ABOVE = 4, 1.5, 3.0


class Odds(NamedTuple):
    """Each statistic has a row for each passage and a column for each era."""

    novelty: NDArray[np.floating]
    prose: Floats
    vocabulary: Floats
    telling: Marks
    """The words that weigh most in the passages that might be cut."""


def score(weights: Weights, data: Bytes, words: Words, passages: Passages, within: Bytes) -> Odds:
    """`within` says of each word whether it lies in an allowed term, or in one with a common older sense."""
    edges = np.searchsorted(words.starts, passages.bounds.astype(np.int32))
    sums = tally(weights, words, within, edges, passages.firsts)
    sizes = np.diff(passages.bounds)[:, None]

    others = _elsewhere(np.diff(edges)[:, None], passages.firsts)
    usual = _elsewhere(sums.novelty, passages.firsts) / (others + USUAL_PRIOR_WORDS)
    novelty = sums.novelty + np.minimum(sums.gains, FIRST_EVIDENCE) - ODD_WORD * sums.odd
    novelty -= sums.weighed * (DRIFT + USUAL_SHARE * usual)
    novelty -= LENGTH_PENALTY * np.log(np.maximum(sizes / SHORT_BYTES, 1))
    novelty -= FEW_WORDS_PENALTY * np.maximum(1 - sums.weighed / FEW_WORDS, 0)
    prose, vocabulary = sums.prose - PROSE_DRIFT * sizes, sums.vocabulary - VOCABULARY_DRIFT * sizes

    suspects = np.flatnonzero((np.hstack([novelty, prose, vocabulary]) > TELLING_ABOVE).any(axis=1))
    telling = _heaviest(weights, sums, edges, suspects)
    starts, ends = words.starts[telling], words.ends[telling]
    kinds, years, tiers = (np.full_like(starts, value) for value in (WORD, NEVER, 3))
    marks = Marks(starts, ends, kinds, years, tiers, excerpts(data, starts, ends).cast(pa.string()))
    return Odds(novelty, prose, vocabulary, marks)


def _elsewhere(values: Floats | Positions, firsts: Positions) -> NDArray[np.float64]:
    """For each passage, the sum over the other passages of its document."""
    running = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, dtype=np.float64, out=running[1:])
    others: NDArray[np.float64] = (
        np.repeat(np.diff(running[firsts], axis=0), np.diff(firsts), axis=0) - values
    )
    return others


def _heaviest(weights: Weights, sums: Tally, edges: Positions, passages: Positions) -> Positions:
    """The few words of each passage that are newest."""
    lengths = edges[passages + 1] - edges[passages]
    words = np.arange(lengths.sum()) + np.repeat(edges[passages + 1] - np.cumsum(lengths), lengths)
    novelty = weights.of_words[sums.rows[words], NOVELTY : NOVELTY + len(ERAS)].mean(axis=1)
    heavy = np.minimum(novelty, sums.ceilings[words]) > TELLING_WEIGHT
    owners = np.repeat(passages, lengths)[heavy]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    heaviest: Positions = words[heavy][np.lexsort((-novelty[heavy], owners))][ranks < TELLING_WORDS]
    return heaviest
