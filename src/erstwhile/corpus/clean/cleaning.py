"""Cleans a batch of documents, and records what it cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erstwhile.corpus.batch import Batch, Flags, Positions, lists
from erstwhile.corpus.clean import furniture, reflow
from erstwhile.corpus.clean.hyphens import drop_printers_hyphens
from erstwhile.corpus.clean.lines import ERASED, Lines, find_lines
from erstwhile.corpus.clean.long_s import mend_long_s
from erstwhile.corpus.clean.notices import Notice, find_notices
from erstwhile.corpus.document import Document
from erstwhile.corpus.settings import CleanSettings
from erstwhile.words import Words, as_bytes, split

CUT = pa.struct([("rule", pa.string()), ("text", pa.string()), ("page", pa.int32())])
"""`page` counts the pages before the one that the cut began on."""


class Cleaned(NamedTuple):
    batch: Batch
    words: Words
    raw_bytes: Positions
    cuts: pa.ListArray
    page_starts: pa.ListArray
    """For each page after the first, the byte of the document's cleaned text at which it begins."""
    long_s: Positions
    """How many words had their long s mended."""


def clean(documents: Sequence[Document], settings: CleanSettings) -> Cleaned:
    raw = Batch.of([document.text.encode() for document in documents])
    reflowed = np.array([document.reflowed for document in documents], np.bool_)
    notices = list(find_notices(raw)) if settings.notices else []
    erased = _erase(raw, notices)

    lines = find_lines(erased.data, raw.offsets)
    if settings.furniture:
        lines, heads = _without_furniture(erased, lines, ~reflowed)
        notices = sorted(notices + heads)
    joints = reflow.choose_joints(erased.data, lines, ~reflowed & settings.unwrap)
    drop_printers_hyphens(erased, lines, joints)
    batch, placed = reflow.write(erased.data, lines, joints, reflowed | (not settings.unwrap))

    words = split(batch.data)
    mended = np.zeros(len(documents), np.int64)
    if settings.long_s:
        batch, mended = mend_long_s(batch, words)

    turns = np.flatnonzero(raw.data == ord("\f"))
    paged = raw.owners(turns)
    opening = np.append(placed, len(batch.data))[np.searchsorted(lines["start"], turns)]
    starts = np.minimum(opening, batch.offsets[paged + 1]) - batch.offsets[paged]
    page_starts = lists(paged, starts.astype(np.int32), len(documents))
    return Cleaned(batch, words, np.diff(raw.offsets) - 2, _record(raw, notices, turns), page_starts, mended)


def _erase(raw: Batch, notices: list[Notice]) -> Batch:
    if not notices:
        return raw
    data = raw.data.copy()
    for start, end, _ in notices:
        span = data[start:end]
        span[span != ord("\f")] = ERASED
    return Batch(as_bytes(data), raw.offsets)


def _without_furniture(raw: Batch, lines: Lines, printed: Flags) -> tuple[Lines, list[Notice]]:
    rules = furniture.find_furniture(raw.data, lines, printed)
    cut = np.flatnonzero(rules)
    if not len(cut):
        return lines, []
    following = cut[cut + 1 < len(lines)] + 1
    lines["blank_before"][following] = lines["cut_before"][following] = True
    names = [furniture.RULES[rule] for rule in rules[cut]]
    return lines[rules == 0], list(
        map(Notice, lines["start"][cut].tolist(), lines["end"][cut].tolist(), names)
    )


def _record(raw: Batch, notices: list[Notice], turns: Positions) -> pa.ListArray:
    starts = np.array([notice.start for notice in notices], np.int64)
    owners = raw.owners(starts)
    pages = np.searchsorted(turns, starts) - np.searchsorted(turns, raw.offsets[owners])
    texts = [raw.data[start:end].tobytes().decode(errors="ignore") for start, end, _ in notices]
    columns = [notice.rule for notice in notices], texts, pages
    arrays = [pa.array(column, field.type) for column, field in zip(columns, CUT, strict=True)]
    return lists(owners, pa.StructArray.from_arrays(arrays, fields=list(CUT)), len(raw.offsets) - 1)
