"""The one anachronism detector. It gathers evidence; `erstwhile.era.verdicts` weighs it for a cutoff."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from erstwhile.artifacts import fingerprint
from erstwhile.era.evidence import EVIDENCE, ODDS_UNIT, PASSAGE, Marks, Positions
from erstwhile.era.lexicon import Term, own_terms, shipped_terms
from erstwhile.era.odds import Odds
from erstwhile.era.passages import split_passages
from erstwhile.era.phrases import Phrases
from erstwhile.era.settings import EraSettings
from erstwhile.era.years import find_addresses, find_years
from erstwhile.words import Bytes, Words, as_bytes, split

VERSION = 1
"""Raise it when a scan of the same text would store something else."""


class Detector:
    def __init__(self, own: Sequence[Term] = (), lexicon: bool = True) -> None:
        self._phrases = Phrases(own, shipped_terms() if lexicon else ())
        self._odds = Odds()
        self.fingerprint = fingerprint(VERSION, self._phrases.terms)
        """Equal for two detectors that store the same evidence."""

    def scan(self, data: Bytes, offsets: Positions, words: Words) -> pa.StructArray:
        """Evidence for each document `data[offsets[i]:offsets[i + 1]]`, given the words of `data`."""
        passages = split_passages(data, offsets)
        terms, allowed = self._phrases.find(data, words)
        odds, overall, telling = self._odds.score(data, words, passages, allowed)
        found = [
            terms,
            find_years(data, words, passages, allowed),
            find_addresses(data, words, passages, allowed),
        ]
        rounded = np.clip(np.rint(odds / ODDS_UNIT), -32_000, 32_000).astype(np.int16)
        columns = [np.diff(passages.bounds).astype(np.int32), passages.roles, *rounded.T]
        listed = pa.ListArray.from_arrays(
            passages.firsts.astype(np.int32), pa.StructArray.from_arrays(columns, fields=list(PASSAGE))
        )
        return pa.StructArray.from_arrays(
            [listed, _by_document(found, offsets), *overall.T], fields=list(EVIDENCE)
        )

    def scan_texts(self, texts: Sequence[str] | pa.Array | pa.ChunkedArray) -> pa.StructArray:
        """The same for texts that are not yet split. Positions are in the bytes of each text's UTF-8."""
        if isinstance(texts, pa.Array | pa.ChunkedArray):
            encoded = texts.cast(pa.large_binary()).to_pylist()
        else:
            encoded = [text.encode(errors="replace") for text in texts]
        # A blank line keeps the last word of one text from running into the next.
        ended = [text if text.endswith(b"\n\n") else text + b"\n\n" for text in encoded]
        data = as_bytes(b"".join(ended))
        offsets = np.cumsum([0, *map(len, ended)], dtype=np.int64)
        return self.scan(data, offsets, split(data))


def detector_for(settings: EraSettings) -> Detector:
    """The detector that these settings describe, made once in each process."""
    return _detector(tuple(own_terms(settings)), settings.lexicon)


_detector = lru_cache(maxsize=4)(Detector)


def _by_document(found: Sequence[Marks], offsets: Positions) -> pa.ListArray:
    starts, ends, kinds, years, tiers = (
        np.concatenate([marks[column] for marks in found]) for column in range(5)
    )
    order = np.argsort(starts, kind="stable")
    firsts = np.searchsorted(starts[order], offsets)
    origins = np.repeat(offsets[:-1], np.diff(firsts))
    terms = pa.concat_arrays([marks.term for marks in found]).take(order)
    marks = Marks(
        starts[order] - origins, ends[order] - origins, kinds[order], years[order], tiers[order], terms
    )
    return pa.ListArray.from_arrays(firsts.astype(np.int32), marks.to_arrow())
