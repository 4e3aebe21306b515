"""Finds a book's runs of entries: numbered, or marked with Q."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from erstwhile.synth.extract.lines import (
    asks,
    introduces,
    is_heading,
    sentence_ends,
)

ASKED, BARE, TITLED = "Q", "bare", "titled"
"""Styles of entry. The others are spelt as the mark after the number."""
LONGEST_QUESTION = 900
LONGEST_ENTRY = 20_000
_SKIPPED = 3
"""How many numbers a run may skip without further evidence."""
_LONGEST_SUBLIST = 40

_Q = r"[_*=]*(?:Q|Qu|Q(?i:ues|uest|uestion))"
_STOP_LOST = r"(?=[ ]_?(?:Wh[a-z]+|How|Name|Define|Give|Describe|Have)\b)"
_MARK = re.compile(
    rf"""\n[^\S\n]*
    (?:[A-Z][\w ,]{{2,40}}\.?(?:—|--)[ ]?(?=\(?\d))?                  # Geography.—(1)
    (?P<mark>[_*=†§\#]{{0,3}}[ ]?
        (?:(?:(?P<before>\d{{1,4}})[.)]?[ ]?)?(?P<asked>{_Q})          # 7. Q.
            (?:\.?[_*=]*[ ]?(?:(?P<after>\d{{1,4}})|[IVXLC]+(?=\.[ ]))[.:)]  # Q. 7.
            | [_*=]*[.:](?![ ]?[A-Z]\.)                               # Q., but not Q. E. D.
            | (?=—|--))
        | (?:(?:A|A(?i:ns|nswer))\.?[ ]?|No\.[ ])?                    # Ans. 7.
            (?P<open>\()?(?P<number>\d{{1,4}})(?P<close>\.?\)|\.(?!\d)|{_STOP_LOST}))  # 7. or (7) or 7)
        (?:[_*=]+(?=\s|—|--))?(?:\s?(?:—|--))?\s*
    )(?=\S)""",
    re.VERBOSE,
)
_AFTER_SENTENCE = r"(?:(?<=[.?!\"”’)_*=:] )|(?<=[.?!]  ))"
_RUN_IN_Q = re.compile(
    rf"{_AFTER_SENTENCE}\*?(?:(\d{{1,4}})\.? )?{_Q}(?:\.? ?(\d{{1,4}}))?[.:][_*=]*(?: |—|--)(?![A-Z]\.)"
)
_RUN_IN_NUMBER = re.compile(rf"(?:{_AFTER_SENTENCE}|(?<=; ))(\()?(\d{{1,4}})(\.?\)|\.|{_STOP_LOST}) (?=\S)")


@dataclass(slots=True)
class Entry:
    """`start` is where its mark begins, `body` where its words do, and `end` where the next entry does."""

    number: int | None
    style: str
    start: int
    body: int
    end: int


Run = list[Entry]


def marked_runs(text: str) -> list[Run]:
    """Runs of rising numbers, or of Q. marks. A list within an entry stays part of that entry."""
    marks = list(_marks(text))
    runs: list[Run] = []
    for place, mark in enumerate(marks):
        if (home := _home(text, runs, mark, marks[place + 1 : place + _LONGEST_SUBLIST])) is None:
            runs.append([mark])
        else:
            del runs[home + 1 :]
            runs[home].append(mark)
    runs = [run for before, run in pairwise([[], *runs]) if not _is_sublist(text, before, run)]
    return bounded(runs, len(text))


def opening(text: str, entry: Entry) -> str:
    return text[entry.body : min(entry.end, entry.body + LONGEST_QUESTION)].partition("\n\n")[0]


def is_asking(text: str, entry: Entry) -> bool:
    words = opening(text, entry)
    return entry.style == ASKED or any(asks(words[a:b]) for a, b in pairwise([0, *sentence_ends(words)[:3]]))


def bounded(runs: list[Run], size: int) -> list[Run]:
    entries = [entry for run in runs for entry in run]
    for entry, end in zip(entries, [*(entry.start for entry in entries[1:]), size], strict=False):
        entry.end = min(end, entry.body + LONGEST_ENTRY)
    return runs


def _marks(text: str) -> Iterator[Entry]:
    """The marks that open a line, and those that reflowing has run into the line before."""
    opening_lines = [_entry(found) for found in _MARK.finditer("\n" + text)]
    for mark, following in pairwise([*opening_lines, None]):
        limit = following.start if following else len(text)
        while mark:
            mark.end = min(limit, mark.body + LONGEST_ENTRY)
            run_in = _run_in(text, mark, following)
            mark.end = run_in.start if run_in else mark.end
            yield mark
            mark = run_in


def _entry(found: re.Match[str]) -> Entry:
    number = found["number"] or found["before"] or found["after"]
    style = ASKED if found["asked"] else (found["open"] or "") + (found["close"][-1:] or ".")
    return Entry(int(number) if number else None, style, found.start("mark") - 1, found.end() - 1, 0)


def _run_in(text: str, mark: Entry, following: Entry | None) -> Entry | None:
    if mark.style == ASKED or mark.number is None:
        found = _RUN_IN_Q.search(text, mark.body, mark.end)
        number = found and (found[1] or found[2])
        return found and Entry(int(number) if number else None, ASKED, found.start(), found.end(), 0)
    taken = following.number if following and following.style == mark.style else None
    if taken == mark.number + 1:
        return None
    listed = 0
    for found in _RUN_IN_NUMBER.finditer(text, mark.body, mark.end):
        number, style = int(found[2]), (found[1] or "") + (found[3][-1:] or ".")
        if number == listed + 1 and (listed or number == 1):
            listed = number
        elif style == mark.style and 0 < number - mark.number <= 2 and number != taken:
            return Entry(number, style, found.start(), found.end(), 0)
    return None


def _home(text: str, runs: list[Run], mark: Entry, ahead: list[Entry]) -> int | None:
    """Which of the latest runs a mark continues. Those after that one were lists inside an entry."""
    following = ahead[0] if ahead else None
    steps = {}
    for place in range(len(runs) - 1, max(-1, len(runs) - 8), -1):
        last = runs[place][-1]
        if last.style == mark.style and mark.start - last.body < LONGEST_ENTRY:
            steps[place] = _step(last, mark, following)
        if len(runs[place]) > _LONGEST_SUBLIST:
            break
    homes = [place for place, step in steps.items() if step and step <= _SKIPPED]
    top = len(runs) - 1
    if len(homes) > 1 and homes[0] == top and steps[homes[1]] == 1:
        outer = runs[homes[1]][-1]
        if not _is_headed(text, runs[homes[1] + 1][0]) and _leaves_list(text, outer, runs[top], mark, ahead):
            return homes[1]
    for place in homes:
        if (
            place == top
            or mark.style == ASKED
            or (mark.number or 0) > 10
            or not _is_headed(text, runs[place + 1][0])
        ):
            return place
    is_sure = following and mark.number is not None and following.number == mark.number + 1
    return top if steps.get(top) and is_sure else None


def _leaves_list(text: str, outer: Entry, inner: Run, mark: Entry, ahead: list[Entry]) -> bool:
    """Whether a number that could continue either a list or the run around it belongs to the run."""
    if is_asking(text, outer):
        return is_asking(text, mark) and not is_asking(text, inner[-1])
    rising = enumerate(ahead, (mark.number or 0) + 1)
    comes_again = next((later.number for due, later in rising if later.number != due), None) == mark.number
    return introduces(text[outer.body : outer.end]) and len(inner) > 1 and not comes_again


def _step(last: Entry, mark: Entry, following: Entry | None) -> int:
    """How far the numbers rise, or 0 if this one does not belong after the last."""
    if mark.number is None or last.number is None:
        return 1
    step = mark.number - last.number
    if mark.style == ASKED:
        return int(mark.number > 1 or mark.start - last.end > 0)
    # In 52, 55, 54 the second is a misprint.
    misprint = step > 1 and following and last.number < (following.number or 0) <= mark.number
    return 0 if misprint else max(0, step)


def heading_above(text: str, entry: Entry) -> str:
    return text[max(0, entry.start - 200) : entry.start].rstrip().rpartition("\n")[2]


def _is_headed(text: str, entry: Entry) -> bool:
    return is_heading(heading_above(text, entry))


def _is_sublist(text: str, before: Run, run: Run) -> bool:
    if not before or _is_headed(text, run[0]) or any(is_asking(text, entry) for entry in run[:3]):
        return False
    last = before[-1]
    is_answer = text.startswith("A", run[0].start) and run[0].number == last.number
    return last.end == run[0].start and (is_answer or introduces(text[last.body : last.end]))
