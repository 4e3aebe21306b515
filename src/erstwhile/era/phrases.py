"""Finds thousands of terms at once, by the hashes of their words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from erstwhile.era.evidence import TERM, Flags, Marks, Positions, combine_all
from erstwhile.era.lexicon import ALLOWED, MAX_WORDS, Term
from erstwhile.era.passages import Passages
from erstwhile.era.period import period_words
from erstwhile.words import (
    CAPITAL,
    LOWER,
    NUMBER,
    Bytes,
    Hashes,
    Index,
    Offsets,
    Words,
    combine,
    find,
    hash_words,
    split,
)

IN_ALLOWED, IN_OLDER_SENSE = 1, 2

_FILTER_BITS = 18
_CUE_REACH = 30
_NAME = re.compile(r"[A-Z]\w+")
_PEOPLES = ("ist", "ite", "ik", "ian", "zi", "li", "ni", "lin", "irt")
_PUNCTUATED = re.compile(r"[^\w \-]")


class Phrases:
    """A term matches in its plural too, without its accents, and with a hyphen for a space.

    A shipped name made of ordinary words needs its capitals: "a great depression" is no event.
    """

    def __init__(self, own: Sequence[Term], shipped: Sequence[Term]) -> None:
        self.terms = [*own, *shipped]
        self._names = pa.array([term.text for term in self.terms], pa.string())
        self._years = np.array([term.year for term in self.terms], np.int16)
        self._tiers = np.array([term.tier for term in self.terms], np.int8)
        # The user's come first, and then terms as written, since the first of two like forms counts.
        forms = sorted(
            (row >= len(own), rank, row, form)
            for row, term in enumerate(self.terms)
            for rank, form in enumerate(_forms(term.text))
        )
        encoded = [form.encode() for *_, form in forms]
        words = split(b"\n".join(encoded))
        firsts = np.searchsorted(words.starts, np.cumsum([0] + [len(form) + 1 for form in encoded]))
        table = period_words()
        ordinary = np.append(table.proofread, 0)[table.index.find(words.hashes)] > 0
        ordinary |= words.ends - words.starts < 5
        cased = np.array([is_shipped for is_shipped, *_ in forms], np.bool_)
        beginnings, shapes = _compile(words.hashes, words.shapes, firsts, ordinary, cased)
        whole = beginnings[firsts[1:] - 1]
        self._index = Index(np.concatenate([whole, beginnings]))
        self._rows = np.array([row for _, _, row, _ in forms], np.int64)
        self._shapes = shapes
        self._punctuated = np.array([bool(_PUNCTUATED.search(form)) for *_, form in forms], np.bool_)
        self._has_cues = np.array(
            [term.tier == 2 and bool(term.older_sense) for term in self.terms], np.bool_
        )
        cues = [
            (row, form)
            for row in np.flatnonzero(self._has_cues)
            for word in re.findall(r"\w{4,}", self.terms[row].older_sense.lower())
            for form in _forms(word)
            if word not in self.terms[row].text.lower()
        ]
        self._cues = combine_all(
            np.array([row for row, _ in cues], np.uint64), hash_words(word for _, word in cues)
        )
        self._filter = np.zeros(1 << _FILTER_BITS, np.bool_)
        self._filter[_slot(beginnings[firsts[:-1]])] = True

    def find(self, data: Bytes, words: Words, passages: Passages) -> tuple[Marks, Bytes]:
        """The terms in a text, and for each of its words IN_ALLOWED, IN_OLDER_SENSE or 0."""
        tables = self._filter, self._index.slots, self._index.keys, self._shapes, self._punctuated
        first, last, form, shouted = _find(data, words, *tables).T
        rows = self._rows[form]
        tiers = self._tiers[rows]
        tiers[self._in_older_sense(rows, first, words, passages)] = 3
        within = np.zeros(len(words.hashes), np.uint8)
        for tier, state in ((3, IN_OLDER_SENSE), (ALLOWED, IN_ALLOWED)):
            chosen = tiers == tier
            within[np.minimum(first[chosen, None] + np.arange(MAX_WORDS), last[chosen, None])] = state
        found = tiers != ALLOWED
        first, last, rows = first[found], last[found], rows[found]
        tiers = np.minimum(tiers + shouted, 3)[found]
        kinds = np.full_like(rows, TERM)
        marks = Marks(
            words.starts[first], words.ends[last], kinds, self._years[rows], tiers, self._names.take(rows)
        )
        return marks, within

    def _in_older_sense(self, rows: Positions, at: Positions, words: Words, passages: Passages) -> Positions:
        """Which matches have a word of their older sense near them, as "robot" may have "peasants"."""
        doubtful = np.flatnonzero(self._has_cues[rows])
        edges = np.array(passages.around(words.starts[at[doubtful]]), np.int32)
        first, end = np.searchsorted(words.starts, edges)[..., None]
        near = np.clip(at[doubtful, None] + np.arange(-_CUE_REACH, _CUE_REACH + 1), first, end - 1)
        keys = combine_all(rows[doubtful].repeat(near.shape[1]).astype(np.uint64), words.hashes[near.ravel()])
        return doubtful[np.isin(keys, self._cues).reshape(near.shape).any(axis=1)]


def _forms(text: str) -> Iterator[str]:
    yield text
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        yield text
    # The plural of a lone name is often another name: Duma, Dumas.
    if text[-1].islower() and len(text) > 3 and (not _NAME.fullmatch(text) or text.endswith(_PEOPLES)):
        if re.search("[^aeiou]y$", text):
            yield f"{text[:-1]}ies"
        elif not text.endswith("s"):
            yield f"{text}es" if text.endswith(("x", "ch", "sh")) else f"{text}s"


@njit(cache=True, inline="always")
def _slot(hashes: Hashes) -> Hashes:
    return hashes & np.uint64((1 << _FILTER_BITS) - 1)


@njit(cache=True)
def _compile(
    hashes: Hashes, shapes: Bytes, firsts: Positions, ordinary: Flags, cased: Flags
) -> tuple[Hashes, Bytes]:
    """The hash of each beginning of each form, and the shapes that its words must have (0 for any)."""
    beginnings = hashes.copy()
    wanted = np.zeros((len(cased), MAX_WORDS), np.uint8)
    for form in range(len(cased)):
        first, end = firsts[form], min(firsts[form + 1], firsts[form] + MAX_WORDS)
        for word in range(first + 1, end):
            beginnings[word] = combine(beginnings[word - 1], hashes[word])
        if cased[form] and ordinary[first:end].all():
            for word in range(first, end):
                wanted[form, word - first] = shapes[word] if shapes[word] & CAPITAL else 0
    return beginnings, wanted


@njit(cache=True)
def _find(
    data: Bytes,
    words: Words,
    may_begin: Flags,
    slots: Offsets,
    keys: Hashes,
    wanted: Bytes,
    punctuated: Flags,
) -> NDArray[np.int64]:
    """Rows of first word, last word, form, and whether capitals told nothing. The longest match wins."""
    starts, ends, hashes, shapes = words
    found = np.empty((len(hashes), 4), np.int64)
    count, covered = 0, -1
    for first in range(len(hashes)):
        if not may_begin[_slot(hashes[first])]:
            continue
        key, best, best_last = hashes[first], -1, -1
        for last in range(first, min(first + MAX_WORDS, len(hashes))):
            if last > first:
                key = combine(key, hashes[last])
            form = find(slots, keys, key)
            if form < 0:
                break
            if form < len(wanted) and _fits(
                data, starts, ends, shapes, first, last, wanted[form], punctuated[form]
            ):
                best, best_last = form, last
        if best_last > covered:
            covered = best_last
            shouted = wanted[best].any() and _is_shouted(shapes, first, best_last)
            found[count] = first, best_last, best, np.int64(shouted)
            count += 1
    return found[:count]


@njit(cache=True)
def _fits(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    shapes: Bytes,
    first: int,
    last: int,
    wanted: Bytes,
    punctuated: bool,
) -> bool:
    for word in range(first, last + 1):
        shape = wanted[word - first]
        if shape and (not shapes[word] & CAPITAL or shapes[word] & ~shape & LOWER):
            return False
        if word > first and not _joins(data[ends[word - 1] : starts[word]], punctuated):
            return False
    # Half of a word that a line's end broke, as in "cham- pion", is not a word.
    start, end = starts[first], ends[last]
    if first and start - ends[first - 1] in (2, 3) and data[ends[first - 1]] == 45 and data[start - 1] <= 32:
        return False
    return not (end + 2 < len(data) and data[end] == 45 and data[end + 1] <= 32 and data[end + 2] > 96)


@njit(cache=True, inline="always")
def _joins(gap: Bytes, punctuated: bool) -> bool:
    """Whether what lies between two words leaves them one phrase."""
    hyphens = breaks = others = 0
    for byte in gap:
        hyphens += byte == 45
        breaks += byte == 10
        others += byte > 32 and byte != 45
    en_dash = len(gap) == 3 and gap[0] == 0xE2 and gap[2] == 0x93
    hard_space = len(gap) == 2 and gap[0] == 0xC2 and gap[1] == 0xA0
    return hyphens < 2 and breaks < 2 and (others <= 3 * punctuated or en_dash or hard_space)


@njit(cache=True, inline="always")
def _is_shouted(shapes: Bytes, first: int, last: int) -> bool:
    """Whether a match and a word beside it are all in capitals, as in a headline."""
    for word in range(first, last + 1):
        if shapes[word] & LOWER:
            return False
    before = first > 0 and not shapes[first - 1] & (LOWER | NUMBER)
    return before or (last + 1 < len(shapes) and not shapes[last + 1] & (LOWER | NUMBER))
