"""Keeps what is derived from a corpus on first use. Deleting it loses nothing but time."""

import errno
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from erstwhile.artifacts import PARTIAL, fingerprint, remove, write_text
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError
from erstwhile.progress import say

ELSEWHERE = "ERSTWHILE_CACHE"
_DONE = "done"


def derived(corpus: Corpus, name: str, version: object, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` has filled for this corpus. It may find its own interrupted work there."""
    # The corpus's fingerprint would not do: it stays the same when only a year or a title is corrected.
    folder = corpus.path / "explore" / f"{name}-{fingerprint(version, corpus.manifest.model_dump())}"
    if not (folder / _DONE).exists() and os.environ.get(ELSEWHERE):
        folder = Path(os.environ[ELSEWHERE], fingerprint(str(corpus.path.resolve())), folder.name)
    if (folder / _DONE).exists():
        return folder
    lock = _lock(folder.with_name(f".{name}.lock"))
    try:
        if not (folder / _DONE).exists():
            for stale in {*folder.parent.glob(f"{name}-*"), *folder.glob(f".*{PARTIAL}")} - {folder}:
                remove(stale)
            folder.mkdir(exist_ok=True)
            fill(folder)
            write_text(folder / _DONE, "")
    finally:
        lock.release()
    return folder


def _lock(path: Path) -> FileLock:
    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another command, which is writing to {path.parent}.")
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise UserError(
            f"The census and the search index are made on first use, but {path.parent} is read-only. "
            f"Set {ELSEWHERE} to a folder that you can write to, and run the command again."
        ) from None
    return lock
