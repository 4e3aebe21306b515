"""Questions that have neither number nor mark. Only their closeness tells them from rhetorical ones."""

import re
from collections import Counter
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from erstwhile.synth.extract.entries import BARE, LONGEST_QUESTION, TITLED, Entry, Run, bounded
from erstwhile.synth.extract.lines import CLOSERS, EMPHASIS, bids, is_title, opens_question, sentence_ends

_FURTHEST = 12
"""The most lines from one question of a run to the next."""
_UNQUOTED = re.compile(rf"(?:[IVXLC]+\. )?(?P<text>[{EMPHASIS}]*[A-Z].*)")
_SPEAKER = re.compile(
    r"(?!\W*_?(?i:yes|no|a|ans|answer)\b)[_*]*(?:[A-Z]\w*\.? ){0,2}[A-Z]\w*[_*]*[.:][_*]*\s"
)
_PERSONAL = re.compile(r"\b(?:[Tt]hou|thee|thy|[Ss]he|[Hh]e|her|him|me)\b")


class _Line(NamedTuple):
    number: int
    start: int
    text: str


def unmarked_runs(text: str) -> list[Run]:
    if text.count("?") < 4:
        return []
    lines = [_Line(n, line.start(), line[0]) for n, line in enumerate(re.finditer(r"[^\n]+", text))]
    groups: list[list[_Line]] = []
    for line in lines:
        if ("?" in line.text or bids(line.text)) and (found := _UNQUOTED.match(line.text)):
            question = _Line(line.number, line.start + found.start("text"), found["text"])
            if _stands_alone(question.text) or _runs_in(question.text) or _is_titled(line, lines):
                if not groups or line.number - groups[-1][-1].number > _FURTHEST:
                    groups.append([])
                groups[-1].append(question)
    runs = (_under_titles(group, lines) or _catechism(group, lines) for group in groups if len(group) > 3)
    return bounded(list(filter(None, runs)), len(text))


def _stands_alone(line: str) -> bool:
    if len(line) > LONGEST_QUESTION or (_SPEAKER.match(line) and not bids(line)):
        return False
    emphasised = line[0] in EMPHASIS and line.rstrip(".?")[-1] in EMPHASIS and "?" in line
    ordered = bids(line) and len(line) < 150 and sentence_ends(line) == [len(line)]
    return emphasised or ordered or line.rstrip(EMPHASIS).endswith("?")


def _runs_in(line: str) -> bool:
    ends = sentence_ends(line[:300])
    return bool(ends) and line[: ends[0]].rstrip(CLOSERS).endswith("?") and opens_question(line)


def _is_titled(line: _Line, lines: list[_Line]) -> bool:
    above = lines[line.number - 1].text if line.number else "?"
    return "?" not in above and is_title(above) and not is_title(line.text)


def _under_titles(group: list[_Line], lines: list[_Line]) -> Run:
    """Answers to correspondents: a title of its own, a paragraph that asks, and the reply."""
    titles = [lines[line.number - 1].text for line in group if _is_titled(line, lines)]
    if len(set(titles)) < max(8, 0.7 * len(group)):
        return []
    return [
        Entry(None, TITLED, lines[line.number - 1].start, line.start, 0)
        for line in lines[group[0].number : group[-1].number + _FURTHEST]
        if _is_titled(line, lines)
    ]


def _catechism(group: list[_Line], lines: list[_Line]) -> Run:
    alone = [line for line in group if _stands_alone(line.text)]
    run = [line for line in group if _stands_alone(line.text) or _runs_in(line.text)]
    if 4 * len(alone) > 3 * len(run):
        # Where questions have lines of their own, one that opens the next paragraph is the answerer's.
        asked = {line.number for line in alone}
        run = [line for line in run if line.number in asked or line.number - 1 not in asked]
    replies = [lines[min(line.number + 1, len(lines) - 1)].text + "\n" for line in run]
    speakers = Counter(found[0] for reply in replies if (found := _SPEAKER.match(reply)))
    if len(run) < 4 or 2 * sum(n for name, n in speakers.items() if n > 1 or name.isupper()) > len(run):
        return []
    gaps = [after.number - before.number for before, after in pairwise(run)]
    questions = [line.text.partition("?")[0] for line in run]
    # Stories and verse ask in bursts too, but of people, and not for long.
    personal = sum(bool(_PERSONAL.search(question)) for question in questions)
    plain = sum(opens_question(question) or bids(question) for question in questions)
    regular = max(gaps) <= 2 and plain == len(run) and not personal
    lasting = len(run) >= 10 and median(gaps) <= 4 and 2 * personal < len(run) < 1.5 * plain
    if not (regular or lasting):
        return []
    return [Entry(None, BARE, lines[line.number].start, line.start, 0) for line in run]
