"""What every row must pass, whatever made it: the cutoff, the detector, no copy, no evaluation item."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from erstwhile.corpus.check import check_items
from erstwhile.corpus.items import Item, read_items
from erstwhile.errors import require_path
from erstwhile.synth.rows import GIBBERISH, LATER, Rejection, Row
from erstwhile.synth.settings import ScreenSettings

Judged = tuple[Row, Rejection | None]

SHORTEST_QUOTED, SHARED_RUN = 5, 10
"""In words. A shorter item counts only as a whole prompt, and a longer one by any run of its words."""
_WORD = re.compile(r"[^\W_]+")
_UNSPOKEN = str.maketrans("", "", " \t\n\xa0.,;:!?'\"‘’“”_()[]—–-")


def screen(
    rows: Iterable[Row | Judged], cutoff: int | None, settings: ScreenSettings, evaluation: Iterable[str] = ()
) -> Iterator[Judged]:
    """Each row in order, with the reason if it is dropped. `evaluation` adds to the settings' items."""
    items = _Evaluation(chain(evaluation, texts_in(settings.evaluation)))
    judged = ((row, None) if isinstance(row, Row) else row for row in rows)
    judged = ((row, fault or _postdated(row, cutoff) or items.find(row)) for row, fault in judged)
    return _without_copies(judged if cutoff is None else _in_period(judged, cutoff, settings))


def texts_in(files: Sequence[Path]) -> Iterator[str]:
    for path in files:
        require_path(path, "Check the setting `evaluation` and the working directory.")
        for item in read_items(path):
            for name, text in item.fields:
                yield from [text] if name else text.splitlines()


def wording(*texts: str) -> int:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return hash(tuple(text.casefold().translate(_UNSPOKEN) or text for text in texts))


def _postdated(row: Row, cutoff: int | None) -> Rejection | None:
    late = cutoff is not None and row.year is not None and row.year > cutoff
    return Rejection("after the cutoff", f"dated {row.year}") if late else None


def _in_period(judged: Iterable[Judged], cutoff: int, settings: ScreenSettings) -> Iterator[Judged]:
    def item(row: Row, fault: Rejection | None) -> Item:
        exempt = "user" if row.category in (GIBBERISH, LATER) else None
        turns = [(turn["role"], turn["content"]) for turn in row.messages if turn["role"] != exempt]
        return Item("", [] if fault else turns, (row, fault))

    for checked, findings in check_items((item(*each) for each in judged), cutoff, settings.anachronisms):
        row, fault = checked.row
        yield (
            row,
            Rejection("anachronism", f"{findings[0].reason}: {findings[0].text}") if findings else fault,
        )


def _without_copies(judged: Iterable[Judged]) -> Iterator[Judged]:
    """System turns do not count: sets repeat one exchange under thousands of them."""
    first: dict[int, int] = {}
    for row, fault in judged:
        if not fault:
            number = len(first) + 1
            original = first.setdefault(wording(*row.prompts, *row.replies), number)
            fault = Rejection("duplicate", f"a copy of kept row {original}") if original != number else None
        yield row, fault


class _Evaluation:
    """Items of evaluations, which no row may repeat."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._whole: set[int] = set()
        self._runs: set[int] = set()
        self._short: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
        for text in texts:
            words = _words(text)
            self._whole.add(wording(text))
            self._runs.update(map(hash, _runs(words, SHARED_RUN)))
            if SHORTEST_QUOTED <= len(words) < SHARED_RUN:
                self._short.setdefault(words[:SHORTEST_QUOTED], set()).add(words)

    def find(self, row: Row) -> Rejection | None:
        for turn in row.messages if self._whole else ():
            if shared := self._shared(turn["content"], turn["role"] == "user"):
                return Rejection("evaluation item", shared)
        return None

    def _shared(self, text: str, is_prompt: bool) -> str | None:
        if is_prompt and wording(text) in self._whole:
            return text
        words = _words(text)
        if not self._runs.isdisjoint(map(hash, _runs(words, SHARED_RUN))):
            return " ".join(next(run for run in _runs(words, SHARED_RUN) if hash(run) in self._runs))
        if self._short.keys().isdisjoint(_runs(words, SHORTEST_QUOTED)):
            return None
        for start, opening in enumerate(_runs(words, SHORTEST_QUOTED)):
            for item in self._short.get(opening, ()):
                if words[start : start + len(item)] == item:
                    return " ".join(item)
        return None


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def _runs(words: tuple[str, ...], length: int) -> Iterator[tuple[str, ...]]:
    if len(words) < length:
        return iter(())
    return zip(*(words[start:] for start in range(length)), strict=False)
