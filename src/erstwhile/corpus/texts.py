"""The TEXT argument of a command: a built corpus, or a JSONL file taken as it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from erstwhile.artifacts import Vintage, find_manifest, fingerprint, fingerprint_file
from erstwhile.corpus.document import DEATH
from erstwhile.corpus.readers.columns import Roles
from erstwhile.corpus.readers.jsonl import read_rows
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.corpus.settings import Subject
from erstwhile.corpus.store import Corpus, Split
from erstwhile.errors import UserError, require_path
from erstwhile.settings import Settings

Score = Literal["ocr", "source_ocr", "tokenizability", "alphanumeric", "log_prior", "words"]

MIN_BYTES = 10_000


class Selection(Settings):
    """Part of a corpus."""

    subjects: tuple[Subject, ...] = ()
    """Only these subjects."""
    years: tuple[int, int] | None = None
    """Only documents from the first of these years to the second."""
    min_scores: dict[Score, float] = Field(default_factory=dict)
    """Only documents that score this much or more, such as { ocr = 0.9 }."""

    def conditions(self) -> dict[str, Any]:
        return self.model_dump(include=set(Selection.model_fields), exclude_defaults=True)

    @property
    def narrows(self) -> bool:
        return bool(self.conditions())


class Texts(ABC):
    path: Path
    fingerprint: str
    vintage: Vintage
    size: int
    """Bytes of training text."""
    holds_heldout_of: str | None = None
    """The fingerprint of a corpus whose held-out works were exported into this text."""

    @abstractmethod
    def read(self, split: Split = "train") -> Iterator[str]: ...

    def require_enough(self) -> None:
        if self.size < MIN_BYTES:
            raise UserError(
                f"{self.path} has {self.size:,} bytes of text, too little to train on. Add more: the least "
                f"is {MIN_BYTES:,} bytes, and a model that writes sentences needs a few million."
            )


class JsonlTexts(Texts):
    """Every row is training text. Nothing has checked its age, unless a corpus exported it."""

    def __init__(self, path: Path) -> None:
        self.path, self.fingerprint = path, fingerprint_file(path)
        self.size, years = 0, set()
        for text, year in self._rows():
            self.size += len(text.encode())
            years.add(year)
        exported = find_manifest(path)
        if exported and exported.fingerprint == self.fingerprint:
            self.vintage = exported.vintage
            if exported.settings.get("split") != "train":
                self.holds_heldout_of = exported.inputs.get("corpus")
        else:
            self.vintage = Vintage(cutoff=max(filter(None, years), default=None))

    def read(self, split: Split = "train") -> Iterator[str]:
        return (text for text, _ in (self._rows() if split == "train" else ()) if text)

    def _rows(self) -> Iterator[tuple[str, int | None]]:
        roles_of = lru_cache(maxsize=256)(Roles)
        for line, row in read_rows(self.path):
            roles = roles_of(tuple(row))
            text = row[roles["text"]] or "" if roles["text"] else None
            if not isinstance(text, str):
                raise UserError(
                    f'{self.path}, line {line}: the row has no string named "text" (its fields: '
                    f'{", ".join(row) or "none"}). Write each row as {{"text": "..."}}.'
                )
            try:
                dates = roles.dates(row, "row")
            except UnreadableError as error:
                raise UserError(f"{self.path}, line {line}: {error.cause}") from None
            yield text, max((date.latest for date in dates if date.basis != DEATH), default=None)


class CorpusTexts(Texts):
    def __init__(self, path: Path, selection: Selection) -> None:
        self.path, self._corpus, self._selection = path, Corpus(path), selection
        self.fingerprint, self.vintage = str(self._corpus.manifest.fingerprint), self._corpus.manifest.vintage
        if selection.narrows:
            self.fingerprint = fingerprint(self.fingerprint, selection.conditions())
        self.size = sum(self._column("bytes", "train"))

    def read(self, split: Split = "train") -> Iterator[str]:
        return self._column("text", split)

    def _column(self, name: str, split: Split) -> Iterator[Any]:
        import pyarrow.compute as pc

        chosen, (first, last) = self._selection, self._selection.years or (-9999, 9999)
        wanted = (pc.field("split") == split) & (pc.field("year") >= first) & (pc.field("year") <= last)
        if chosen.subjects:
            wanted &= pc.field("subject").isin(chosen.subjects)
        for score, least in chosen.min_scores.items():
            wanted &= pc.field(score) >= least
        for batch in self._corpus.batches(
            "documents", [name, "split", "year", "subject", *chosen.min_scores]
        ):
            yield from batch.filter(wanted)[name].to_pylist()


def open_texts(text: Path | Texts, selection: Selection | None = None) -> Texts:
    if isinstance(text, Texts):
        return text
    require_path(text, "Give a corpus folder or a JSONL file.")
    selection = selection or Selection()
    if text.is_dir() and find_manifest(text):
        return CorpusTexts(text, selection)
    cure = f"Make a corpus of it first: erstwhile corpus build {text} --cutoff YEAR --out corpus"
    if text.is_dir() and not any(text.iterdir()):
        raise UserError(f"{text} is an empty folder. Give a corpus folder or a JSONL file.")
    if text.is_dir() or text.suffix.lower() in {".txt", ".md", ".parquet", ".csv", ".gz", ".zst", ".zip"}:
        raise UserError(f"{text} is neither a corpus nor a plain JSONL file. {cure}")
    if selection.narrows:
        raise UserError(f"{text} has no subjects or scores to select by. {cure}")
    return JsonlTexts(text)
