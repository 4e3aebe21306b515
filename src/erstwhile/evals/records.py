"""Results kept item by item as they arrive, so that an interrupted evaluation goes on where it stopped."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from erstwhile.artifacts import write_text
from erstwhile.errors import UserError
from erstwhile.progress import progress

T = TypeVar("T")
Record = dict[str, Any]


def write_records(path: Path, records: Iterable[Record]) -> None:
    write_text(path, "".join(json.dumps(record) + "\n" for record in records))


class Records:
    """A JSONL file of records, each with its `key`. With no path they last as long as this object."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._kept: dict[str, Record] = {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, KeyError, TypeError, AttributeError):  # A kill tears the last line.
                record = json.loads(line)
                self._kept[record.pop("key")] = record

    @property
    def kept(self) -> Mapping[str, Record]:
        """By key, in the order of their making."""
        return self._kept

    def fill(
        self,
        items: Mapping[str, T],
        work: Callable[[list[T]], Sequence[Record | Exception]],
        label: str,
        at_once: int = 64,
    ) -> dict[str, Record]:
        """The record of every item by its key, in order. `work` makes the missing ones, a batch at a time.

        Where it gives an exception for an item, nothing is recorded: a failure is never a wrong answer.
        The other items are done and kept, and then the failures are reported.
        """
        missing = [key for key in items if key not in self._kept]
        failures: list[Exception] = []
        with progress(label, len(items), len(items) - len(missing)) as bar:
            for start in range(0, len(missing), at_once):
                keys = missing[start : start + at_once]
                made = dict(zip(keys, work([items[key] for key in keys]), strict=True))
                done = {key: each for key, each in made.items() if not isinstance(each, Exception)}
                failures += [each for each in made.values() if isinstance(each, Exception)]
                self._keep(done)
                bar.advance(len(keys))
                if not done:
                    break
        if failures:
            left = sum(key not in self._kept for key in items)
            kept = "The rest are kept: run the same command" if self.path else "Run it"
            raise UserError(
                f"{label}: {left:,} of {len(items):,} items have no result, and none was counted as wrong. "
                f"The first failure: {failures[0]} {kept} again to finish."
            )
        return {key: self._kept[key] for key in items}

    def once(self, key: str, work: Callable[[], Record]) -> Record:
        """One record, whose `work` shows its own progress."""
        if key not in self._kept:
            self._keep({key: work()})
        return self._kept[key]

    def _keep(self, records: Mapping[str, Record]) -> None:
        self._kept |= records
        if self.path and records:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lines = "".join(json.dumps({"key": key} | record) + "\n" for key, record in records.items())
            with self.path.open("a+b") as file:
                file.seek(max(0, file.tell() - 1))
                is_torn = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * is_torn + lines.encode())
