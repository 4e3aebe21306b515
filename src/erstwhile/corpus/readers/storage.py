"""Files on this machine, and at the addresses that fsspec knows: https://, hf://, s3:// and others."""

import glob
import os
import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from erstwhile.artifacts import MANIFEST
from erstwhile.corpus.readers.manifest import MANIFEST_NAMES
from erstwhile.corpus.readers.names import is_hidden, is_metadata
from erstwhile.errors import UserError, require_path

_VERSION_KEYS = (
    "ETag",
    "etag",
    "blob_id",
    "Content-MD5",
    "md5Hash",
    "mtime",
    "Last-Modified",
    "LastModified",
    "created",
)


class Entry(NamedTuple):
    size: int
    version: str


class Found(NamedTuple):
    """What a source stands for."""

    root: str
    files: dict[str, Entry]


def is_remote(address: str) -> bool:
    return "://" in address


def find(source: str) -> Found:
    source = source.removeprefix("file://")
    return _find_remote(source) if is_remote(source) else _find_local(source)


@contextmanager
def open_address(address: str) -> Iterator[IO[bytes]]:
    """A remote file is copied first, so that a broken connection is never mistaken for a broken file."""
    if not is_remote(address):
        with Path(address).open("rb") as file:
            yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        with _reachable(address):
            system, path = _file_system(address)
            system.get_file(path, str(copy))
        with copy.open("rb") as file:
            yield file


def _find_local(source: str) -> Found:
    path = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100 - resolve() would rename links.
    if matches := [] if path.exists() else sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
        files = {file: entry for match in matches for file, entry in _walk(Path(match), set())}
    else:
        require_path(path if path.exists() else Path(source))
        root = path if path.is_dir() else path.parent
        files = dict(_walk(path, set()))
    if path.is_dir() and (path / MANIFEST).exists() and not files:
        raise UserError(
            f"{source} was made by Erstwhile. Give the files that it was made from, or export it."
        )
    return Found(root.as_posix(), files)


def neighbours(root: str) -> dict[str, Entry]:
    """Files that may describe a source without being part of it: records beside it, manifests above it."""
    folder = Path(root)
    if is_remote(root) or not os.access(folder, os.R_OK):
        return {}
    nearby = [file for file in folder.iterdir() if is_metadata(file.name)]
    nearby += [above / name for above in folder.parents for name in MANIFEST_NAMES]
    return {
        file.as_posix(): _entry(file)
        for file in nearby
        if (_lists_files(file) if file.name.lower() in MANIFEST_NAMES else file.is_file())
    }


def _lists_files(manifest: Path) -> bool:
    """A manifest.csv outside the source may belong to some other program."""
    try:
        with manifest.open("rb") as file:
            start = file.read(4096).replace(b"\0", b"").lower()
    except OSError:
        return False
    return (b"file" in start or b"path" in start) and (b"year" in start or b"date" in start)


def _walk(path: Path, seen: set[Path]) -> Iterator[tuple[str, Entry]]:
    if not path.is_dir():
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is a pipe or a device, which cannot be read twice. Save it as a file.")
        yield path.as_posix(), _entry(path)
    elif (real := path.resolve()) not in seen and not (path / MANIFEST).exists():
        seen.add(real)
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry.path), seen)
            elif entry.is_file() or not Path(entry.path).exists():
                yield entry.path.replace(os.sep, "/"), _entry(entry)


def _entry(file: Path | os.DirEntry[str]) -> Entry:
    try:
        status = file.stat()
    except OSError:  # A broken link is listed, so that its failure is.
        return Entry(0, "")
    # A stored failure must not outlive the mending of a file's permissions, which leaves its time alone.
    return Entry(status.st_size, str(status.st_mtime_ns) if os.access(file, os.R_OK) else "")


def _find_remote(source: str) -> Found:
    with _reachable(source):
        system, path = _file_system(source)
        web = source.startswith("http")
        if glob.has_magic(path) and not web:
            root = posixpath.dirname(path[: min(path.find(c) for c in "*?[" if c in path)])
            listing = system.glob(path, detail=True)
        elif source.endswith("/") if web else system.isdir(path):
            root, listing = path.rstrip("/"), system.find(path, detail=True)
            if web:  # A page of links gives no sizes.
                listing = {name: system.info(name) for name in listing if "?" not in name}
        else:
            root, listing = posixpath.dirname(path), {path: system.info(path)}
    files = {
        system.unstrip_protocol(name): Entry(info.get("size") or 0, _version(info))
        for name, info in listing.items()
        if info["type"] == "file" and not is_hidden(name[len(root) :])
    }
    return Found(system.unstrip_protocol(root), files)


def _version(info: dict[str, Any]) -> str:
    return str(next((info[key] for key in _VERSION_KEYS if info.get(key)), ""))


def _file_system(address: str) -> tuple[Any, str]:
    import fsspec

    options = {}
    if address.startswith("http"):
        from aiohttp import ClientTimeout

        # By default a download is abandoned after five minutes, however well it is going.
        patience = ClientTimeout(total=None, sock_connect=30, sock_read=120)
        options = {"client_kwargs": {"trust_env": True, "timeout": patience}}
    system, path = fsspec.url_to_fs(address, **options)
    return system, path


@contextmanager
def _reachable(address: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UserError(f"{address} needs a package that is not installed. {error}") from None
    except Exception as error:  # Each file system has errors of its own.
        cause = error.__cause__ or error
        raise UserError(
            f"{address} could not be read ({type(cause).__name__}: {cause}). Check the address, the "
            "connection and your right to read it, then run the command again; finished work is kept."
        ) from None
