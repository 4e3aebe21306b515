"""The conversations of a run: read, screened, cut to the context, and kept in the run's own folder."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import xxhash

from erstwhile.artifacts import Vintage, atomic
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.items.builtin import evaluation_texts
from erstwhile.progress import progress
from erstwhile.synth.importing import import_rows
from erstwhile.synth.rows import Rejection, Row
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.tokenizer.chat import ChatTemplate, Rendered

FILE, DROPPED = "conversations.arrow", "conversations.dropped"
AT_ONCE, MOST_HELD_OUT, LEAST_TO_HOLD_OUT = 2000, 500, 200
SCHEMA = pa.schema(
    {
        "messages": pa.large_binary(),
        "category": pa.string(),
        "grade": pa.float32(),
        "tokens": pa.int32(),
        "reply_tokens": pa.int32(),
        "file": pa.int32(),
        "lot": pa.float64(),
    }
)
Judged = tuple[Row, Rejection | None]


@dataclass(frozen=True)
class DataFile:
    path: Path
    vintage: Vintage
    fingerprint: str


@dataclass
class Intake:
    read: int
    shortened: int
    dropped: Counter[str]
    has_system: bool


class Conversations:
    """The stored conversations. Their text stays on the disk until it is asked for."""

    def __init__(self, run: Path, heldout: float) -> None:
        table = pa.ipc.open_file(pa.memory_map(str(run / FILE))).read_all()
        self._messages = table["messages"]
        categories = table["category"].combine_chunks().dictionary_encode()
        self.names: list[str] = categories.dictionary.to_pylist()
        self.categories = categories.indices.to_numpy()
        self.grades = table["grade"].fill_null(np.inf).to_numpy()
        self.tokens, self.reply_tokens, self.files, lots = (
            table[name].to_numpy() for name in ("tokens", "reply_tokens", "file", "lot")
        )
        count = min(MOST_HELD_OUT, int(heldout * len(lots))) if len(lots) >= LEAST_TO_HOLD_OUT else 0
        self.heldout = lots < (np.partition(lots, count)[count] if count else 0)

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: int) -> Row:
        return Row(orjson.loads(self._messages[index].as_py()), self.names[self.categories[index]])


def store_conversations(
    run: Path, judged: Iterable[tuple[int, Row, Rejection | None]], template: ChatTemplate, limit: int
) -> Intake:
    """Each row comes with the number of its file, and with the reason if it is not to be trained on."""
    intake, pending = Intake(0, 0, Counter(), False), iter(judged)
    with (
        atomic(run / FILE) as kept_path,
        atomic(run / DROPPED) as dropped_path,
        pa.ipc.new_file(str(kept_path), SCHEMA) as kept,
        dropped_path.open("wb") as dropped,
        progress("Reading conversations") as bar,
    ):
        while batch := list(islice(pending, AT_ONCE)):
            renderings = template.render([() if fault else row.messages for _, row, fault in batch])
            records = []
            for (file, row, fault), rendered in zip(batch, renderings, strict=True):
                turns, length = _what_fits(rendered, template.end_of_turn, limit)
                if fault or not turns:
                    fault = fault or Rejection("longer than the context", f"{len(rendered.ids):,} tokens")
                    intake.dropped[fault.rule] += 1
                    dropped.write(orjson.dumps(fault._asdict() | {"row": row}) + b"\n")
                    continue
                intake.shortened += turns < len(row.messages)
                intake.has_system |= row.messages[0]["role"] == "system"
                messages, replies = orjson.dumps(row.messages[:turns]), sum(rendered.replies[:length])
                # By content, so that all copies of a conversation fall on one side of the split.
                lot = xxhash.xxh3_64_intdigest(messages) / 2**64
                values = (messages, row.category, row.grade, length - 1, replies, file, lot)
                records.append(dict(zip(SCHEMA.names, values, strict=True)))
            kept.write_batch(pa.RecordBatch.from_pylist(records, SCHEMA))
            intake.read += len(batch)
            bar.advance(len(batch))
    return intake


def _what_fits(rendered: Rendered, end_of_turn: int, limit: int) -> tuple[int, int]:
    """How many turns and ids there are up to the end of the last reply that fits. Its last id is not read."""
    ends = [at for at, index in enumerate(rendered.ids[: limit + 1]) if index == end_of_turn]
    return max(((turn, at + 1) for turn, at in enumerate(ends, 1) if rendered.replies[at]), default=(0, 0))


def judged_rows(
    files: Sequence[DataFile], cutoff: int | None, settings: FinetuneSettings, evaluation: Sequence[str]
) -> Iterator[tuple[int, Row, Rejection | None]]:
    """A file whose age nothing has checked goes through the detector here."""
    items = () if settings.keep_evaluation_items else [*evaluation_texts(), *evaluation]
    for number, file in enumerate(files):
        rows: Iterable[Judged] = (
            (row, fault or (Rejection("from a held-out work", "") if row.heldout else None))
            for row, fault in import_rows(file.path, ReadSettings())
        )
        year = None if file.vintage.verified or settings.allow_later else cutoff
        if year is not None or items:
            rows = _screened(rows, year, settings, items)
        yield from ((number, row, fault) for row, fault in rows)


def _screened(
    rows: Iterable[Judged], cutoff: int | None, settings: FinetuneSettings, evaluation: Sequence[str]
) -> Iterator[Judged]:
    """Copies stay, since repeating a row is a way to give it weight."""
    from erstwhile.synth.screening import screen
    from erstwhile.synth.settings import ScreenSettings

    for row, fault in screen(rows, cutoff, ScreenSettings(anachronisms=settings.anachronisms), evaluation):
        yield row, None if fault and fault.rule == "duplicate" else fault
