"""The ledger: an entry for everything that a study did, only ever added to. Resuming is reading it."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from erstwhile.artifacts import find_manifest
from erstwhile.errors import UserError, require_path
from erstwhile.evals.records import Record, Records

FILE = "ledger.jsonl"
STUDY, NOISE, SWEEP = "study", "noise study", "depth sweep"
PROMOTED = "promoted"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self._records = folder, Records(folder / FILE)

    @classmethod
    def open(cls, folder: Path) -> Self:
        cure = "Give the folder that `research run --out` named."
        found = find_manifest(folder) if require_path(folder, cure).is_dir() else None
        if not found or found.kind not in (STUDY, NOISE, SWEEP):
            raise UserError(f"{folder} holds no study. {cure}")
        return cls(folder)

    def find(self, kind: str, name: object = "") -> Record | None:
        return self._records.kept.get(f"{kind} {name}".strip())

    def once(self, kind: str, name: object, work: Callable[[], Record]) -> Record:
        def entry() -> Record:
            return {"kind": kind} | work() | {"at": datetime.now(UTC).isoformat(timespec="seconds")}

        return self._records.once(f"{kind} {name}".strip(), entry)

    def entries(self, kind: str) -> list[Record]:
        return [entry for entry in self._records.kept.values() if entry["kind"] == kind]

    def verdicts(self) -> list[Record]:
        return [verdict for each in self.entries("round") for verdict in each["verdicts"]]

    def promotions(self) -> list[Record]:
        return [verdict for verdict in self.verdicts() if verdict["verdict"] == PROMOTED]
