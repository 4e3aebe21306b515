"""The one anachronism detector. It gathers evidence; `erstwhile.era.verdicts` weighs it for a cutoff."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa

from erstwhile.artifacts import fingerprint, fingerprint_file
from erstwhile.era import odds, period
from erstwhile.era.evidence import EVIDENCE, MARK, ODDS_UNIT, PASSAGE, Marks, Positions, excerpts
from erstwhile.era.lexicon import LEXICON_FILES, Term, own_terms, shipped_terms
from erstwhile.era.passages import split_passages
from erstwhile.era.phrases import IN_ALLOWED, Phrases
from erstwhile.era.settings import EraSettings
from erstwhile.era.weights import Weights, load_weights
from erstwhile.era.years import find_addresses, find_years
from erstwhile.errors import require_path
from erstwhile.words import Bytes, Words, as_bytes, split

CONTEXT = 40
"""The bytes stored on each side of a mark, since a dropped document's text is not kept."""
VERSION = 7
"""Raise it when a scan of the same text would store something else."""


class Detector:
    """Its tables load at the first scan."""

    def __init__(self, own: Sequence[Term] = (), lexicon: bool = True, census: Path | None = None) -> None:
        self._own, self._lexicon, self._census = own, lexicon, census
        files = [period.PATH, *LEXICON_FILES * lexicon, *filter(None, [census])]
        self.fingerprint = fingerprint(VERSION, version("wordfreq"), own, *map(fingerprint_file, files))
        """Equal for two detectors that store the same evidence."""

    @cached_property
    def _phrases(self) -> Phrases:
        return Phrases(self._own, shipped_terms() if self._lexicon else ())

    @cached_property
    def _weights(self) -> Weights:
        return load_weights(self._census)

    def scan(self, data: Bytes, offsets: Positions, words: Words) -> pa.StructArray:
        """Evidence for each document `data[offsets[i]:offsets[i + 1]]`, given the words of `data`."""
        passages = split_passages(data, offsets)
        terms, within = self._phrases.find(data, words, passages)
        allowed = within == IN_ALLOWED
        *statistics, telling = odds.score(self._weights, data, words, passages, within)
        years = find_years(data, words, passages, allowed)
        marks = _by_document(
            [terms, years, find_addresses(data, words, passages, allowed), telling], data, offsets
        )
        rounded = np.rint(np.hstack(statistics) / ODDS_UNIT).clip(-32_000, 32_000).astype(np.int16)
        columns = [np.diff(passages.bounds).astype(np.int32), passages.roles, *rounded.T]
        described = pa.StructArray.from_arrays(columns, fields=list(PASSAGE))
        listed = pa.ListArray.from_arrays(passages.firsts.astype(np.int32), described)
        return pa.StructArray.from_arrays([listed, marks], fields=list(EVIDENCE))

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
    files = [*settings.term_files, *filter(None, [settings.census])]
    cure = "Check anachronisms.term_files, anachronisms.census and the working directory."
    stamps = tuple(require_path(path, cure).stat().st_mtime_ns for path in files)
    return _detector(settings.model_dump_json(exclude={"rule", "strictness", "statistics", "plant"}), stamps)


@lru_cache(maxsize=2)
def _detector(spelled: str, _stamps: tuple[int, ...]) -> Detector:
    settings = EraSettings.model_validate_json(spelled)
    return Detector(own_terms(settings), settings.lexicon, settings.census)


def _by_document(found: Sequence[Marks], data: Bytes, offsets: Positions) -> pa.ListArray:
    *numbers, terms = zip(*found, strict=True)
    order = np.argsort(np.concatenate(numbers[0]), kind="stable")
    starts, ends, kinds, years, tiers = (np.concatenate(column)[order] for column in numbers)
    firsts = np.searchsorted(starts, offsets)
    origins, limits = (np.repeat(edges, np.diff(firsts)) for edges in (offsets[:-1], offsets[1:]))
    contexts = excerpts(data, np.maximum(starts - CONTEXT, origins), np.minimum(ends + CONTEXT, limits))
    columns = (
        starts - origins,
        ends - origins,
        kinds,
        years,
        tiers,
        pa.concat_arrays(terms).take(order),
        contexts,
    )
    typed = [pa.array(column).cast(field.type) for column, field in zip(columns, MARK, strict=True)]
    return pa.ListArray.from_arrays(
        firsts.astype(np.int32), pa.StructArray.from_arrays(typed, fields=list(MARK))
    )
