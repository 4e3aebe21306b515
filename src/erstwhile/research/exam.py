"""The study's fixed held-out text: one half that decides, and one that stays sealed until the end."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import xxhash

from erstwhile.artifacts import atomic, fingerprint, fingerprint_file
from erstwhile.corpus.store import Split
from erstwhile.corpus.texts import Texts, open_texts
from erstwhile.errors import UserError
from erstwhile.evals.bpb import MIN_DOCUMENTS, SEEN, heldout_split
from erstwhile.evals.records import Record, write_records
from erstwhile.evals.training_text import shingles_of
from erstwhile.items.builtin import read_items
from erstwhile.research.settings import Plan
from erstwhile.synth.importing import read_rows
from erstwhile.synth.rows import conversation
from erstwhile.tokenizer.prepare import split_passages
from erstwhile.words import Index

T = TypeVar("T")
Half = Literal["deciding", "sealed"]
HALVES: tuple[Half, ...] = ("deciding", "sealed")

PASSAGE_CHARS = 2000
SHARE, MOST_CHARS = 0.1, 32_000_000
"""Of a text that holds nothing out, this much is set aside."""
LEAST_WORKS = 4
QUOTED = 0.02
"""A passage with this share of held-out wording is not trained on."""


def _lot(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


class Overlap:
    """Finds some works in other text, whatever cleaning has done to case, punctuation and lines."""

    def __init__(self, works: Sequence[str]) -> None:
        self._index = Index(np.unique(np.concatenate([shingles_of(work) for work in (*works, "")])))
        self._whole = set(map(_lot, works))

    def share(self, text: str) -> float:
        if _lot(text) in self._whole:
            return 1.0
        shingles = shingles_of(text)
        return float((self._index.find(shingles) >= 0).mean()) if len(shingles) else 0.0


class Exam:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def fingerprint(self) -> str:
        return fingerprint([fingerprint_file(file) for file in sorted(self.folder.iterdir())])

    def require_intact(self, expected: str) -> None:
        if not self.folder.is_dir() or self.fingerprint != expected:
            raise UserError(
                f"The held-out text in {self.folder} has been changed. Delete that folder and run the "
                "command again, which makes it anew."
            )

    def rows(self, name: str) -> list[Record]:
        path = self.path(name)
        return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.jsonl"

    def wording(self) -> list[str]:
        """All that chat data must not repeat."""
        chats = [row["messages"] for half in HALVES for row in self.rows(f"{half}-replies")]
        passages = [row["text"] for half in HALVES for row in self.rows(half)]
        return [*passages, *(message["content"] for chat in chats for message in chat)]


class Without(Texts):
    """All of a text but the exam's works. Other filters hold out other works, so no split is trusted."""

    def __init__(self, texts: Texts, exam: Exam) -> None:
        self._texts, self._exam = texts, exam
        self.path, self.vintage, self.size = texts.path, texts.vintage, texts.size
        self.fingerprint = fingerprint(texts.fingerprint, exam.fingerprint)

    def read(self, split: Split = "train") -> Iterator[str]:
        if split != "train":
            return
        overlap, left = Overlap([row["text"] for row in self._exam.rows("works")]), 0
        for text in chain(self._texts.read("train"), self._texts.read("heldout")):
            if (share := overlap.share(text)) >= SEEN:
                continue
            passages = split_passages(text, PASSAGE_CHARS)
            kept = "".join(each for each in passages if overlap.share(each) < QUOTED) if share else text
            left += len(kept)
            yield kept
        if left < 2 * PASSAGE_CHARS:
            raise UserError(
                f"Next to nothing of {self.path} is left without the held-out text, which it repeats. Give "
                "more varied text, or name other text in research.heldout."
            )


def set_exam(folder: Path, plan: Plan, texts: Texts | None) -> None:
    """Done once, from the first baseline's text."""
    if folder.exists():
        return
    given = plan.research.heldout
    source = open_texts(given) if given else texts
    with atomic(folder) as scratch:
        scratch.mkdir()
        exam = Exam(scratch)
        if source:
            works = list(_at_most(source.read(heldout_split(source) if given else "heldout")))
            _write_passages(exam, works if works or given else _set_aside(source), plan, source.path)
        if plan.finetune:
            _write_replies(exam, plan.research.conversations)


def _at_most(works: Iterable[str]) -> Iterator[str]:
    size = 0
    for work in works:
        yield work
        if (size := size + len(work)) >= MOST_CHARS:
            return


def _set_aside(texts: Texts) -> list[str]:
    """Whole documents, drawn by a hash of their text. Of a few long ones, the ends."""
    room, chosen = min(SHARE * texts.size, MOST_CHARS), set()
    for lot, size in sorted({(_lot(text), len(text)) for text in texts.read()}):
        if size <= room:
            chosen.add(lot)
            room -= size
    if len(chosen) >= LEAST_WORKS and room < min(SHARE * texts.size, MOST_CHARS) / 2:
        return list(dict.fromkeys(text for text in texts.read() if _lot(text) in chosen))
    share = min(SHARE, MOST_CHARS / texts.size)
    return [text[text.find(" ", int((1 - share) * len(text))) :] for text in texts.read()]


def _halves(items: Sequence[T], sizes: Sequence[int]) -> tuple[Sequence[T], Sequence[T]]:
    """Neighbours stay together, since they may be parts of one book."""
    middle = 1 + int(np.abs(np.cumsum(sizes[:-1]) - sum(sizes) / 2).argmin())
    return items[:middle], items[middle:]


def _write_passages(exam: Exam, works: Sequence[str], plan: Plan, source: Path) -> None:
    if (size := sum(map(len, works))) < 500:
        raise UserError(f"{source} gives {size} characters of held-out text, too few to score. Add more.")
    write_records(exam.path("works"), ({"text": work} for work in works))
    chars = min(PASSAGE_CHARS, size // 10)
    parts = works if len(works) > 1 else list(split_passages(works[0], chars))
    deciding, sealed = _halves(parts, [len(part) for part in parts])
    used = Overlap(deciding)
    for half, own in zip(HALVES, (deciding, sealed), strict=True):
        passages = [(n, passage) for n, work in enumerate(own) for passage in split_passages(work, chars)]
        if half == "sealed":
            passages = [(n, passage) for n, passage in passages if used.share(passage) < SEEN]
        if not passages:
            raise UserError(f"The held-out text of {source} only repeats itself. Give more varied text.")
        passages.sort(key=lambda each: _lot(each[1]))
        fitting = np.cumsum([len(passage) for _, passage in passages]) <= plan.research.heldout_mb * 1e6
        passages = passages[: max(MIN_DOCUMENTS, int(fitting.sum()))]
        by_work = len({n for n, _ in passages}) >= MIN_DOCUMENTS
        rows = ({"unit": n if by_work else at, "text": text} for at, (n, text) in enumerate(passages))
        write_records(exam.path(half), rows)


def _write_replies(exam: Exam, given: Path | None) -> None:
    built_in = (conversation(*item.fields) for item in read_items("replies"))
    spelled = {
        json.dumps(chat) for chat in ((row.messages for row in read_rows(given)) if given else built_in)
    }
    if len(spelled) < 4:
        raise UserError(f"{given} has {len(spelled)} conversations, too few to score. Give four or more.")
    chats = [json.loads(chat) for chat in sorted(spelled, key=_lot)[:1000]]
    for half, own in zip(HALVES, _halves(chats, [1] * len(chats)), strict=True):
        write_records(exam.path(f"{half}-replies"), ({"messages": chat} for chat in own))
