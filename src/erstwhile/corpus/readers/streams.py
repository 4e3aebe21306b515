"""Decompression, under limits that stop a bomb early."""

import bz2
import errno
import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from erstwhile.corpus.readers.settings import MB, ReadSettings
from erstwhile.corpus.readers.unit import UnreadableError

FREE_BYTES = 64 * MB
"""Any file may unpack to this much, however small it is."""
BUFFER_BYTES = 1 << 16


class BombError(Exception):
    """Unlike a fault in one member, this ends the reading of the outermost file."""


class Allowance:
    """How much more may be unpacked from one file, at all depths together."""

    def __init__(self, packed: int, settings: ReadSettings) -> None:
        self._ratio = settings.max_expansion
        self._left = FREE_BYTES + self._ratio * packed

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise self._refusal()

    def check_pace(self, unpacked: int, packed: int) -> None:
        if unpacked > FREE_BYTES + self._ratio * packed:
            raise self._refusal()

    def _refusal(self) -> BombError:
        return BombError(
            f"it unpacks to more than {self._ratio:g} times its size, as an archive bomb does. "
            "If it is sound, unpack it yourself or raise read.max_expansion."
        )


class _Metered(io.RawIOBase):
    def __init__(self, unpacked: Any, packed: IO[bytes], allowance: Allowance) -> None:
        self._unpacked, self._packed, self._allowance, self._size = unpacked, packed, allowance, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._unpacked.readinto(buffer)
        self._size += size
        self._allowance.spend(size)
        self._allowance.check_pace(self._size, self._packed.tell())
        return size


def decompressed(packed: IO[bytes], compression: str | None, allowance: Allowance) -> io.BufferedReader:
    unpacked: Any
    if compression is None:
        return buffered(packed)
    if compression == "zstd":
        import pyarrow as pa

        unpacked = pa.CompressedInputStream(packed, "zstd")
    else:
        unpacked = {"gzip": gzip, "bz2": bz2, "xz": lzma}[compression].open(packed)
    return io.BufferedReader(_Metered(unpacked, packed, allowance), BUFFER_BYTES)


def buffered(stream: IO[bytes]) -> io.BufferedReader:
    if isinstance(stream, io.BufferedReader):
        return stream
    return io.BufferedReader(cast(io.RawIOBase, stream), BUFFER_BYTES)


@contextmanager
def spooled(stream: IO[bytes]) -> Iterator[tuple[io.BufferedReader, UnreadableError | None]]:
    """A copy that can be read in any order, and the damage, if any, that cut it short."""
    with tempfile.TemporaryFile() as copy:
        damage = None
        try:
            with damage_explained():
                shutil.copyfileobj(stream, copy, BUFFER_BYTES)
        except UnreadableError as error:
            damage = error
        copy.seek(0)
        yield buffered(copy), damage


@contextmanager
def damage_explained() -> Iterator[None]:
    """Turn each library's word for a damaged file into ours."""
    try:
        yield
    except (PermissionError, FileNotFoundError) as error:
        raise UnreadableError(
            f"it cannot be opened ({error.strerror}). Check its permissions or its link."
        ) from None
    except (
        OSError,
        EOFError,
        UnicodeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EMFILE, errno.ENOMEM):
            raise  # The machine's fault, not the file's.
        raise damaged(error) from None


def damaged(detail: object) -> UnreadableError:
    reason = str(detail).strip().partition("\n")[0].rstrip(".:")[:200]
    return UnreadableError(f"it is corrupt or truncated ({reason}). Fetch it again, or remove it.")
