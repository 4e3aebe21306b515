"""Parts an entry into its question and its answer, and finds where the answer ends."""

import re
from itertools import pairwise
from typing import NamedTuple

from erstwhile.synth.extract.entries import ASKED, LONGEST_QUESTION, TITLED, Entry, Run, is_asking
from erstwhile.synth.extract.lines import (
    CLOSERS,
    EMPHASIS,
    asks,
    bids,
    introduces,
    is_aside,
    is_finished,
    is_heading,
    is_title,
    opens_question,
    sentence_ends,
)

_TAIL = r"[_*=]*(?:[.:,]|(?=—|--))(?:[_*=]+(?=\s|—|--))?\s*(?:—|--|-(?= ))?\s*"
_ANSWER = re.compile(rf"(?:(?<=[\s?—-])|(?<=\.))[_*=(\[]*A(?:ns|NS|nsw|nswer|NSWER){_TAIL}")
_INITIAL = re.compile(rf"(?:(?<=\n)|(?<=[?.\"”_*=] )|(?<=\?—)|(?<=\?--))[_*=]*A{_TAIL}(?<![,.])(?![DM]\.)")
_QUERY = re.compile(r"(?<=[.?!\"”] )[_*]*(?:Query|Note|NOTE|Remark)[_*]*\. ?(?:—|--)")
_BRACKETED = re.compile(r"\[(?:[A-Z][a-z]+\b[^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*)\]")
_LIST_ITEM = re.compile(
    r"[_*(]*(?:\d{1,2}(?:st|d|nd|rd|th)?|[a-z]|[IVX]+|First|Second|Third|Fourth|Fifth)(?:ly)?[.),]"
)
_CORRESPONDENT = re.compile(r"\?|\b(?:I|[Mm]y|[Pp]lease|[Kk]indly)\b")
_ITALIC = re.compile(r"([_*=]{1,2})([^_*=]{8,})\1[.?]?(?=\s|$)")
_UNPOINTED = re.compile(
    r"(?:What|Which|Who|Where|Why|How|When) (?:is|are|was|were|do|does|did|many) [^\n.?]{1,120}\.(?=\n|$)"
)
_METHOD = re.compile(r"\b(?:[Hh]ow|[Rr]ule|method|process)\b")
_FURTHER = re.compile(
    r"\W*(?:\w\) )?(?:Give|Name|Illustrate|Explain|Define|State|Describe|Tell|Mention|Locate)\b"
)
_NUMBERED = re.compile(r"\(?(\d{1,4})[.)] ")


class Pair(NamedTuple):
    """A question and its answer as the book has them. `place` counts entries, so that gaps show."""

    question: str
    answer: str
    spans: list[tuple[int, int]]
    place: int
    fault: str | None = None
    marked: bool = False


class Parts(NamedTuple):
    question: str
    answer: str
    marked: bool


def adjacent_pairs(text: str, run: Run) -> list[Pair]:
    """The pairs of a run whose answers follow their questions. A list of questions alone gives none."""
    if not any(is_asking(text, entry) for entry in run):
        return []
    bodies = [text[entry.body : entry.end] for entry in run]
    initials = run[0].style == ASKED or 2 * sum(
        bool(_INITIAL.search(body, 0, LONGEST_QUESTION)) for body in bodies
    ) > len(run)
    parts = [_parts(body, entry, initials) for body, entry in zip(bodies, run, strict=True)]
    # Some catechisms set question and answer close, and comment on them in the paragraphs below.
    close = [part for part in parts if part.marked and not part.question.endswith("\n\n")]
    commented = initials and 3 * sum("\n\n" in part.answer.strip() for part in close) > len(run)
    answers = [
        answer_in(part.answer, entry.number, commented) for part, entry in zip(parts, run, strict=True)
    ]
    answered = sum(bool(part.question and answer) for part, answer in zip(parts, answers, strict=True))
    habit = answered >= 2 and answered > 0.6 * len(run)
    pairs = []
    for place, (entry, part, answer) in enumerate(zip(run, parts, answers, strict=True)):
        if habit or (part.marked and answer and is_asking(text, entry)):
            fault = None if part.question and answer else "no answer" if part.question else "no question"
            question = part.question or bodies[place].partition("\n")[0]
            rest = entry.end - len(part.answer)
            end = max(
                rest, text.find(answer[-30:], rest + max(0, len(answer) - 30), entry.end) + len(answer[-30:])
            )
            step = place if entry.number is None else entry.number
            pairs.append(Pair(question.strip(), answer, [(entry.start, end)], step, fault, part.marked))
    return pairs


def answer_in(rest: str, number: int | None, one_paragraph: bool = False) -> str:
    """The text up to a heading, a note, or whatever else is not part of the answer."""
    kept: list[str] = []
    for paragraph in _BRACKETED.sub("", _QUERY.split(rest, 1)[0]).split("\n\n"):
        if not (paragraph := paragraph.strip()):
            continue
        due = not kept or introduces(kept[-1]) or paragraph[0].islower() or bool(_LIST_ITEM.match(paragraph))
        if not due and one_paragraph and is_finished(kept[-1]):
            break
        lines = paragraph.split("\n")
        before = [kept[-1] if kept else "", *lines]
        stop = next((n for n, line in enumerate(lines) if _ends(before[n], line, number)), len(lines))
        kept += ["\n".join(lines[:stop])] if stop else []
        if stop < len(lines):
            break
    while len(kept) > 1 and is_title(kept[-1]) and is_finished(kept[-2]):
        kept.pop()
    return "\n\n".join(kept)


def _ends(before: str, line: str, number: int | None) -> bool:
    if not before:
        return is_heading(line) and len(line) > 6 and not _LIST_ITEM.match(line)
    if introduces(before):
        return False
    # An entry whose number is misprinted, or a question that has none.
    numbered = _NUMBERED.match(line)
    stray = numbered and (asks(line[numbered.end() :]) or int(numbered[1]) > 20)
    unmarked = number is not None and line.rstrip(EMPHASIS).endswith("?") and opens_question(line)
    return bool(stray or unmarked or is_heading(line) or is_aside(line))


def _parts(body: str, entry: Entry, initials: bool) -> Parts:
    if entry.style == TITLED:
        query, _, reply = body.partition("\n\n" if "\n\n" in body.strip() else "\n")
        return Parts(query, reply, False) if _CORRESPONDENT.search(query) else Parts("", body, False)
    marks = (pattern.search(body, 0, LONGEST_QUESTION) for pattern in (_ANSWER, _INITIAL)[: 1 + initials])
    mark = min(filter(None, marks), key=re.Match.start, default=None)
    asked = _asked(body[:LONGEST_QUESTION])
    if mark and _belongs(mark, body, asked):
        question, answer = body[: mark.start()], body[mark.end() :].removeprefix(f"{entry.number}. ")
        if entry.number == 1 and re.search(r"\s2\. ", answer):
            answer = body[mark.end() :]
        return Parts(question, answer, True) if answer.strip() else Parts("", body, False)
    late = _ANSWER.match(body, len(body) - len(body[asked:].lstrip()))
    return Parts(body[:asked], body[late.end() if late else asked :], False)


def _belongs(mark: re.Match[str], body: str, asked: int) -> bool:
    """A mark far below the question is another question's, or closes a worked solution."""
    between = body[asked : mark.start()].rstrip(CLOSERS + "\n")
    if asked and len(between) > 150 and "=" in between and not between.endswith("?"):
        return False
    return not asked or body.count("\n\n", 0, mark.start()) <= 1 or introduces(body.partition("\n")[0])


def _asked(body: str) -> int:
    """Where the question ends: after a few sentences that set the scene, and all that ask."""
    body = body.partition("\n\n")[0]
    if italic := _ITALIC.match(body):
        has_its_line = body[italic.end() : italic.end() + 1] in "\n"
        if "?" in italic[0] or (is_finished(italic[2]) and (bids(italic[2]) or has_its_line)):
            return italic.end()
    if unpointed := _UNPOINTED.match(body):
        return unpointed.end()
    end = 0
    for number, (start, stop) in enumerate(pairwise([0, *sentence_ends(body)])):
        sentence = body[start:stop]
        if _goes_on_asking(body[:end], sentence):
            end = stop
        elif end or number >= 3 or sentence.lstrip(" ").startswith("\n"):
            break
    return end


def _goes_on_asking(so_far: str, sentence: str) -> bool:
    if sentence.rstrip(CLOSERS).endswith("?"):
        quoted = sentence.rstrip(EMPHASIS)[-1] != "?" and not opens_question(sentence) and not bids(sentence)
        return not (so_far and quoted)
    # Where an example follows on a line of its own, nothing shows where the answer begins.
    if re.search(r":(?:—|--)?\s*\n", sentence):
        return False
    # "How do we find the rate? Divide the interest by..."
    return bids(sentence) and not (_METHOD.search(so_far) and not _FURTHER.match(sentence))
