"""Make the shipped table of word and phrase counts: era_tables.py DATA [--out FILE] [--hold-out FOLD]

It counts public-domain books and presidents' addresses by all but the held-out authors. No figure
from wordfreq goes into it. To tune without touching the held-out authors, hold out a second fold.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from era_sources import HELD_OUT, sources

from erstwhile.era.evidence import ERAS
from erstwhile.era.modern import modern_frequencies
from erstwhile.era.period import LOG_UNIT, PATH
from erstwhile.words import NUMBER, Index, combine, hash_words, split

NEAR_YEARS = 15
FIRST_MODERN_YEAR = 1914
# The weights of fiction, other books, addresses and machine-read science in each mixture.
PERIOD_MIX, BROAD_MIX, LATER_MIX = (1.4, 1, 0.3, 0.15), (1, 1, 0.6, 0.15), (0.15, 0.3, 1, 0)
LATER_FICTION = ("piper", "harrison", "smith", "various")
RARE_WORD, RARE_PAIR = 3e-6, 5e-6


def genre(source):
    folder = source.path.parent.name
    if folder in ("sotu", "inaugural"):
        return 2
    if source.subject == "fiction" or (source.year > ERAS[-1] and source.author in LATER_FICTION):
        return 0
    return 3 if folder == "philtrans" else 1


class Counts:
    """How often each text has each key."""

    def __init__(self, texts, keys, streams, sizes):
        self.texts, self.size, self.sizes = texts, len(keys), sizes
        index = Index(keys)
        found = (index.find(stream) for stream in streams)
        self.rows = [np.unique(rows[rows >= 0], return_counts=True) for rows in found]

    def total(self, chosen):
        counts = np.zeros(self.size)
        for text, (rows, numbers) in zip(self.texts, self.rows, strict=True):
            counts[rows] += numbers * chosen(text)
        return counts

    def frequency(self, first, last, mix):
        """Genres have fixed weights, so that the accident of how much there is of each does not count."""
        sizes = np.zeros(len(mix))
        for text, size in zip(self.texts, self.sizes, strict=True):
            sizes[genre(text)] += size * (first <= text.year <= last)
        weights = np.array(mix) * (sizes > 0)
        weights = weights / weights.sum() / np.maximum(sizes, 1)
        return self.total(lambda text: weights[genre(text)] * (first <= text.year <= last))

    def authors(self, first):
        used = defaultdict(list)
        for text, (rows, _) in zip(self.texts, self.rows, strict=True):
            if text.year >= first:
                used[text.author].append(rows)
        return np.bincount(
            np.concatenate([np.unique(np.concatenate(r)) for r in used.values()]), None, self.size
        )

    def prose_odds(self, era, rare):
        """Log odds of later prose. One author's habit counts half, and no genre is later in itself."""
        authors = self.authors(era + NEAR_YEARS)
        later = self.frequency(era + NEAR_YEARS, 9999, LATER_MIX) * authors / (authors + 1)
        broad, matched = (self.frequency(0, era, mix) for mix in (BROAD_MIX, LATER_MIX))
        period = np.where(later > broad, np.maximum(broad, np.minimum(matched, later)), broad)
        return np.log((later + rare) / (period + rare))


def read(texts):
    """The word hashes of each text, and a spelling for each hash."""
    streams, spellings = [], {}
    for text in texts:
        data = text.text().encode()
        words = split(data)
        streams.append(words.hashes.copy())
        firsts = np.unique(words.hashes, return_index=True)[1]
        firsts = firsts[words.shapes[firsts] != NUMBER]
        for key, start, end in zip(
            *(c[firsts].tolist() for c in (words.hashes, words.starts, words.ends)), strict=True
        ):
            if key not in spellings:
                spellings[key] = data[start:end].decode().lower()
    return streams, spellings


def vocabulary(streams, spellings):
    """Words seen twice, and those seen once that modern English has too.

    The commonest come first, so that their rows stay in the processor's cache.
    """
    keys, counts = np.unique(np.concatenate(streams), return_counts=True)
    wanted = (counts > 1) | np.isin(keys, modern_frequencies()[0])
    counted = zip(keys[wanted].tolist(), counts[wanted].tolist(), strict=True)
    ranked = sorted((-count.bit_length(), spellings[key]) for key, count in counted if key in spellings)
    words = [word for _, word in ranked]
    return [word for word, key in zip(words, hash_words(words), strict=True) if key]


def common_pairs(texts, streams, keys):
    """Pairs of rows that modern text has thrice, or that the openings of all texts often have."""
    index, modern, openings = Index(keys), [], []
    for text, stream in zip(texts, streams, strict=True):
        rows = index.find(stream).astype(np.int64)
        pairs = (rows[:-1] << 32 | rows[1:])[(rows[:-1] >= 0) & (rows[1:] >= 0)]
        openings.append(pairs[:30_000])
        if text.year > ERAS[-1] or (text.year >= FIRST_MODERN_YEAR and genre(text) == 2):
            modern.append(pairs)
    counted = (np.unique(np.concatenate(part), return_counts=True) for part in (modern, openings))
    pairs = np.union1d(
        *(found[counts >= least] for (found, counts), least in zip(counted, (3, 25), strict=True))
    )
    return np.array([pairs >> 32, pairs & 0xFFFFFFFF], np.int32)


def make_table(texts):
    streams, spellings = read(texts)
    words = vocabulary(streams, spellings)
    keys, sizes = hash_words(words), [len(stream) for stream in streams]
    singles = Counts(texts, keys, streams, sizes)
    pairs = common_pairs(texts, streams, keys)
    doubles = Counts(texts, combine(*keys[pairs]), (combine(s[:-1], s[1:]) for s in streams), sizes)
    pair_odds = np.array([doubles.prose_odds(era, RARE_PAIR) for era in ERAS])
    pair_odds[abs(pair_odds) < 0.5] = 0
    telling = pair_odds.any(axis=0)
    proofread = singles.total(lambda text: text.proofread and text.year <= ERAS[-1])
    period = np.array([singles.frequency(0, era, PERIOD_MIX) for era in ERAS])
    starts = [max(era + NEAR_YEARS, FIRST_MODERN_YEAR) for era in ERAS]
    return {
        "words": np.frombuffer("\n".join(words).encode(), np.uint8),
        "proofread": np.where(proofread > 1, proofread, 0).astype(np.uint32),
        "rarity": np.rint(-np.log(period + 1e-10) / LOG_UNIT).astype(np.uint8),
        "later": np.array([singles.total(lambda text, y=y: text.year >= y) for y in starts], np.uint32),
        "word_odds": np.rint([singles.prose_odds(era, RARE_WORD) / LOG_UNIT for era in ERAS]).astype(np.int8),
        "pairs": pairs[:, telling],
        "pair_odds": np.rint(pair_odds[:, telling] / LOG_UNIT).astype(np.int8),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=PATH)
    parser.add_argument("--hold-out", type=int, default=HELD_OUT)
    args = parser.parse_args()
    texts = sources(args.data / "books") + sources(args.data / "modern")
    table = make_table([text for text in texts if text.fold not in (HELD_OUT, args.hold_out)])
    np.savez_compressed(args.out, **table)
    print(f"{len(table['proofread']):,} words and {table['pairs'].shape[1]:,} pairs in {args.out}")
