"""The dialogue of plays and novels. Every turn is cut from the text, and no letter of it is changed."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from erstwhile.synth.extract.found import Found
from erstwhile.synth.extract.lines import is_heading
from erstwhile.synth.rows import Rejection
from erstwhile.synth.settings import ExtractSettings

_NAME = r"(?:\d\.? )?[A-Z][\w'’]*(?:\.? [A-Za-z][\w'’]*){0,2}"
# The TEI reader sets speakers in bold. Plain texts have them in italics or in capitals.
_SPEAKER = re.compile(
    rf"\*\*(?P<bold>[^*\n]{{1,40}})\*\*\s|_(?P<italic>{_NAME})(?:[.:]_|_[.:])\s"
    r"|(?P<capitals>[A-Z]{2,}(?:\.? [A-Z]+){0,2})(?:[.:]\s|[.:]?$)"
)
_NO_SPEAKER = re.compile(
    r"(?i:act|scene|chap(?:ter)?|book|part|note|fig|sec(?:tion)?|lesson|letter|plate|table|art(?:icle)?|rule"
    r"|ans(?:wer)?|ques(?:tion)?|example|prop(?:osition)?|exp(?:eriment)?)\b|[IVXLC]+$"
)
_DIRECTION = re.compile(r"\[[^\[\]]*\]?|\(_[^()]*_\.?\)|_\([^()]*\)_")
_MOVES = re.compile(r"\W*(?:Enter|Re-enter|Exit|Exeunt)\b", re.IGNORECASE)
_MARKS = (('"', '"'), ("“", "”"), ("‘", "’"), ("'", "'"))
_SAID = (
    "said|asked|cried|replied|answered|returned|exclaimed|inquired|observed|continued|added|rejoined"
    "|whispered"
)
_PERSON = r"(?:(?:Mrs?|Dr)\.? )?[A-Z][a-z]+(?: [A-Z][a-z]+)?"
_ATTRIBUTION = re.compile(
    rf"(?:{_SAID}) (I\b|{_PERSON})|\b(I|(?!S?[Hh]e |The[yn]? |And |But ){_PERSON}) (?:{_SAID})"
)
_SAYS = re.compile(rf"[\"”’'] (?:\w+\.? ){{0,3}}(?:{_SAID}|says)\b")
_UNSPOKEN = re.compile(r"\b(?:thought|wrote|ran|read|to (?:him|her|my)self)\b")
_LONGEST_NARRATION = 200
"""A paragraph with more narration than this may hold two speakers, or a lapse of time."""


class _Turn(NamedTuple):
    speaker: str | None
    pieces: list[tuple[int, int]]


def find_dialogue(text: str, settings: ExtractSettings) -> Iterator[Found]:
    paragraphs = [(found.start(), found[0]) for found in re.finditer(r"[^\n]+(?:\n[^\n]+)*", text)]
    for turns in (_speeches(text), _quoted(paragraphs)):
        for spoken, scene in groupby(turns, bool):
            for exchange in _between_two([turn for turn in scene if turn]) if spoken else ():
                yield from _conversations(text, exchange, settings)


def _speeches(text: str) -> Iterator[_Turn | None]:
    """A play's speeches. None parts those that do not answer one another."""
    lines = [(line, _SPEAKER.match(line[0])) for line in re.finditer(r"[^\n]+", text)]
    names = [
        found and (found["bold"] or found["italic"] or found["capitals"]).strip(".: ") for _, found in lines
    ]
    counts = Counter(name for name in names if name and not _NO_SPEAKER.match(name))
    regulars = {name: count for name, count in counts.items() if count > 1}
    # A dictionary's headwords look like speakers, but do not come back.
    if len(regulars) < 2 or sum(regulars.values()) < max(0.7 * counts.total(), 0.05 * len(lines)):
        return
    bold = {name for name, (_, found) in zip(names, lines, strict=True) if found and found["bold"]}
    cast = regulars.keys() | (bold & counts.keys())
    turn = None
    for (line, found), name in zip(lines, names, strict=True):
        if name and found and name in cast:
            yield from filter(None, [turn])
            turn = _Turn(name.lower(), _undirected(text, line.start() + found.end(), line.end()))
        elif turn and not name and not _MOVES.match(line[0]) and not is_heading(line[0]):
            turn.pieces.extend(_undirected(text, *line.span()))
        else:
            yield from (turn, None)
            turn = None
    yield turn


def _undirected(text: str, start: int, end: int) -> list[tuple[int, int]]:
    edges = [start, *(edge for found in _DIRECTION.finditer(text, start, end) for edge in found.span()), end]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if any(map(str.isalpha, text[a:b]))]


def _quoted(paragraphs: list[tuple[int, str]]) -> Iterator[_Turn | None]:
    """A novel's speeches: a paragraph for each speaker, in the quotation marks that the book favours."""
    openings = Counter(paragraph[0] for _, paragraph in paragraphs)
    opener, closer = max(_MARKS, key=lambda marks: openings[marks[0]])
    spoken = [paragraph for _, paragraph in paragraphs if paragraph[0] == opener]
    if 10 * sum(bool(_SAYS.search(paragraph)) for paragraph in spoken) <= len(spoken):
        return  # Its quotations are from books, not from speakers.
    # An apostrophe looks like a closing mark, but only the mark follows punctuation.
    speech = re.compile(
        rf"(?:^|(?<=[,.:;?!] )|(?<=[—-])){opener}(?=\S)(.+?)(?:(?<=[,.;:?!—_-]){closer}(?!\w)|(?P<open>\Z))",
        re.DOTALL,
    )
    begun: _Turn | None = None
    for at, paragraph in paragraphs:
        found = list(speech.finditer(paragraph)) if opener in paragraph else []
        narration = speech.sub(" ", paragraph) if found else ""
        speakers = {first or second for first, second in _ATTRIBUTION.findall(narration)}
        unbalanced = opener not in "'‘" and any(opener in each[1] or closer in each[1] for each in found)
        unbalanced |= any(_SAYS.search(each[1]) for each in found)
        if (
            not found
            or unbalanced
            or len(narration) > _LONGEST_NARRATION
            or len(speakers) > 1
            or _UNSPOKEN.search(narration)
        ):
            begun = None
            yield None
            continue
        pieces = [(at + each.start(1), at + each.end(1)) for each in found]
        turn = _Turn(next(iter(speakers), None), pieces)
        if begun:  # A speech that goes on leaves its paragraph unclosed.
            turn = _Turn(begun.speaker or turn.speaker, begun.pieces + pieces)
        begun = turn if found[-1]["open"] is not None and len(turn.pieces) < 50 else None
        if not begun:
            yield turn


def _between_two(turns: list[_Turn]) -> Iterator[list[_Turn]]:
    """Stretches in which two speakers take turns, as far as the text names them."""
    stretch: list[_Turn] = []
    sides: list[str | None] = [None, None]
    for turn in turns:
        side = len(stretch) % 2
        if turn.speaker and (sides[side] not in (None, turn.speaker) or sides[1 - side] == turn.speaker):
            yield stretch
            # A third speaker answers the last, if that one has had no reply.
            kept = stretch[-1:] if side and sides[0] != turn.speaker else []
            stretch, sides = kept, [sides[0] if kept else None, None]
            side = len(stretch)
        sides[side] = turn.speaker or sides[side]
        stretch.append(turn)
    yield stretch


def _conversations(text: str, turns: list[_Turn], settings: ExtractSettings) -> Iterator[Found]:
    size = 2 * settings.most_exchanges
    for start in range(0, len(turns) - 1, size):
        chunk = turns[start : start + size]
        chunk = chunk[: len(chunk) // 2 * 2]
        said = [_words(text, turn) for turn in chunk]
        if not all(any(map(str.isalpha, words)) for words in said):
            continue
        longest = max(map(len, said))
        fault = Rejection("too long", f"a turn has {longest:,} characters")
        span = chunk[0].pieces[0][0], chunk[-1].pieces[-1][1]
        yield Found(said, [span], fault if longest > settings.longest_reply else None)


def _words(text: str, turn: _Turn) -> str:
    """Only punctuation changes: italics go, and a comma that led to "said she" becomes a stop."""
    words, last = "", None
    for start, end in turn.pieces:
        between = "" if last is None else text[last:start]
        if between.rstrip("\"“‘' ").endswith(".") and words.endswith(","):
            words = words[:-1] + "."
        words += ("\n" if "\n" in between else " ") + text[start:end].replace("_", "").strip()
        last = end
    words = words.strip()
    return words[:-1] + "." if words.endswith((",", ";")) else words
