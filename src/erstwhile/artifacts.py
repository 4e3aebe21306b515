"""Outputs and their manifests: what made each one, from which inputs, and up to which year."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import xxhash
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from erstwhile.errors import UserError, require_path

FORMAT = 1
MANIFEST = "erstwhile.json"
LOCK = ".lock"
PARTIAL = ".partial"


class Vintage(BaseModel, frozen=True):
    """What is known about the age of an output. It passes from inputs to all that is made of them."""

    cutoff: int | None = None
    verified: bool = False
    """Whether all of the text went through a corpus build at this cutoff or an earlier one."""
    modern_model: bool = False
    """Whether a modern model wrote any of it."""
    later_inputs: tuple[str, ...] = ()
    """Inputs from after the cutoff that the user declared."""
    synthetic: bool = False
    """Whether any model, even a vintage one, wrote any of it."""

    @classmethod
    def of(cls, inputs: Mapping[str, "Vintage"], cutoff: int | None, allow_later: bool = False) -> Self:
        """The vintage of something made from named inputs. With no cutoff given, the first one sets it."""
        if cutoff is None:
            cutoff = next(iter(inputs.values())).cutoff
        later = [
            f"{name} (cutoff {vintage.cutoff})"
            for name, vintage in inputs.items()
            if cutoff is not None and vintage.cutoff is not None and vintage.cutoff > cutoff
        ]
        if later and not allow_later:
            raise UserError(
                f"The cutoff is {cutoff}, but {' and '.join(later)} may hold later text. Build it again "
                f"at {cutoff}, or declare it with the setting allow_later = true; the model card will say so."
            )
        return cls(
            cutoff=cutoff,
            verified=cutoff is not None and all(vintage.verified for vintage in inputs.values()),
            modern_model=any(vintage.modern_model for vintage in inputs.values()),
            synthetic=any(vintage.synthetic for vintage in inputs.values()),
            later_inputs=tuple(sorted({*later, *(n for v in inputs.values() for n in v.later_inputs)})),
        )

    def describe(self) -> str:
        stated = "" if self.cutoff is None else f" (stated as {self.cutoff})"
        notes = [f"cutoff {self.cutoff}" if self.verified else f"cutoff unverified{stated}"]
        notes += [f"includes later text: {name}" for name in self.later_inputs]
        notes += ["includes text written by a modern model"] * self.modern_model
        notes += ["includes synthetic text"] * (self.synthetic and not self.modern_model)
        return "; ".join(notes)


class Manifest(BaseModel):
    kind: str
    format: int = FORMAT
    vintage: Vintage
    settings: dict[str, Any]
    inputs: dict[str, str]
    """The fingerprint of each input, by its role."""
    fingerprint: str | None = None
    """Identifies the finished output. It is absent while the work is under way."""
    facts: dict[str, Any] = {}


def fingerprint(*values: object) -> str:
    """A digest of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def fingerprint_file(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or a new folder at. It becomes `path` only when whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # In a folder of its own, so that the scratch files of the writing library are cleared away with it.
    workshop = Path(tempfile.mkdtemp(PARTIAL, f".{path.name}.", path.parent))
    scratch = workshop / path.name
    try:
        yield scratch
        for written in scratch.rglob("*") if scratch.is_dir() else [scratch]:
            if written.is_file():
                with written.open("r+b") as file:
                    os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        remove(workshop)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def share(original: Path, copy: Path) -> None:
    """Copy a folder whose files never change. Where the disk allows it, they take no more room."""

    def link(source: str, target: str) -> None:
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)

    with atomic(copy) as scratch:
        shutil.copytree(original, scratch, copy_function=link, ignore=shutil.ignore_patterns(LOCK))
        remove(copy)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def manifest_path(output: Path) -> Path:
    """A folder holds its manifest; a file has it alongside."""
    return output / MANIFEST if output.is_dir() else output.with_name(f"{output.name}.{MANIFEST}")


def write_manifest(output: Path, manifest: Manifest) -> None:
    write_text(manifest_path(output), manifest.model_dump_json(indent=2) + "\n")


def find_manifest(output: Path) -> Manifest | None:
    path = manifest_path(output)
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"{output} was made by a newer Erstwhile. Upgrade to open it.")
        return Manifest.model_validate(stored)
    except (ValueError, ValidationError, KeyError, TypeError):
        raise UserError(f"{path} is damaged. Restore it, or make {output} again in a new place.") from None


def read_manifest(output: Path, kind: str) -> Manifest:
    """The manifest of a finished output of this kind."""
    manifest = find_manifest(require_path(output))
    if manifest is None or manifest.kind != kind:
        found = f"it holds a {manifest.kind}" if manifest else f"it has no {MANIFEST}"
        raise UserError(f"{output} is not a {kind}: {found}. Give the folder that --out named for a {kind}.")
    if manifest.fingerprint is None:
        raise UserError(f"The {kind} in {output} is unfinished. Run the command that began it again.")
    return manifest


class OutOfDateError(UserError):
    """A folder holds work that was made from other inputs or settings."""

    def __init__(self, path: Path, kind: str, changes: list[str]) -> None:
        super().__init__(
            f"{path} holds a different {kind}: {'; '.join(changes)}. "
            "Choose another --out, or pass --overwrite to replace it."
        )
        self.changes = changes


class Output:
    """A folder that this process has the sole use of."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest

    @property
    def finished(self) -> bool:
        return self.manifest.fingerprint is not None

    def finish(self, facts: Mapping[str, Any], content: str | None = None) -> Manifest:
        """Mark the work done. `content` is its fingerprint; by default, that of the request."""
        content = content or fingerprint(self.manifest.kind, self.manifest.settings, self.manifest.inputs)
        self.manifest = self.manifest.model_copy(update={"fingerprint": content, "facts": dict(facts)})
        write_manifest(self.path, self.manifest)
        return self.manifest


@contextmanager
def claim(
    path: Path,
    request: Manifest,
    *,
    overwrite: bool = False,
    keep: Collection[str] = (),
    amends: Callable[[Manifest], bool] = lambda earlier: False,
) -> Iterator[Output]:
    """Lock the folder for `request`. Earlier work on the same request stays, finished or not.

    Work on another request is refused, unless `overwrite` is set or it never got as far as a file.
    Then it is deleted, all but the entries named in `keep`: caches that check their own freshness.
    Unfinished work also stays if `amends` finds that the request changes only what lies ahead of it.
    """
    if path.is_file():
        raise UserError(f"{path} is a file, and a {request.kind} needs a folder. Choose another --out.")
    earlier = find_manifest(path) if path.is_dir() else None
    if path.is_dir() and _contents(path) and (earlier is None or earlier.kind != request.kind):
        held = f"a {earlier.kind}" if earlier else "other files"
        raise UserError(f"{path} already holds {held}. Choose a new or empty folder for the {request.kind}.")
    path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        for leftover in list(path.rglob(f".*{PARTIAL}")):
            remove(leftover)
        request = Manifest.model_validate_json(request.model_dump_json())
        earlier = find_manifest(path)
        changes = differences(earlier, request) if earlier else []
        if earlier and not changes:
            yield Output(path, earlier)
            return
        if earlier and earlier.fingerprint is None and amends(earlier):
            write_manifest(path, request)
            yield Output(path, request)
            return
        stale = [entry for entry in _contents(path) if entry.name not in keep]
        if stale and not overwrite:
            raise OutOfDateError(path, request.kind, changes)
        if earlier:
            # A kill during the clearing must not leave the remains looking finished or resumable.
            write_manifest(path, earlier.model_copy(update={"fingerprint": None, "inputs": {"clearing": ""}}))
        for entry in stale:
            remove(entry)
        write_manifest(path, request)
        yield Output(path, request)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0.2)  # Long enough to outlast a look by `is_in_use`.
    except Timeout:
        raise UserError(f"Another process is using {folder}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def is_in_use(folder: Path) -> bool:
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # Nobody is writing to a folder that is read-only.
        return False


def _contents(folder: Path) -> list[Path]:
    own = (MANIFEST, LOCK)
    return [entry for entry in folder.iterdir() if entry.name not in own and entry.suffix != PARTIAL]


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _changed_settings(before, after, f"{prefix}{name}.")
        elif before != after:
            yield f"{prefix}{name} was {json.dumps(before)}, now {json.dumps(after)}"


def differences(earlier: Manifest, request: Manifest) -> list[str]:
    changes = list(_changed_settings(earlier.settings, request.settings))
    if earlier.vintage != request.vintage:
        changes.append(f"it is of {earlier.vintage.describe()}, now {request.vintage.describe()}")
    roles = sorted(earlier.inputs.keys() | request.inputs.keys())
    changes += [f"its input '{r}' changed" for r in roles if earlier.inputs.get(r) != request.inputs.get(r)]
    return changes
