"""What each word and pair of words says about a text's date, for each era."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from erstwhile.era.evidence import ERAS, Floats, combine_all
from erstwhile.era.modern import FOREIGN, modern_frequencies
from erstwhile.era.period import LOG_UNIT, period_words
from erstwhile.errors import UserError
from erstwhile.words import Hashes, Index, hash_words

# The columns of a word's weights. The first two have one for each era.
NOVELTY, PROSE, MODERN, WEIGHT = 0, len(ERAS), 2 * len(ERAS), 2 * len(ERAS) + 1

# Below these frequencies, a count says little.
RARE_NOW, RARE_THEN, RARE_IN_PROSE = 2e-8, 1.3e-8, 3e-6
LATER_PROSE_SHARE = 0.4
"""wordfreq is mostly the web and subtitles. It is drawn this far toward later books and speeches."""
PAIR_SLOTS = 1 << 19
CENSUS_DOCUMENTS = 3
"""A word in fewer of the user's documents may be the very leak that is sought."""


class Weights(NamedTuple):
    words: Index
    of_words: Floats
    """A row for each word, and a last one that is neutral, for unknown words."""
    pair_slots: NDArray[np.uint16]
    """A pair's row, by the low bits of its hash. Row 0 is neutral."""
    pair_keys: Hashes
    of_pairs: Floats


def load_weights(census: Path | None = None) -> Weights:
    table = period_words()
    known = len(table.index.keys)
    hashes, frequencies = modern_frequencies()
    index = Index(np.concatenate([table.index.keys, hashes[table.index.find(hashes) < 0]]))
    modern = _spread(index, hashes, frequencies / frequencies.sum())
    period, later, prose = np.zeros((3, len(ERAS), len(modern)), np.float32)
    period[:, :known] = np.exp(table.column("rarity") * np.float32(-LOG_UNIT))
    later[:, :known] = table.column("later")
    prose[:, :known] = np.clip(table.column("word_odds") * np.float32(0.75 * LOG_UNIT), -2, 3)
    # Period books quote French and German, and a word that is commoner there is no sign of modern English.
    for wordlist in FOREIGN:
        abroad = _spread(index, *modern_frequencies(wordlist))
        np.maximum(period, np.where(abroad > 3 * modern, abroad / 10, 0), out=period)
    if census:
        widened = np.maximum(period, _census_frequencies(census, index))
        eased = np.log((widened + RARE_IN_PROSE) / (period + RARE_IN_PROSE))
        prose, period = np.where(prose > 0, np.maximum(prose - eased, 0), prose), widened

    expected = modern * later.sum(axis=1, keepdims=True, dtype=np.float32)
    now = np.log(modern * ((later + 5) / (expected + 5)) ** LATER_PROSE_SHARE + RARE_NOW)
    novelty = now - np.log(period + RARE_THEN)
    # What modern English lacks is old spelling, dialect or a misreading.
    novelty = np.where(modern > 0, novelty, np.minimum(novelty, 0))
    novelty[:, -1] = 0
    # The commonest words go by genre more than by date. One that neither side knows says nothing.
    weight = np.select([modern > 1e-3, (modern > 0) | (novelty[-1] < -0.3)], [0.7, 1.0], 0.0)
    of_words = np.stack([*novelty, *prose, now[1], weight], axis=1, dtype=np.float32)

    return Weights(index, of_words, *_pair_weights())


def _pair_weights() -> tuple[NDArray[np.uint16], Hashes, Floats]:
    """Where two pairs want one slot, the weaker is lost: 3% of them, to spare every word a search."""
    table = period_words()
    odds = table.column("pair_odds").T
    order = np.argsort(abs(odds).sum(axis=1), kind="stable")
    keys = np.insert(combine_all(*table.index.keys[table.column("pairs")])[order], 0, 0)
    slots = np.zeros(PAIR_SLOTS, np.uint16)
    np.maximum.at(slots, keys % PAIR_SLOTS, np.arange(len(keys), dtype=np.uint16))
    return slots, keys, np.insert(odds[order], 0, 0, axis=0) * np.float32(LOG_UNIT / 2)


def _spread(index: Index, hashes: Hashes, values: NDArray[np.floating]) -> Floats:
    """Values in the order of the index, and then a zero."""
    rows = index.find(hashes)
    return np.bincount(rows[rows >= 0], values[rows >= 0], len(index.keys) + 1).astype(np.float32)


def _census_frequencies(path: Path, index: Index) -> Floats:
    counts, documents = np.zeros((2, len(ERAS), len(index.keys) + 1), np.float32)
    totals = np.zeros((len(ERAS), 1))
    cure = "Write one with `erstwhile corpus census DIR --out FILE`."
    try:
        for batch in pq.ParquetFile(path).iter_batches(columns=["phrase", "decade", "count", "documents"]):
            if pc.any(pc.match_substring(batch["phrase"], " ")).as_py():
                raise UserError(f"{path} counts pairs or triples, and a census of words is needed. {cure}")
            for era, year in enumerate(ERAS):
                rows = batch.filter(pc.less_equal(batch["decade"], year - 5))
                hashes = hash_words(rows["phrase"].to_pylist())
                counts[era] += _spread(index, hashes, rows["count"].to_numpy())
                documents[era] += _spread(index, hashes, rows["documents"].to_numpy())
                totals[era] += rows["count"].to_numpy().sum()
    except (pa.ArrowException, KeyError, OSError):
        raise UserError(f"{path} is not a census of words. {cure}") from None
    # In a small corpus, a few uses would make any word look common.
    return ((documents >= CENSUS_DOCUMENTS) * counts / (totals + 1e6)).astype(np.float32)
