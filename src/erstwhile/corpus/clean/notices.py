"""What scanners, libraries and transcribers added: found by a cheap trigger, then confirmed in place."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from erstwhile.corpus.batch import Batch
from erstwhile.corpus.clean import gutenberg
from erstwhile.corpus.clean.paragraphs import Span, line_at, paragraph_at, paragraphs_from
from erstwhile.corpus.clean.triggers import find_triggers
from erstwhile.corpus.clean.watermarks import garbled_watermarks

Finder = Callable[[bytes, int], Span | None]
ENDS = 6000
"""Stamps and scanning notices lie within this many bytes of a book's ends."""
BYTES_A_MISS = 300
"""A trigger that keeps leading to nothing is tried no more often than this."""


def _pattern(source: str) -> re.Pattern[bytes]:
    """Any case, and any white space where the pattern has a space."""
    return re.compile(source.replace(" ", r"\s+").encode(), re.I | re.M)


def _match_over(pattern: re.Pattern[bytes], text: bytes, at: int, reach: int = 120) -> re.Match[bytes] | None:
    matches = pattern.finditer(text, max(0, at - reach), at + 2 * reach)
    return next((found for found in matches if found.start() <= at < found.end()), None)


def _phrase(source: str, reach: int = 120) -> Finder:
    pattern = _pattern(source)
    return lambda text, at: found.span() if (found := _match_over(pattern, text, at, reach)) else None


def _line(source: str, longest: int) -> Finder:
    pattern = _pattern(source)

    def find(text: bytes, at: int) -> Span | None:
        start, end = line_at(text, at)
        return (start, end) if end - start <= longest and pattern.search(text[start:end]) else None

    return find


def _paragraph(source: str) -> Finder:
    pattern = _pattern(source)
    return lambda text, at: paragraph_at(text, at) if _match_over(pattern, text, at, 40) else None


def _block(cues: str) -> Finder:
    """A notice of many sentences. OCR garbles some of them, so any three cues will do."""
    pattern = _pattern(cues)

    def find(text: bytes, at: int) -> Span | None:
        found = list(pattern.finditer(text, max(0, at - 3500), at + 3500))
        if len({cue[0].lower() for cue in found}) < 3:
            return None
        start, end = line_at(text, found[0].start())[0], line_at(text, found[-1].end())[1]
        return (start, end) if start <= at < end else None

    return find


_NOTE = _pattern(
    r"([\[{(])?(?:(?:end (?:of )?|original )?transcriber(?:'|’)?s?(?:'|’)? "
    r"(?:notes?|amendments|changes|comments?)"
    r"|(?:the following )?typographical errors (?:have been )?corrected by the (?:e-?text )?transcriber)\b"
)
_NOTE_END = _pattern(r"\[end (of )?transcriber.{0,4} notes?\W?\]")
_EDITORIAL = _pattern(
    r"italic|underscore|typo|misprint|errors?\b|correct(ed|ion)|spelling|hyphen|footnote|su(per|b)script|ligature"
    r"|e-?text|e-?book|\bbold\b|original (text|book|page|pub)|small.caps|page numbers?|this (text|version)"
    r"|characters?\b.{0,40}(display|represent)|=>|->|public domain|transcri|illustrations"
)


def _transcribers_note(text: bytes, at: int) -> Span | None:
    if not (heading := _match_over(_NOTE, text, at, 60)):
        return None
    start, end = heading.span()
    if heading[1] and (closed := _closing(text, start)):
        last = _NOTE_END.search(text, end, end + 200_000) if closed - end < 4 else None
        if last or closed - end >= 4 or heading[0][1:4].lower() == b"end":
            return start, last.end() if last else closed
        end = closed
    line_start = line_at(text, start)[0]
    if re.search(rb"[A-Za-z]", text[line_start:start]):
        return None
    if len(text) - start < min(12_000, len(text) // 10):
        return line_start, len(text)
    own = paragraph_at(text, at)
    needs_body, end = own[1] - end < 5, own[1]
    for begin, stop in islice(paragraphs_from(text, end, len(text)), 40):
        ruled_off = text.count(b"\n", end, begin) > 3
        if not needs_body and (ruled_off or not _EDITORIAL.search(text, begin, stop)):
            break
        needs_body, end = False, stop
    return own[0] if start - own[0] < 200 and b"---" in text[own[0] : start] else line_start, end


def _closing(text: bytes, start: int) -> int | None:
    opening = text[start]
    closing, depth = b"]})"[b"[{(".index(opening)], 0
    for bracket in re.compile(rb"[\[\]{}()]").finditer(text, start, start + 20_000):
        depth += (bracket[0][0] == opening) - (bracket[0][0] == closing)
        if not depth:
            return bracket.end()
    return None


_INSTITUTION = r"(university|college|public|state|memorial|seminary|institute|society|school|free|museum)"
_STAMP = _pattern(
    rf"^[^\w\n]*(the )?(([a-z.]+ ){{1,3}}{_INSTITUTION} (\w+ )?librar(y|ies)"
    rf"|librar(y|ies)( of)?( the)? ({_INSTITUTION} of( [a-z]+){{1,3}}?|congress|(\w+ ){{1,2}}{_INSTITUTION})"
    rf"|{_INSTITUTION} of ([a-z]+ ){{1,3}}librar(y|ies)|ex libris\b.{{0,40}})[^\w\n]*$"
)
_BESIDE_STAMP = _pattern(
    r"\s*(((from )?the )?(gift|bequest|fund|library|collection|estate) of\b.{0,40}"
    r"|(presented|given) by\b.{0,40}|bought (with|from)\b.{0,40}|class of \d{4}.?|los angeles|berkeley|davis"
    r"|san diego|date due|astor,? lenox,? and|tilden foundations?"
    r"|[\d\x20]{12,24}|[a-z]{3,9}\.? \d\d?,? \d{4}\.?)[\x20\t]*$"
)


def _library_stamp(text: bytes, at: int) -> Span | None:
    stamp = _match_over(_STAMP, text, at, 80) if min(at, len(text) - at) < ENDS else None
    if not stamp or not (stamp[0].isupper() or stamp[0].replace(b" of", b"").replace(b" the", b"").istitle()):
        return None
    end = stamp.end()
    while beside := _BESIDE_STAMP.match(text, end, end + 200):
        end = beside.end()
    return stamp.start(), end


_GOOGLE = r"(g[o0]{2}[gq][li1]e|[cvl(]j[o0]{2}[gq]\s?[il1][ce]|6[0o]{2}816|[gc]oo[sgq][il1][gec])"
_SCANNED = "scanning notice"
_CREDIT = "transcriber's note"
_STAMPED = "library stamp"
_GOOGLE_NOTICE = _block(
    r"digital copy of a book|scanned by google|public domain|book search|automated quer|usage guidelines"
    r"|non-?commercial|watermark|keep it legal|google is proud|google's mission|books\W{0,3}google\W{0,3}com"
)
_JSTOR_NOTICE = _block(
    r"early journal content|free to anyone|scholarly works? digitized|jstor is a|not-for-profit|about\.jstor"
    r"|support@jstor|www\.jstor\.org|stable url|your use of the jstor|jstor\.org\b|content in a trusted"
)
_JSTOR_RECORD = _phrase(r"(^\*\*[^*\n]{1,20}:\*\*.*\n){0,9}^\*\*jstor url:.*(\s*^---$)?", reach=1500)

# Four letters that each kind of notice holds, with the rule and the finders to try there.
_NOTICES: dict[bytes, tuple[str, list[Finder]]] = {
    b"oogl": (_SCANNED, [_line(rf"^.{{0,24}}{_GOOGLE}\W*\w?\W*$|google-digitized", 120), _GOOGLE_NOTICE]),
    b"0081": (_SCANNED, [_line(r"by\W*600816", 40)]),
    b"jooq": (_SCANNED, [_line(_GOOGLE, 40)]),
    b"jsto": (_SCANNED, [_JSTOR_RECORD, _JSTOR_NOTICE, _paragraph(r"\bjstor\b")]),
    b"itiz": (
        _SCANNED,
        [
            _phrase(r"digitized by the internet archive( in \d{4}( with funding from .{0,80})?)?"),
            _line(r"^.{0,16}digitiz", 60),
            _phrase(rf"digitized by\s*({_GOOGLE}|microsoft\W*)"),
        ],
    ),
    b"host": (_SCANNED, [_line(r"^\W*hosted by\W*$", 20)]),
    b"e.or": (_SCANNED, [_line(r"^\W*(https?://)?(www\.)?archive\.org/details/\S+\s*$", 120)]),
    b"itru": (_SCANNED, [_line(r"hathitrust\.org", 200)]),
    b"dle.": (_SCANNED, [_line(r"hdl\.handle\.net", 200)]),
    b"ansc": (_CREDIT, [_transcribers_note]),
    b"ofre": (_CREDIT, [_paragraph(r"distributed proofread")]),
    b"etex": (_CREDIT, [_transcribers_note, _paragraph(r"\betexts?\b")]),
    b"-tex": (_CREDIT, [_paragraph(r"\be-texts?\b")]),
    b"eboo": (_CREDIT, [_paragraph(r"\bthis ebook\b")]),
    b"libr": (_STAMPED, [_library_stamp]),
    b"mped": (_STAMPED, [_paragraph(r"(date|last) stamped (below|above)|due on the last date stamped")]),
    b"[pg ": ("page number", [_phrase(r"\[pg \w{1,6}\]")]),
}
_GUTENBERG = b"uten"
_TRIGGERS = [*_NOTICES, _GUTENBERG]


class Notice(NamedTuple):
    start: int
    end: int
    rule: str


def find_notices(raw: Batch) -> Iterator[Notice]:
    """Spans of the batch, in order and disjoint."""
    places, triggers = find_triggers(raw.data, _TRIGGERS)
    by_document = defaultdict(list)
    for document, at, trigger in zip(
        raw.owners(places).tolist(), places.tolist(), triggers.tolist(), strict=True
    ):
        by_document[document].append((at, _TRIGGERS[trigger]))
    for document, hits in by_document.items():
        base, stop = raw.offsets[document : document + 2].tolist()
        text = raw.data[base:stop].tobytes()
        done = 0
        found = _in_document(text, [(at - base, trigger) for at, trigger in hits])
        for start, end, rule in sorted(found, key=lambda notice: (notice.start, -notice.end)):
            start, end = max(start, done), min(end, len(text) - 2)
            if start < end:
                yield Notice(base + start, base + end, rule)
                done = end


def _in_document(text: bytes, hits: list[tuple[int, bytes]]) -> Iterator[Notice]:
    mentions = [
        at for at, trigger in hits if trigger == _GUTENBERG and text[at - 1 : at + 8].lower() == b"gutenberg"
    ]
    wrapping = gutenberg.wrapping(text, mentions)
    yield from (Notice(start, end, "Gutenberg wrapping") for start, end in wrapping)
    # What lies at the book's end is judged with the footer gone.
    body = text[: min((start for start, end in wrapping if start and end == len(text)), default=len(text))]
    done = max((end for start, end in wrapping if not start), default=0)
    watermarks = 0
    misses: Counter[bytes] = Counter()
    for at, trigger in hits:
        if trigger != _GUTENBERG and done <= at < len(body) and misses[trigger] < 50 + at // BYTES_A_MISS:
            rule, finders = _NOTICES[trigger]
            if span := next(filter(None, (find(body, at) for find in finders)), None):
                yield Notice(*span, rule)
                done = span[1]
                watermarks += rule == _SCANNED
            misses[trigger] += not span
    if watermarks >= 3:
        yield from (Notice(*span, _SCANNED) for span in garbled_watermarks(body))
