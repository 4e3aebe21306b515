"""Checkpoints: one safetensors file each, with a checksum. Nothing in one can run code."""

import json
import re
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import xxhash
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from erstwhile.artifacts import FORMAT, atomic
from erstwhile.errors import UserError
from erstwhile.progress import clock, say
from erstwhile.train.guard import Guard
from erstwhile.train.stream import Place

RETRY_SECONDS = 30
Mark = Literal["milestone", "stable"]
_NAME = re.compile(r"step-(\d+)(?:-(milestone|stable))?\.safetensors")


class Position(BaseModel):
    """All of a run's state that is not a tensor."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    place: Place = Place()
    guard: Guard = Guard()
    rate_scale: float = 1.0
    """On the whole schedule. An anneal starts lower, and each rollback halves it."""
    rollbacks: int = 0


class DamagedError(UserError):
    pass


@dataclass(frozen=True, order=True)
class Checkpoint:
    step: int
    path: Path
    mark: str | None

    def position(self) -> Position:
        return self._read(tensors=False)[0]

    def load(self) -> tuple[Position, dict[str, Any]]:
        return self._read(tensors=True)

    def _read(self, tensors: bool) -> tuple[Position, dict[str, Any]]:
        try:
            with safe_open(self.path, "pt") as file:
                header = file.metadata()
                position = Position.model_validate_json(header["position"])
                if not tensors:
                    return position, {}
                stored = [file.get_tensor(str(index)) for index in range(len(file.keys()))]
            if _checksum(header["position"], header["state"], stored) != header["checksum"]:
                raise ValueError("its checksum is wrong")
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"{self.path} is damaged ({error}).") from None
        return position, json.loads(header["state"], object_hook=lambda o: stored[o["$"]] if "$" in o else o)


def list_checkpoints(run: Path) -> list[Checkpoint]:
    """Oldest first."""
    found = ((_NAME.fullmatch(path.name), path) for path in (run / "checkpoints").glob("step-*"))
    return sorted(Checkpoint(int(name[1]), path, name[2]) for name, path in found if name)


def load_newest(run: Path) -> tuple[Position, dict[str, Any]]:
    for checkpoint in reversed(list_checkpoints(run)):
        try:
            return checkpoint.load()
        except DamagedError as error:
            say(f"{error} Falling back to the checkpoint before it.")
    raise UserError(f"{run} has no whole checkpoint. Restore one, or start again with another --out.")


def write_checkpoint(run: Path, position: Position, state: dict[str, Any], mark: Mark | None = None) -> None:
    tensors: list[Tensor] = []

    def set_aside(tensor: Tensor) -> dict[str, int]:
        tensors.append(tensor.contiguous())
        return {"$": len(tensors) - 1}

    header = {"position": position.model_dump_json(), "state": json.dumps(state, default=set_aside)}
    header |= {"checksum": _checksum(header["position"], header["state"], tensors), "erstwhile": str(FORMAT)}
    path = run / "checkpoints" / f"step-{position.step:08d}{f'-{mark}' if mark else ''}.safetensors"
    with atomic(path) as scratch:
        try:
            save_file({str(index): tensor for index, tensor in enumerate(tensors)}, scratch, header)
        except SafetensorError as error:
            raise OSError(f"{path} could not be written ({error})") from None


def _checksum(position: str, state: str, tensors: list[Tensor]) -> str:
    digest = xxhash.xxh3_64((position + state).encode())
    for tensor in tensors:
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


class Saver:
    """Writes in the background, one at a time, and prunes only once the new checkpoint is whole."""

    def __init__(self, run: Path, keep: int) -> None:
        self._run, self._keep = run, keep
        self._writer = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None
        self._unsaved: tuple[Position, dict[str, Any], Mark | None] | None = None
        self.seconds = 0.0
        """How long the last one took."""
        self.safe_until = 0.0
        """The training time that the last whole checkpoint holds."""

    def save(self, position: Position, state: dict[str, Any], mark: Mark | None) -> None:
        try:
            self.wait()
        except OSError as error:
            say(f"A checkpoint was not saved: {error}. The earlier ones are whole, and training goes on.")
        self._unsaved = unsaved = (position.model_copy(deep=True), state, mark)
        self._pending = self._writer.submit(self._write, *unsaved)

    def finish(self) -> None:
        """See the last checkpoint onto the disk, waiting for space as long as the unsaved work took."""
        try:
            self.wait()
        except OSError as error:
            assert self._unsaved is not None
            at_stake = self._unsaved[0].seconds - self.safe_until
            say(f"The last checkpoint was not saved: {error}. Free some space within {clock(at_stake)}.")
            deadline = time.monotonic() + at_stake
            while (left := deadline - time.monotonic()) > 0:
                time.sleep(min(left, RETRY_SECONDS))
                with suppress(OSError):
                    return self._write(*self._unsaved)
            raise

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _write(self, position: Position, state: dict[str, Any], mark: Mark | None) -> None:
        began = time.perf_counter()
        write_checkpoint(self._run, position, state, mark)
        stored = list_checkpoints(self._run)
        # One that lies ahead is damaged, or the run would have resumed from it.
        ahead = [checkpoint for checkpoint in stored if checkpoint.step > position.step]
        behind = [checkpoint for checkpoint in stored if checkpoint.step <= position.step]
        for checkpoint in [*ahead, *(old for old in behind[: -self._keep] if not old.mark)]:
            checkpoint.path.unlink()
        self.seconds, self.safe_until, self._unsaved = time.perf_counter() - began, position.seconds, None
