"""Messages and progress bars. All go to standard error, which leaves standard output for results."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

T = TypeVar("T")

LOG_LINE_SECONDS = 10.0

# Markup is off because file names and titles are users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Bar:
    """A live bar on a terminal, and an occasional plain line in a log."""

    def __init__(self, label: str, total: float | None, done: float, live: Progress) -> None:
        self._label, self._total, self._live = label, total, live
        self._done = self._done_before = done
        self.note = ""
        self._task = live.add_task(label, total=total, completed=0, status="")
        live.update(self._task, completed=done)
        self._began = self._logged = time.monotonic()

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        self._done += amount
        self.note = self.note if note is None else note
        now = time.monotonic()
        status = "  ".join(filter(None, (self._position(now), self.note)))
        self._live.update(self._task, completed=self._done, status=status)
        if not console.is_terminal and now - self._logged >= LOG_LINE_SECONDS:
            self._logged = now
            say(f"{self._label}: {status}")

    def over(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.advance()

    def _position(self, now: float) -> str:
        gained = self._done - self._done_before
        if not self._total or not gained:
            return f"{self._done:,.0f}"
        left = max(0.0, self._total - self._done) / gained * (now - self._began)
        return f"{min(1.0, self._done / self._total):.0%}  {clock(left)} left"


@contextmanager
def progress(label: str, total: float | None = None, done: float = 0) -> Iterator[Bar]:
    """Show the progress of long work. `done` is what an earlier, interrupted run finished."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[status]}", markup=False),
    )
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden, refresh_per_second=2) as live:
        yield Bar(label, total, done, live)
