"""Matches a list of numbered questions with the list of answers that is printed apart from it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

from erstwhile.synth.extract.answers import Pair, answer_in
from erstwhile.synth.extract.entries import Entry, Run, heading_above, is_asking

LOOKED_AHEAD = 200
"""How many lists a key may stand after its questions."""
WINDOW = 6
"""How many entries on each side show whether the numbers have slipped."""

_ANNOUNCED = re.compile(
    r"\n\W{0,4}(?:[A-Z][A-Z .,]*)?(?:ANSWERS?|Answers|KEY|Key|SOLUTIONS|Solutions)\b[^\n?]{0,90}\n"
)
_PART = re.compile(r"\n\(([a-z])\) ")


class _List(NamedTuple):
    entries: dict[int, Entry]
    stems: dict[int, frozenset[str]]
    heading: frozenset[str]
    start: int
    end: int


def keyed_pairs(text: str, runs: Sequence[Run]) -> Iterator[list[Pair]]:
    """The pairs of each list of questions, given the runs whose answers do not follow at once."""
    runs = [run for run in runs if run[0].number is not None]
    asking = [2 * sum(is_asking(text, entry) for entry in run) > len(run) for run in runs]
    if not any(asking):
        return
    lists = [_listed(text, run) for run in runs]
    counts = Counter(stem for each in lists for stems in each.stems.values() for stem in stems)
    total = sum(len(each.stems) for each in lists) + 200
    weights = {stem: max(0.0, log(total / count) - 2) for stem, count in counts.items()}
    marked = [each.start - 1 for each in lists if re.match(r"A(?i:ns|\.)", text[each.start : each.start + 3])]
    announced = sorted(marked + [found.start() for found in _ANNOUNCED.finditer(text)])
    asked = [each.start for each, asks in zip(lists, asking, strict=True) if asks and len(each.entries) > 3]
    free = {place for place, asks in enumerate(asking) if not asks}
    for place in (place for place, asks in enumerate(asking) if asks):
        questions = lists[place]
        heading = _next(announced, questions.start, len(text))
        # A heading of answers that comes after further questions is theirs.
        limit = _next(announced, _next(asked, heading, len(text)), len(text))
        ahead = range(place + 1, place + LOOKED_AHEAD)
        candidates = [later for later in ahead if later in free and lists[later].start < limit]
        answers: dict[int, tuple[Entry, frozenset[str]]] = {}
        for chosen in _keys(questions, {later: lists[later] for later in candidates}, heading, weights):
            key = lists[chosen]
            rivals = (
                _evidence(lists[other], key, weights) for other in range(place + 1, chosen) if asking[other]
            )
            if max(rivals, default=0) > 2 * max(0, _evidence(questions, key, weights)) + 8:
                continue  # These questions have no key, and that one is a later list's.
            if max(key.entries) <= max(questions.entries) + 3:  # Else it goes on to answer the next list.
                free.remove(chosen)
            answers = {n: (entry, key.stems[n]) for n, entry in key.entries.items()} | answers
        if answers:
            yield _pairs(text, questions, answers, weights)


def _next(positions: list[int], after: int, default: int) -> int:
    place = bisect_right(positions, after)
    return positions[place] if place < len(positions) else default


def _listed(text: str, run: Run) -> _List:
    entries = {entry.number: entry for entry in run if entry.number is not None}
    stems = {
        n: _stems(text[e.body : min(e.end, e.body + 600)].partition("\n\n")[0]) for n, e in entries.items()
    }
    heading = heading_above(text, run[0])
    named = _stems(heading) - _stems("questions answers") if len(heading) < 100 else frozenset()
    return _List(entries, stems, named, run[0].start, run[-1].body)


def _stems(words: str) -> frozenset[str]:
    return frozenset(word[:5] for word in re.findall(r"[a-z]{4,}|\d{2,}", words.lower()))


def _shared(one: frozenset[str] | None, other: frozenset[str] | None, weights: dict[str, float]) -> float:
    """How much two entries have in common, in rare words, up to that of two such."""
    return min(8.0, sum(weights[stem] for stem in one & other)) if one and other else 0.0


def _evidence(questions: _List, key: _List, weights: dict[str, float]) -> float:
    """How much more the entries of one number have in common than those two apart."""
    return sum(
        _shared(stems, key.stems[n], weights) - _shared(stems, key.stems.get(n + 2 - 4 * (n > 2)), weights)
        for n, stems in questions.stems.items()
        if n in key.stems
    )


def _keys(
    questions: _List, candidates: dict[int, _List], heading: int, weights: dict[str, float]
) -> list[int]:
    """The key, then any further pieces of it. Words in common choose it; headings and order help."""
    scores = {}
    for place, key in candidates.items():
        numbers = questions.entries.keys() & key.entries.keys()
        if not numbers:
            continue
        evidence = _evidence(questions, key, weights)
        fit = len(numbers) / len(questions.entries.keys() | key.entries.keys())
        if key.start < heading:
            # With no heading to announce it, the words must show that it is a key.
            if fit > 0.7 and evidence > 6 + 0.5 * len(numbers):
                scores[place] = evidence
            continue
        named = bool(questions.heading) and questions.heading == key.heading
        misnamed = bool(questions.heading and key.heading) and not questions.heading & key.heading
        first = not any(heading < other.start < key.start for other in candidates.values())
        score = evidence + 8 * fit * (named + first) - 4 * misnamed - 0.5 * sum(p < place for p in candidates)
        if score > 4 + 0.2 * len(numbers) * (not (fit > 0.8 and (named or first))):
            scores[place] = score
    chosen: list[int] = []
    covered: set[int] = set()
    for place in sorted(scores, key=lambda place: -scores[place]):
        numbers = set(candidates[place].entries)
        if not chosen or (covered.isdisjoint(numbers) and min(abs(place - other) for other in chosen) <= 3):
            chosen.append(place)
            covered |= numbers
    return chosen


def _pairs(
    text: str, questions: _List, answers: dict[int, tuple[Entry, frozenset[str]]], weights: dict[str, float]
) -> list[Pair]:
    stems = {number: stems for number, (_, stems) in answers.items()}
    agreement = {
        shift: {n: _shared(asked, stems.get(n + shift), weights) for n, asked in questions.stems.items()}
        for shift in (-1, 0, 1)
    }

    def is_slipped(near: range) -> bool:
        before, level, after = (sum(agreement[shift].get(n, 0) for n in near) for shift in (-1, 0, 1))
        return max(before, after) > 2 * level + 14

    def has_slipped(n: int) -> bool:
        sides = range(n - WINDOW, n + 1), range(n, n + WINDOW + 1)
        is_sure = agreement[0][n] > max(agreement[-1][n], agreement[1][n]) + 2
        return not is_sure and any(map(is_slipped, sides))

    pairs = []
    for number, entry in questions.entries.items():
        question = answer_in(text[entry.body : entry.end], None).partition("\n\n")[0]
        found = answers[number][0] if number in answers else None
        answer = answer_in(text[found.body : found.end], None) if found else ""
        fault = "no answer" if not answer else "numbers out of step" if has_slipped(number) else None
        # Lettered parts below a question are further questions, which the key may pass over.
        if (part := _PART.search(question)) and part.start() > 15:
            question = question[: part.start()] if f"({part[1]})" not in answer else question
        spans = [(entry.start, entry.body + len(question))]
        spans += [(found.start, found.body + len(answer))] if found else []
        pairs.append(Pair(question, answer, spans, number, fault))
    return pairs
