"""The questions and answers in one book, as conversations."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from erstwhile.synth.extract.answers import Pair, adjacent_pairs
from erstwhile.synth.extract.context import is_dependent, refers_elsewhere
from erstwhile.synth.extract.entries import marked_runs
from erstwhile.synth.extract.found import Found
from erstwhile.synth.extract.keys import keyed_pairs
from erstwhile.synth.extract.lines import introduces, is_finished
from erstwhile.synth.extract.tidying import Tidier
from erstwhile.synth.extract.unmarked import unmarked_runs
from erstwhile.synth.rows import Rejection
from erstwhile.synth.settings import ExtractSettings

_FEWEST, _LEAST_SHARE = 20, 0.4
"""Unmarked pairs that are fewer than this, and fill less of their book, are an essay's or a poem's."""


def find_qa(text: str, settings: ExtractSettings) -> Iterator[Found]:
    tidy = Tidier(text)
    for pairs in _paired_runs(text):
        yield from _conversations(pairs, tidy, settings)


def _paired_runs(text: str) -> list[list[Pair]]:
    runs = marked_runs(text)
    adjacent = [adjacent_pairs(text, run) for run in runs]
    unanswered = [run for run, pairs in zip(runs, adjacent, strict=True) if 2 * len(pairs) <= len(run)]
    found = [*filter(None, adjacent), *keyed_pairs(text, unanswered)]
    # The further questions of a numbered entry look like unmarked ones.
    taken = sorted(pair.spans[0] for pairs in found for pair in pairs if not pair.fault)
    for run in unmarked_runs(text):
        before = ((entry, bisect_right(taken, (entry.body, len(text)))) for entry in run)
        free = [entry for entry, count in before if not count or taken[count - 1][1] <= entry.body]
        if 2 * len(free) > len(run) and (pairs := adjacent_pairs(text, free)):
            found.append(pairs)
    paired = [pair for pairs in found for pair in pairs if not pair.fault]
    covered = sum(end - start for pair in paired for start, end in pair.spans)
    if len(paired) < _FEWEST and covered < _LEAST_SHARE * len(text):
        found = [marked for pairs in found if (marked := [pair for pair in pairs if pair.marked])]
    return sorted(found, key=lambda pairs: pairs[0].spans)


def _conversations(pairs: list[Pair], tidy: Tidier, settings: ExtractSettings) -> Iterator[Found]:
    current: Found | None = None
    place = -2
    # Where a book closes its answers with a stop, one that has none was cut short.
    stopped = 4 * sum(is_finished(pair.answer) for pair in pairs) >= 3 * len(pairs)
    for pair in pairs:
        question, answer = " ".join(tidy(pair.question).split()), tidy(pair.answer)
        alone = Found([question, answer], pair.spans, _fault(pair, question, answer, stopped, settings))
        if not alone.rejection and is_dependent(question):
            if current and pair.place == place + 1 and len(current.turns) < 2 * settings.most_exchanges:
                current, place = Found(current.turns + alone.turns, current.spans + pair.spans), pair.place
                continue
            alone = alone._replace(
                rejection=Rejection("lacks its context", "it leans on an earlier question")
            )
        if alone.rejection:
            yield alone
            continue
        yield from filter(None, [current])
        current, place = alone, pair.place
    yield from filter(None, [current])


def _fault(
    pair: Pair, question: str, answer: str, stopped: bool, settings: ExtractSettings
) -> Rejection | None:
    if pair.fault or not re.search(r"\w", answer) or not re.search(r"\w", question):
        return Rejection("unpaired", pair.fault or "no words")
    if len(answer) > settings.longest_reply:
        return Rejection("too long", f"its reply has {len(answer):,} characters")
    if pointer := refers_elsewhere(question, answer):
        return Rejection("refers elsewhere", pointer)
    whole = is_finished(answer) or not stopped or re.fullmatch(r"[^\n]*[\d%][^\n]{0,12}", answer[-80:])
    if introduces(answer) or answer.endswith("-") or not whole:
        return Rejection("incomplete", f"the answer ends {answer[-30:]!r}")
    if introduces(question):
        return Rejection("incomplete", f"the question ends {question[-30:]!r}")
    return None
