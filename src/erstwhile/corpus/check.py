"""Marks the anachronisms in any text or chat data set, as it stands, without building a corpus."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from erstwhile.artifacts import atomic
from erstwhile.corpus.items import Item, read_items
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.era.detector import detector_for
from erstwhile.era.reasons import leading_term
from erstwhile.era.settings import EraSettings
from erstwhile.era.verdicts import Cut, select
from erstwhile.errors import UserError, require_path
from erstwhile.progress import progress

BATCH_CHARACTERS = 4_000_000
QUOTED_BYTES = 120


class Finding(NamedTuple):
    place: str
    field: str
    line: int
    """The line of the field or document on which the evidence stands."""
    not_before: int | None
    reason: str
    text: str
    """The passage, with its evidence between « and »."""


@dataclass
class Report:
    cutoff: int
    items: int = 0
    flagged: int = 0
    """How many rows or documents have an anachronism."""
    anachronisms: int = 0
    findings: list[Finding] = field(default_factory=list)
    """The first of them."""

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"findings": [finding._asdict() for finding in self.findings]}

    def describe(self) -> str:
        lines = []
        for found in self.findings:
            place = f"{found.place}, {found.field}" if found.field else f"{found.place}:{found.line}"
            lines += [f"{place}: {found.reason}", f"    {found.text}"]
        if unlisted := self.anachronisms - len(self.findings):
            lines.append(f"... and {unlisted:,} more; --limit lists them.")
        lines.append(f"Later than {self.cutoff}: {self.flagged:,} of {self.items:,} rows or documents.")
        return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def check_file(
    path: Path,
    cutoff: int,
    settings: EraSettings | None = None,
    *,
    read: ReadSettings | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    limit: int = 1000,
) -> Report:
    """Check a file or a folder. `out` gets the rows and documents in which nothing was found, as JSONL."""
    require_path(path)
    if out and out.exists() and (not overwrite or out.is_dir() or out.samefile(path)):
        raise UserError(
            f"{out} exists. Choose another --out, or pass --overwrite if it is an earlier output."
        )
    report = Report(cutoff)
    with ExitStack() as stack, progress("Checking") as bar:
        kept = out and stack.enter_context(stack.enter_context(atomic(out)).open("wb"))
        for item, findings in check_items(read_items(path, read), cutoff, settings or EraSettings()):
            report.items += 1
            report.flagged += bool(findings)
            report.anachronisms += len(findings)
            report.findings += findings[: limit - len(report.findings)]
            if kept and not findings:
                kept.write(orjson.dumps(item.row, default=str, option=orjson.OPT_APPEND_NEWLINE))
            if report.items % 1000 == 0:
                bar.advance(1000)
    return report


def check_items(
    items: Iterable[Item], cutoff: int, settings: EraSettings
) -> Iterator[tuple[Item, list[Finding]]]:
    """Each item with its anachronisms."""
    detector = detector_for(settings)
    for batch in _batches(items):
        texts = ["".join(f"{text}\n\n" for _, text in item.fields) for item in batch]
        verdicts = select(detector.scan_texts(texts), cutoff, settings, in_dropped=True)
        findings: list[list[Finding]] = [[] for _ in batch]
        places: dict[int, _Places] = {}
        for cut in verdicts.cuts:
            if cut.document not in places:
                places = {cut.document: _Places(batch[cut.document])}
            findings[cut.document].append(places[cut.document].finding(cut))
        for row, reason in verdicts.reasons.items():
            if not findings[row]:  # A rule of terms alone judges only whole items.
                _, year, quote = leading_term(reason.partition(": ")[2])
                findings[row].append(Finding(batch[row].place, "", 1, year, reason, quote))
        yield from zip(batch, findings, strict=True)


class _Places:
    """Walks through an item's cuts in order, counting fields and lines."""

    def __init__(self, item: Item) -> None:
        self._item = item
        self._fields = ((name, f"{text}\n\n".encode(errors="replace")) for name, text in item.fields)
        self._name, self._data, self._origin, self._counted, self._line = "", b"", 0, 0, 1

    def finding(self, cut: Cut) -> Finding:
        at = cut.marks[0].start if cut.marks else cut.start
        while at >= self._origin + len(self._data):
            self._origin += len(self._data)
            (self._name, self._data), self._counted, self._line = next(self._fields), 0, 1
        origin, data = self._origin, self._data
        self._line += data.count(b"\n", self._counted, at - origin)
        self._counted = at - origin
        start, end = max(cut.start, origin, at - QUOTED_BYTES), min(cut.end, at + 2 * QUOTED_BYTES)
        pieces = []
        for mark in sorted(cut.marks):
            if start <= mark.start and mark.end <= min(end, origin + len(data)):
                pieces += [data[start - origin : mark.start - origin], "«".encode()]
                pieces += [data[mark.start - origin : mark.end - origin], "»".encode()]
                start = mark.end
        text = b"".join([*pieces, data[start - origin : end - origin]]).decode(errors="ignore")
        return Finding(self._item.place, self._name, self._line, cut.year, cut.reason, " ".join(text.split()))


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += 100 + sum(len(text) for _, text in item.fields)
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch
