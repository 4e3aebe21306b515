"""Every reply that was paid for, in one SQLite file, and the cap on what they may cost in all."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from erstwhile.errors import UserError
from erstwhile.synth.engine.settings import CallSettings
from erstwhile.synth.engine.writers import Request, Written

FORMAT = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS replies (
    request TEXT UNIQUE, model TEXT, text TEXT, cut_off INTEGER, tokens_in INTEGER, tokens_out INTEGER
);
"""


def dollars(settings: CallSettings, tokens_in: float, tokens_out: float) -> float:
    return (tokens_in * settings.price_in + tokens_out * settings.price_out) / 1e6


class Ledger:
    def __init__(self, database: sqlite3.Connection, model: str, settings: CallSettings) -> None:
        self._database, self._model, self._settings = database, model, settings
        self._changed, self._under_way = threading.Condition(), 0
        query = "SELECT total(tokens_in), total(tokens_out) FROM replies WHERE model = ?"
        self._in, self._out = database.execute(query, [model]).fetchone()
        """What has been paid for, with the most that the requests under way can add."""

    def find(self, key: str) -> Written | None:
        query = "SELECT text, cut_off, tokens_in, tokens_out FROM replies WHERE request = ?"
        with self._changed:
            row = self._database.execute(query, [key]).fetchone()
        return Written(*row) if row else None

    def record(self, key: str, written: Written) -> None:
        """A malformed reply counts against the cap, but answers no request."""
        row = (None if written.text is None else key, self._model, *written)
        with self._changed:
            self._in, self._out = self._in + written.tokens_in, self._out + written.tokens_out
            self._database.execute("INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?)", row)

    @contextmanager
    def reserving(self, request: Request) -> Iterator[None]:
        """Set aside the most that a request can cost, so that no number of threads can pass the cap."""
        most_in, most_out = request.most_tokens_in, request.max_tokens
        with self._changed:
            while cap := self.cap_passed_by(most_in, most_out):
                if not self._under_way:
                    raise UserError(
                        f"The next request could pass the cap of {cap}. Every reply so far is cached: run "
                        "the command again with a higher cap, or with fewer items to keep what is done."
                    )
                self._changed.wait()
            self._in, self._out, self._under_way = (
                self._in + most_in,
                self._out + most_out,
                self._under_way + 1,
            )
        try:
            yield
        finally:
            with self._changed:
                self._in, self._out = self._in - most_in, self._out - most_out
                self._under_way -= 1
                self._changed.notify_all()

    def cap_passed_by(self, tokens_in: float, tokens_out: float) -> str | None:
        settings, total = self._settings, (self._in + tokens_in, self._out + tokens_out)
        if settings.max_dollars and dollars(settings, *total) > settings.max_dollars:
            return f"${settings.max_dollars:g}"
        if settings.max_spent_tokens and sum(total) > settings.max_spent_tokens:
            return f"{settings.max_spent_tokens:,} tokens"
        return None


@contextmanager
def open_ledger(path: Path, model: str, settings: CallSettings) -> Iterator[Ledger]:
    """One process at a time, or two would pay for the same replies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), blocking=False):
            database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            try:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT:
                    raise UserError(f"{path} was made by a newer Erstwhile. Upgrade to open it.")
                database.executescript(_SCHEMA)
                yield Ledger(database, model, settings)
            finally:
                database.close()
    except Timeout:
        raise UserError(f"Another process is using {path}. Wait for it, or choose another --out.") from None
    except sqlite3.Error as error:
        raise UserError(
            f"The cache {path} cannot be used: {error}. Mend that, or move it aside to start afresh."
        ) from None
