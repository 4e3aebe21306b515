"""Polite downloads: one request at a time, with pauses, retries and resumption."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from rich.filesize import decimal
from urllib3.util import Retry

from erstwhile.artifacts import PARTIAL
from erstwhile.errors import UserError
from erstwhile.progress import progress, say

AGENT = f"erstwhile/{version('erstwhile')}"
TIMEOUT = (30, 120)
_ATTEMPTS = 4
_UNAVAILABLE = (401, 403, 404, 410, 451)


@dataclass(frozen=True)
class Download:
    address: str
    path: Path
    size: int | None = None
    md5: str | None = None


@dataclass
class Fetched:
    """What a fetch did, or with `dry_run` would do."""

    files: int = 0
    already_there: int = 0
    bytes_to_fetch: int = 0
    downloaded: int = 0
    skipped: list[str] = field(default_factory=list)
    """What was passed over, each with the reason."""


class UnavailableError(UserError):
    """The server is well, but will not give this one file."""


class Client:
    def __init__(self, base: str, pause: float, session: requests.Session | None = None) -> None:
        if not base.startswith(("http://", "https://")):
            raise UserError(f"{base} is not a web address. Begin it with https://.")
        self.base, self._pause, self._free_at = base.rstrip("/"), pause, 0.0
        self.session = session or requests.Session()
        if session is None:
            self.session.headers["User-Agent"] = AGENT
        # Retry obeys a server's Retry-After, and otherwise waits longer each time.
        retry = Retry(
            _ATTEMPTS, backoff_factor=pause, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None
        )
        self.session.mount(self.base, HTTPAdapter(max_retries=retry))

    def wait(self) -> None:
        time.sleep(max(0.0, self._free_at - time.monotonic()))
        self._free_at = time.monotonic() + self._pause

    def request(self, method: str, address: str, **options: Any) -> requests.Response:
        self.wait()
        with reachable(address):
            return self.session.request(method, address, timeout=TIMEOUT, **options)

    def save(self, download: Download) -> None:
        """Download one file. It takes its name only when whole; until then a hidden part can be resumed."""
        part = download.path.with_name(f".{download.path.name}{PARTIAL}")
        edition = part.with_suffix(f".version{PARTIAL}")
        part.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(_ATTEMPTS):
            if not self._continue(download.address, part, edition):
                continue
            edition.unlink(missing_ok=True)
            if _is_intact(part, download):
                part.replace(download.path)
                return
            part.unlink()
        raise UnavailableError(
            f"{download.address} arrived cut short or damaged {_ATTEMPTS} times. Try again later."
        )

    def _continue(self, address: str, part: Path, edition: Path) -> bool:
        """Fetch the rest of a file, and say whether its end was reached."""
        # Offsets count the bytes of the file itself, so it must not be compressed on the way.
        headers = {"Accept-Encoding": "identity"}
        if part.exists() and edition.exists() and (validator := edition.read_text()):
            headers |= {"Range": f"bytes={part.stat().st_size}-", "If-Range": validator}
        with self.request("GET", address, headers=headers, stream=True) as reply:
            if reply.status_code == requests.codes.range_not_satisfiable:
                part.unlink(missing_ok=True)
                return False
            if reply.status_code in _UNAVAILABLE:
                raise UnavailableError(f"{address} is not available (HTTP {reply.status_code}).")
            with reachable(address):
                reply.raise_for_status()
            with part.open("ab" if reply.status_code == requests.codes.partial_content else "wb") as file:
                edition.write_text(reply.headers.get("ETag") or reply.headers.get("Last-Modified") or "")
                try:
                    file.writelines(reply.iter_content(1 << 16))
                except requests.RequestException:
                    return False
        return True


def run(
    downloads: Sequence[Download],
    save: Callable[[Download], object],
    out: Path,
    *,
    dry_run: bool,
    guess: Callable[[Sequence[Download]], int] | None = None,
) -> Fetched:
    """State the size of what is still missing, then fetch it. `guess` stands in where no sizes are listed."""
    missing = [download for download in downloads if not _is_there(download)]
    size = guess(missing) if guess and missing else sum(download.size or 0 for download in missing)
    result = Fetched(len(downloads), len(downloads) - len(missing), size)
    there = f"; {result.already_there:,} more are already in {out}" if result.already_there else ""
    say(f"To download: {len(missing):,} files, {'about ' if guess else ''}{decimal(size)}{there}.")
    if dry_run:
        return result
    out.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(out).free):
        raise UserError(
            f"{out} has only {decimal(free)} free. Take fewer with --limit, or choose another --out."
        )
    with progress("Downloading", len(missing)) as bar:
        for download in missing:
            try:
                save(download)
                result.downloaded += 1
            except UnavailableError as error:
                result.skipped.append(str(error))
            bar.advance(note=download.path.name)
    if missing and not result.downloaded and not result.already_there:
        raise UserError(f"Nothing could be downloaded. {result.skipped[0]} Check the server's address.")
    return result


def spread(items: Sequence[Any], limit: int | None) -> list[Any]:
    """At most `limit` items, evenly spaced, since archives keep like with like."""
    count = min(len(items), limit or len(items))
    return [items[index * len(items) // count] for index in range(count)]


@contextmanager
def reachable(address: str) -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        raise UserError(
            f"{address} gave no usable answer ({type(error).__name__}). Check the address and the "
            "connection, then run the command again; finished files are kept."
        ) from None


def _is_there(download: Download) -> bool:
    return download.path.is_file() and download.size in (None, download.path.stat().st_size)


def _is_intact(part: Path, download: Download) -> bool:
    if download.size not in (None, part.stat().st_size):
        return False
    with part.open("rb") as file:
        return not download.md5 or hashlib.file_digest(file, _md5).hexdigest() == download.md5


def _md5() -> Any:
    return hashlib.md5(usedforsecurity=False)
