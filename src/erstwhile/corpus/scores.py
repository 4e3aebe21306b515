"""Scores each document once, so that any threshold can select without reading the text again."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from erstwhile.corpus.batch import Batch, Flags, Floats, Positions
from erstwhile.corpus.document import Document
from erstwhile.corpus.vocabulary import LANGUAGES, SUBJECTS
from erstwhile.era.period import period_words
from erstwhile.words import (
    CAPITAL,
    INNER_CAPITAL,
    LOWER,
    NON_ASCII,
    NUMBER,
    Bytes,
    Hashes,
    Index,
    Offsets,
    Words,
    as_bytes,
    find,
    hash_words,
)

# What is summed over a document's words.
SUMS = (
    "letter words",
    "log prior",
    "tokens",
    "word bytes",
    "foreign",
    "strange",
    "misshapen",
    "broken",
)
LETTER_WORDS, LOG_PRIOR, TOKENS, WORD_BYTES, FOREIGN, STRANGE, MISSHAPEN, BROKEN = range(len(SUMS))
MISREAD_FOR_EACH = {STRANGE: 1.6, MISSHAPEN: 2.0, BROKEN: 6.0}
"""How many misread words each sign stands for: an unknown word, one that English could not spell, and a
symbol inside a word. `benchmarks/ocr_score.py` fits them."""

WHOLE_TOKEN_FROM = 100
"""A word with this count in the period table is taken to be one token."""
BYTES_A_TOKEN, SYMBOL_BYTES_A_TOKEN = 3.0, 1.15
LEAST_LANGUAGE_CUES = 8
LEAST_SUBJECT_SHARE = 0.002

_BREAKS = np.isin(np.arange(256), list(b"!#$%&*,.0123456789:;<>?@\\^|~"))
_SMALL = np.isin(np.arange(256), range(ord("a"), ord("z") + 1))
# Old printers used u and v, and i and j, as one letter each. 0 is a word's edge.
_LETTERS = np.arange(256) & 31
_LETTERS[list(b"vVjJyY")] = _LETTERS[list(b"uuiiii")]


class _Tables(NamedTuple):
    log_prior: Floats
    """For unknown words, and then for each row of the period table."""
    cue: Bytes
    cue_slots: Offsets
    cue_keys: Hashes
    cue_labels: Bytes
    plausible: Flags
    """For each run of three letters, whether proofread words have it."""
    whole_token: float


def score(batch: Batch, words: Words, documents: Sequence[Document]) -> dict[str, pa.Array]:
    sums, cues = measure(batch, words)
    letter_words = np.maximum(sums[:, LETTER_WORDS], 1)
    counts = np.diff(np.searchsorted(words.starts, batch.offsets.astype(np.int32)))
    misread = sum(weight * sums[:, kind] for kind, weight in MISREAD_FOR_EACH.items()) / letter_words
    visible = np.maximum(_visible(batch.data, batch.offsets), 1)
    spaces = np.diff(batch.offsets) - visible
    tokens = sums[:, TOKENS] + (visible - sums[:, WORD_BYTES]) / SYMBOL_BYTES_A_TOKEN
    shares = {
        "ocr": 1 - misread,
        "tokenizability": 1.25 * spaces / np.maximum(tokens, 1),
        "alphanumeric": sums[:, WORD_BYTES] / visible,
    }
    by_language, by_subject = np.hsplit(cues[:, 1:], [len(LANGUAGES)])
    return {
        "words": pa.array(counts, pa.int32()),
        "language": _languages(by_language, sums[:, FOREIGN] / letter_words, documents),
        "subject": _subjects(by_subject, letter_words, documents),
        "log_prior": pa.array((sums[:, LOG_PRIOR] / letter_words).astype(np.float32)),
        **{name: pa.array(np.clip(share, 0, 1).astype(np.float32)) for name, share in shares.items()},
    }


def measure(batch: Batch, words: Words) -> tuple[NDArray[np.float64], Offsets]:
    """For each document, the SUMS, and the count of cue words for each language and then each subject."""
    documents = len(batch.offsets) - 1
    sums = np.zeros((documents, len(SUMS)))
    cues = np.zeros((documents, 1 + len(LANGUAGES) + len(SUBJECTS)), np.int32)
    edges = np.searchsorted(words.starts, batch.offsets.astype(np.int32))
    rows, tables = period_words().index.find(words.hashes), _tables()
    _measure(
        batch.data, words.starts, words.ends, words.hashes, words.shapes, rows, edges, *tables, sums, cues
    )
    return sums, cues


def _languages(cues: Offsets, foreign: NDArray[np.float64], documents: Sequence[Document]) -> pa.Array:
    """English quotes much Latin and French, so another language must lead it by far."""
    names = np.array([*LANGUAGES, "other", None], object)
    most = cues.max(axis=1)
    found = np.where(most > 4 * cues[:, 0], cues.argmax(axis=1), 0)
    found[(most < LEAST_LANGUAGE_CUES) & ((found > 0) | (most == 0))] = -1
    found[(foreign > 0.5) & (found < 0)] = len(LANGUAGES)
    languages = names[found]
    for row in np.flatnonzero((found < 0) | (found == len(LANGUAGES))).tolist():
        languages[row] = documents[row].language or languages[row]
    return pa.array(languages, pa.string())


def _subjects(cues: Offsets, words: NDArray[np.float64], documents: Sequence[Document]) -> pa.Array:
    enough = cues.max(axis=1) >= np.maximum(2, LEAST_SUBJECT_SHARE * words)
    guessed = np.array([*SUBJECTS, "general"], object)[np.where(enough, cues.argmax(axis=1), -1)]
    stated = [document.subject and _stated_subject(document.subject) for document in documents]
    return pa.array([own or guess for own, guess in zip(stated, guessed, strict=True)], pa.string())


@lru_cache(4096)
def _stated_subject(stated: str) -> str | None:
    stated = stated.lower().replace("natural history", "science").replace("natural philosophy", "science")
    if re.search("fiction|poetry|drama", stated.replace("non-fiction", "").replace("nonfiction", "")):
        return "literature"
    return next((name for name, (stems, _) in SUBJECTS.items() if re.search(stems, stated)), None)


@cache
def _tables() -> _Tables:
    period = period_words()
    counts = np.append(0, period.proofread) + 0.5
    lists = [*LANGUAGES.values(), *(cues for _, cues in SUBJECTS.values())]
    labels = np.array([label for label, cues in enumerate(lists, 1) for _ in cues.split()], np.uint8)
    cues = Index(hash_words(" ".join(lists).split()))
    cue = np.zeros(len(counts), np.uint8)
    cue[period.index.find(cues.keys) + 1] = labels
    cue[0] = 0

    common = " ".join(np.array(period.words, object)[period.proofread >= 10])
    letters = _LETTERS[as_bytes(f" {common} ".encode("ascii", "ignore"))]
    plausible = np.bincount(letters[:-2] << 10 | letters[1:-1] << 5 | letters[2:], minlength=1 << 15) >= 3
    log_prior = np.log2(counts / counts.sum()).astype(np.float32)
    whole_token = float(np.log2(WHOLE_TOKEN_FROM / counts.sum()))
    return _Tables(log_prior, cue, cues.slots, cues.keys, labels, plausible, whole_token)


@njit(cache=True)
def _measure(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    hashes: Hashes,
    shapes: Bytes,
    rows: Offsets,
    edges: Positions,
    log_prior: Floats,
    cue: Bytes,
    cue_slots: Offsets,
    cue_keys: Hashes,
    cue_labels: Bytes,
    plausible: Flags,
    whole_token: float,
    sums: NDArray[np.float64],
    cues: Offsets,
) -> None:
    for document in range(len(sums)):
        letter_words = word_bytes = broken = tokens = 0
        total = more_tokens = 0.0
        # Unsigned indices spare Numba a test for negative ones.
        for place in range(edges[document], edges[document + 1]):
            word = np.uint32(place)
            end, shape, row = np.uint32(ends[word]), shapes[word], np.uint32(rows[word] + 1)
            length, prior = ends[word] - starts[word], log_prior[row]
            word_bytes += length
            if shape & NUMBER:
                tokens += (length + 2) // 3
                continue
            letter_words += 1
            total += prior
            broken += _BREAKS[data[end]] & (length > 1) & _SMALL[data[end + np.uint32(1)]]
            if prior >= whole_token:
                tokens += 1
                cues[np.uint32(document), cue[row]] += 1
                continue
            more_tokens += max(1.0, length / BYTES_A_TOKEN)
            label = -1
            if row == 0:
                label = find(cue_slots, cue_keys, hashes[word])
            cues[document, cue_labels[label] if label >= 0 else cue[row]] += 1
            if shape & NON_ASCII:
                sums[document, FOREIGN] += data[starts[word]] >= 0xCE
            elif prior == log_prior[0] and length > 1:
                mixed = shape & (LOWER | INNER_CAPITAL) == LOWER | INNER_CAPITAL
                if mixed or not _is_plausible(data[starts[word] : end], plausible):
                    sums[document, MISSHAPEN] += 1
                elif not shape & CAPITAL:
                    sums[document, STRANGE] += 1
        sums[document, LETTER_WORDS], sums[document, WORD_BYTES] = letter_words, word_bytes
        sums[document, LOG_PRIOR], sums[document, TOKENS] = total, tokens + more_tokens
        sums[document, BROKEN] = broken


@njit(cache=True)
def _is_plausible(word: Bytes, plausible: Flags) -> bool:
    run = _LETTERS[word[0]]
    for letter in word[1:]:
        run = (run << 5 | _LETTERS[letter]) & 0x7FFF
        if not plausible[run]:
            return False
    return bool(plausible[run << 5 & 0x7FFF])


@njit(cache=True)
def _visible(data: Bytes, offsets: Positions) -> Positions:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for document in range(len(counts)):
        text, count = data[offsets[document] : offsets[document + 1]], 0
        for at in range(len(text)):
            count += text[at] > 32
        counts[document] = count
    return counts
