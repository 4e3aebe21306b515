"""The checks that no pattern in a task's file could make."""

import re
from collections import Counter

from erstwhile.synth.engine.caller import RejectedError

UNSEEN = "needs the unseen passage"
LEAST_STOCK, STOCK_SHARE, STOCK_WORDS = 3, 0.01, 4
COPIED_WORDS, LOOP_WORDS, STEM_LETTERS = 9, 5, 5
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_THE_TEXT = re.compile(
    r"\b(?:(?:the|this|that) (?:above |given )?(?:passage|excerpt|extract|text|paragraph|narrator|speaker"
    r"|(?:writer|author|story|book|article|account|chapter)(?! (?:of )?(?-i:[A-Z\"“])))"
    r"|(?:described|mentioned|discussed|stated|referred to)(?: here| above|\?|$)"
    r"|as (?:described|mentioned))(?!\w)",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[\w,;] )[\"“]?(?!I\b)[A-Z][a-zA-Z]|\b\d{3,4}\b")
_POINTER = re.compile(
    r"^(?:\S+ ){0,4}?(?:do|does|did|is|are|was|were|has|have|will|would|can|should|about|describe|explain) "
    r"(?:he|she|they|his|her|their|him|them|this|these)\b",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(?:was|were|did|had|happened|became)\b", re.IGNORECASE)
_SOMEBODY = re.compile(
    r"\bthe (?:old |young |little )?(?:man|woman|boy|girl|lady|gentleman|captain|king|queen|doctor|stranger"
    r"|colonel|general|prisoner|hero|heroine|character|protagonist)\b(?! (?:who|that|of an?)\b)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"^[ \t*#\d.)-]*(q(?:uestion)?|a(?:nswer)?) ?\d*\**[:.]\**[ \t]*", re.IGNORECASE | re.MULTILINE
)
_LAST_SENTENCE = re.compile(r".*[.?!][\"”’']?(?=\s|\Z)", re.DOTALL)
_SMALL_WORD = re.compile(
    r".{1,3}|what|which|when|where|whom|whose|that|this|these|those|there|they|their|them|with|from|into|upon"
    r"|have|does|were|been|being|will|would|shall|should|could|must|about|some|such|than|then|tell|your"
)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _stems(text: str) -> set[str]:
    words = (word for word in words_of(text) if not _SMALL_WORD.fullmatch(word))
    return {word.removesuffix("s")[:STEM_LETTERS] for word in words}


def share_within(text: str, source: str) -> float:
    """How many of a text's telling words the source has too."""
    own = _stems(text)
    return len(own & _stems(source)) / len(own) if own else 1.0


def _runs(text: str, length: int) -> list[tuple[str, ...]]:
    words = words_of(text)
    return list(zip(*(words[start:] for start in range(length)), strict=False))


def bare(text: str) -> str:
    """One line, without the label and the quotation marks that models put around it."""
    text = " ".join(_LABEL.sub("", text, count=1).split()).strip("* ")
    return text[1:-1] if re.fullmatch(r'["“][^"“”]*["”]', text) else text


def needs_the_passage(question: str, opens: bool = True) -> bool:
    """Whether it asks about a text, or about some particular thing that it never names."""
    if _THE_TEXT.search(question):
        return True
    if not opens or _NAME.search(question):
        return False
    particular = _PAST.search(question) and re.search(r"\bthe\b", question, re.IGNORECASE)
    return bool(particular or _POINTER.search(question) or _SOMEBODY.search(question))


def question_for(reply: str, answer: str, opens: bool = True) -> str:
    """The question in a reply, if `answer` could be given to it by somebody who has seen nothing else."""
    question = bare(reply)
    if question[-1:] not in ("?", ".") or question.count("?") > 2:
        raise RejectedError("not a question")
    if needs_the_passage(question, opens):
        raise RejectedError(UNSEEN)
    if opens and not share_within(question, answer):
        raise RejectedError("not about the answer")
    if share_within(answer, question) > 0.8 or {*_runs(question, COPIED_WORDS)} & {
        *_runs(answer, COPIED_WORDS)
    }:
        raise RejectedError("gives the answer away")
    return question


def labelled_pairs(reply: str) -> list[tuple[str, str]]:
    """Each "Question:" that an "Answer:" follows."""
    parts = _LABEL.split(reply)[1:]
    marks, texts = [label[0].lower() for label in parts[::2]], [bare(text) for text in parts[1::2]]
    pairs = [(texts[at], texts[at + 1]) for at in range(len(marks) - 1) if marks[at : at + 2] == ["q", "a"]]
    if pairs := [pair for pair in pairs if all(pair)]:
        return pairs
    raise RejectedError("not in the form asked for")


def require_same_facts(new: str, old: str, least_share: float) -> None:
    numbers = [{number.replace(",", "") for number in _NUMBER.findall(text)} for text in (old, new)]
    if numbers[0] - numbers[1]:
        raise RejectedError("changes a number")
    if share_within(old, new) < least_share:
        raise RejectedError("strays from the original")


def require_no_loop(text: str) -> None:
    runs = _runs(text, LOOP_WORDS)
    if len(set(runs)) < 0.85 * len(runs):
        raise RejectedError("repeats itself")


def is_copied(text: str, source: str) -> bool:
    """Whether most of it stands in the source word for word."""
    runs = {*_runs(text, COPIED_WORDS)}
    return len(runs & {*_runs(source, COPIED_WORDS)}) > len(runs) / 2


def whole_sentences(text: str) -> str:
    if found := _LAST_SENTENCE.match(text):
        return found[0].strip()
    raise RejectedError("no whole sentence")


class StockPhrases:
    """No opening may come to stand for more than a small share of a set's questions."""

    def __init__(self) -> None:
        self._openings: Counter[tuple[str, ...]] = Counter()
        self._count = 0

    def admit(self, question: str) -> bool:
        opening = tuple(words_of(question)[:STOCK_WORDS])
        if self._openings[opening] >= max(LEAST_STOCK, STOCK_SHARE * self._count):
            return False
        self._openings[opening] += 1
        self._count += 1
        return True
