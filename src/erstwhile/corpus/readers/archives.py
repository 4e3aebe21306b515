"""Zip and tar files as sets of named members. Nothing is ever unpacked under a member's own name."""

import io
import posixpath
import tarfile
import zipfile
from typing import IO

from erstwhile.corpus.readers.streams import Allowance, damaged
from erstwhile.corpus.readers.unit import UnreadableError


class Zip:
    damage: UnreadableError | None = None

    def __init__(self, stream: IO[bytes], allowance: Allowance) -> None:
        try:
            self._file = zipfile.ZipFile(stream)
        except (NotImplementedError, ValueError) as error:
            raise damaged(error) from None
        members = [member for member in self._file.infolist() if not member.filename.endswith("/")]
        # zipfile never gives more than a member's declared size, so these sizes can be trusted.
        allowance.spend(sum(member.file_size for member in members))
        self._members = {_path(member.filename): member for member in members}
        self.names = sorted(self._members)

    def open(self, name: str) -> IO[bytes]:
        try:
            return self._file.open(self._members[name])
        except (RuntimeError, ValueError):
            raise UnreadableError(
                "it is encrypted, or packed by a rare method. Unpack it yourself."
            ) from None


class Tar:
    """The members of a truncated tar are still offered, up to the damage."""

    damage: UnreadableError | None = None

    def __init__(self, stream: IO[bytes], allowance: Allowance) -> None:
        self._file = tarfile.TarFile(fileobj=stream, errors="replace")
        self._members: dict[str, tarfile.TarInfo] = {}
        try:
            for member in self._file:
                if member.isfile():
                    self._members[_path(member.name)] = member
                    allowance.spend(member.size if member.issparse() else 0)
            stream.seek(self._file.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                self.damage = damaged("it stops before the mark that ends a tar file")
        except tarfile.TarError as error:
            self.damage = damaged(error)
        self.names = sorted(self._members)

    def open(self, name: str) -> IO[bytes]:
        return self._file.extractfile(self._members[name]) or io.BytesIO()


def _path(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")
