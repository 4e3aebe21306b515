"""Verses of scripture in a corpus: those of a Bible, and those that other books quote with their place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from erstwhile.synth.books import Book
from erstwhile.synth.rows import Source

_BOOKS = (
    "Genesis Exodus Leviticus Numbers Deuteronomy Joshua Judges Ruth Samuel Kings Chronicles Ezra Nehemiah "
    "Esther "
    "Job Psalms Proverbs Ecclesiastes Isaiah Jeremiah Lamentations Ezekiel Daniel Hosea Joel Amos Obadiah "
    "Jonah "
    "Micah Nahum Habakkuk Zephaniah Haggai Zechariah Malachi Matthew Mark Luke John Acts Romans Corinthians "
    "Galatians Ephesians Philippians Colossians Thessalonians Timothy Titus Philemon Hebrews James Peter "
    "Jude Revelation"
).split()
# Printers shorten a name to any length, but "Phil." is Philippians and "Jud." is Judges.
_SPELLINGS = {name[:size].lower(): name for name in reversed(_BOOKS) for size in range(3, len(name) + 1)}
_SPELLINGS |= {"ps": "Psalms", "jude": "Jude"}
_ORDINALS = {"1": 1, "i": 1, "first": 1, "2": 2, "ii": 2, "second": 2, "3": 3, "iii": 3, "third": 3}
_IN_PARTS = frozenset({"Samuel", "Kings", "Chronicles", "Corinthians", "Thessalonians", "Timothy", "Peter"})
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}

_PLACE = (
    r"(?:(?P<part>[123]|I{1,3})\.? )?(?:St\. )?(?P<book>[A-Z][A-Za-z]{1,12})[.,_]* "
    r"(?P<chapter>\d{1,3}|[ivxlc]{1,8}|[IVXLC]{1,8})\b(?:[.,:]{1,2} ?(?P<verse>\d{1,3})\b)?"
)
_CITED = re.compile(rf"\.? ?(?:—|--|\()[ _]*{_PLACE}(?=[.)\]_]|\n)")
_CLOSING = re.compile(r"[\"”](?=\.? ?[—(-])")
_QUOTED = re.compile(r"[\"“]([A-Z][^\"“”]{20,300})$")
_VERSE = re.compile(rf"{_PLACE}[ \t]+(?=[A-Z])")
_NUMBERED = re.compile(r"(?:^| )(\d{1,3}):(\d{1,3}) ")
_BIBLE_LINE = re.compile(r"\n(?:[123] )?(?:[A-Z][a-z]+ )?\d{1,3}:\d{1,3}[ \t]")
_BIBLE_FROM = 20


class Verse(NamedTuple):
    book: str
    chapter: int
    verse: int | None
    text: str
    year: int | None
    source: Source


def find_verses(book: Book) -> Iterator[Verse]:
    is_bible = len(_BIBLE_LINE.findall(book.text, 0, 50_000)) >= _BIBLE_FROM
    for at, name, chapter, verse, passage in _printed(book.text) if is_bible else _cited(book.text):
        text = " ".join(passage.replace("_", "").split())
        if 20 <= len(text) <= 300 and text[0].isupper() and text[-1] not in ",;:":
            stopped = text if text[-1] in ".?!" else f"{text}."
            yield Verse(name, chapter, verse, stopped, book.year, book.source(at, passage))


def _cited(text: str) -> Iterator[tuple[int, str, int, int | None, str]]:
    for closing in _CLOSING.finditer(text):
        place = _CITED.match(text, closing.end())
        name = place and _name(place["book"], place["part"])
        if (
            place
            and name
            and (quoted := _QUOTED.search(text, max(0, closing.start() - 302), closing.start()))
        ):
            verse = int(place["verse"]) if place["verse"] else None
            yield quoted.start(), name, _number(place["chapter"]), verse, quoted[1]


def _printed(text: str) -> Iterator[tuple[int, str, int, int | None, str]]:
    """A Bible names the book on every line, or once above verses that are numbered as 3:16."""
    name, heading = None, ""
    for paragraph in re.finditer(r"[^\n]+(?:\n(?![\w ]{0,16}\d:\d)[^\n]+)*", text):
        words = paragraph[0].replace("\n", " ")
        if (place := _VERSE.match(words)) and place["verse"] and (own := _name(place["book"], place["part"])):
            yield paragraph.start(), own, _number(place["chapter"]), int(place["verse"]), words[place.end() :]
            continue
        before, *verses = _NUMBERED.split(words)
        if not verses and (len(before) < 90 and not before.endswith(".")):
            heading = heading or before
        for chapter, verse, said in zip(verses[::3], verses[1::3], verses[2::3], strict=True):
            if (chapter, verse) == ("1", "1"):
                name = _named_in(heading)
            heading = ""
            if name:
                yield paragraph.start(), name, int(chapter), int(verse), said


def _named_in(heading: str) -> str | None:
    words = re.findall(r"\w+", heading.lower())
    named = [name for word in words for name in _BOOKS if word == name.lower()]
    # "The Revelation of Saint John" and "The Lamentations of Jeremiah" are named first.
    part = next((word for word in words if word in _ORDINALS), None)
    return _name(named[0], part if named[0] in _IN_PARTS or named[0] == "John" else None) if named else None


def _name(spelled: str, part: str | None) -> str | None:
    name = _SPELLINGS.get(spelled.lower())
    if name and part:
        return f"{_ORDINALS[part.lower()]} {name}" if name in _IN_PARTS or name == "John" else None
    return None if name in _IN_PARTS else name


def _number(spelled: str) -> int:
    if spelled.isdigit():
        return int(spelled)
    values = [_ROMAN[letter] for letter in spelled.lower()]
    return sum(
        -value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True)
    )
