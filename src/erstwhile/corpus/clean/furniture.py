"""Running heads, page numbers and debris.

A heading and a running head look alike. What tells them apart is that the running head comes back,
and falls in the middle of sentences or at the edge of pages.
"""

import re

import numpy as np
from numba import njit
from numpy.typing import NDArray

from erstwhile.corpus.batch import Flags, Positions
from erstwhile.corpus.clean.lines import MEASURED_UP_TO, Lines
from erstwhile.words import Bytes

RULES = ("", "page number", "running head", "symbol debris")
LONGEST_HEAD = 72
LONGEST_TITLE = 60
"""Of a head in small letters. A footnote, which also opens with a number, fills its line."""
LONGEST_PAGE = 6000
SHORTEST_PAGE = 300
"""In bytes. Lines that come back sooner are a table's, a refrain's or a speaker's."""
PAGED_FROM = 8
"""A document with this many sure heads and numbers is a scan, and its doubtful ones go too."""

_HEADING = re.compile(
    rb"\b(chap(ter)?|sec(tion)?|art(icle)?|book|part|rule|title|act|scene|canto|lesson|letter|fig(ure)?|table|plate"
    rb"|no|number|exercise|question|example|problem|prop(osition)?|form|psalm|hymn|illustration)\b\W*\w{0,9}\W*$",
    re.I,
)
_FOLIO = re.compile(rb"^\W{0,2}(\d{1,4})(?![\d.,)])|(?<![\d,])(\d{1,4})[\]) -]*$")


def find_furniture(data: Bytes, lines: Lines, printed: Flags) -> Bytes:
    """Each line's index among RULES. `printed` tells the documents that still have the printer's lines."""
    rules = np.zeros(len(lines), np.uint8)
    places, folios = _candidates(data, lines, printed)
    if not len(places):
        return rules
    own = lines[places]
    is_number, capitals = own["key"] == 0, own["upper"] > 3 * own["lower"].astype(np.int16)
    interrupts, at_edge = _setting(lines, places)
    _, kind, count = np.unique(_in_document(own, own["key"]), return_inverse=True, return_counts=True)
    spaced = at_edge | ~_crowded(own, kind)
    in_sequence = _in_sequence(own, folios) & spaced
    # One word and a rising number may be a sonnet's title, and a number alone a stanza's.
    wordy = capitals & (own["upper"] >= 11) & (own["digits"] <= 4)
    counted = (in_sequence & wordy) | (capitals & _beside(places, in_sequence & is_number))

    telling = np.bincount(kind, np.maximum(interrupts | counted, 1.5 * at_edge) * spaced)
    recurring = ((telling >= 3) & (telling >= 0.25 * count))[kind]
    # The same words as a title stay, where nothing shows that they head a page.
    placed = (folios >= 0) | interrupts | at_edge | own["cut_before"] | _beside(places, is_number)
    sure = (recurring & spaced & placed) | (is_number & at_edge)
    sure |= is_number & _beside(places, sure)
    paged = np.bincount(own["document"], sure, len(printed)) >= PAGED_FROM

    # A numbered verse or an index's entry has others close by, or runs on into the next line.
    distant = np.diff(own["start"], prepend=-SHORTEST_PAGE, append=1 << 31) >= SHORTEST_PAGE
    alone = distant[:-1] & distant[1:] & own["blank_before"] & (interrupts | ~own["unfinished"])
    alone &= lines["blank_before"][np.minimum(places + 1, len(lines) - 1)]
    likely = np.where(capitals | is_number, in_sequence | interrupts, in_sequence & alone)
    likely |= capitals & (_beside(places, sure & is_number) | ((folios >= 0) & own["cut_before"]))
    cut = sure | (paged[own["document"]] & spaced & likely)
    rules[places[cut]] = np.where(is_number[cut], 1, 2)
    if paged.any():
        rules[paged[lines["document"]] & _is_debris(lines)] = 3
    return rules


def _candidates(data: Bytes, lines: Lines, printed: Flags) -> tuple[Positions, Positions]:
    """The lines that look like a head or a page number, and the number at the edge of each, or -1."""
    places, shapes = _look_like_furniture(data, lines, printed)
    texts = [data[start:end].tobytes() for start, end in lines[places][["start", "end"]].tolist()]
    folios = np.array(
        [int(found[1] or found[2]) if (found := _FOLIO.search(text)) else -1 for text in texts], np.int64
    )
    heading = np.array([len(text) < 36 and bool(_HEADING.search(text)) for text in texts], np.bool_)
    wanted = ~heading & (shapes | (folios >= 0))
    return places[wanted], folios[wanted]


@njit(cache=True)
def _look_like_furniture(data: Bytes, lines: Lines, printed: Flags) -> tuple[Positions, Flags]:
    """Short lines in capitals, or with a number at one edge; and which are in capitals."""
    places, in_capitals = np.empty(len(lines), np.int64), np.empty(len(lines), np.bool_)
    found = 0
    for place, line in enumerate(lines):
        width, letters = line["end"] - line["start"], np.int64(line["lower"]) + line["upper"]
        if width > LONGEST_HEAD or line["operators"] or not printed[line["document"]]:
            continue
        capitals = line["upper"] >= 5 and line["upper"] > 3 * line["lower"] and data[line["end"] - 1] != 58
        numbered = 0 < line["digits"] <= 4 and (
            48 <= data[line["start"]] <= 57 or 48 <= data[line["end"] - 1] <= 57
        )
        titled = (
            numbered and letters >= 6 and line["upper"] and not line["opens_lower"] and width <= LONGEST_TITLE
        )
        number = not letters and 0 < line["digits"] <= 4 and width <= line["digits"] + 4
        if capitals or titled or (number and (line["blank_before"] or not line["indent"])):
            places[found], in_capitals[found] = place, capitals
            found += 1
    return places[:found], in_capitals[:found]


def _is_debris(lines: Lines) -> Flags:
    width, letters = lines["end"] - lines["start"], lines["lower"].astype(np.int16) + lines["upper"]
    specks = (lines["odd"] > 0) & (lines["digits"] < 2) & (letters < np.minimum(8, 0.4 * width))
    specks |= (width <= 2) & (letters + lines["digits"] == 0)
    return np.asarray(specks & (lines["operators"] == 0) & (width <= MEASURED_UP_TO))


def _in_document(lines: Lines, values: NDArray[np.integer]) -> Positions:
    """Values that are equal only within one document, and sort by it first."""
    return np.asarray((lines["document"].astype(np.int64) << 32) + values)


def _beside(places: Positions, chosen: Flags) -> Flags:
    """Whether each candidate is the line before or after a chosen one."""
    touching = np.diff(places) == 1
    return np.asarray(np.append(touching & chosen[1:], False) | np.append(False, touching & chosen[:-1]))


def _crowded(own: Lines, kind: Positions) -> Flags:
    order = np.argsort(kind, kind="stable")
    close = (np.diff(kind[order]) == 0) & (np.diff(own["start"][order]) < SHORTEST_PAGE)
    crowded = np.zeros(len(own), np.bool_)
    crowded[order[1:][close]] = crowded[order[:-1][close]] = True
    return crowded


def _in_sequence(own: Lines, folios: Positions) -> Flags:
    """Whether two of the nearby numbers lie as many pages away as they differ."""
    numbered = np.sort((folios << 32 | own["start"])[folios >= 0])
    agreeing = np.zeros(len(own), np.int64)
    for step in (-4, -2, -1, 1, 2, 4):
        expected = (folios + step << 32) + own["start"]
        near, far = (
            np.searchsorted(numbered, expected + step * page) for page in (SHORTEST_PAGE, LONGEST_PAGE)
        )
        agreeing += near != far
    return (folios >= 0) & (agreeing >= 2)


def _setting(lines: Lines, places: Positions) -> tuple[Flags, Flags]:
    """Whether each candidate interrupts a sentence, and whether it is at the edge of a page."""
    is_candidate = np.zeros(len(lines), np.bool_)
    is_candidate[places] = True
    own, page = lines[places], _in_document(lines, lines["page"])
    first, last = np.searchsorted(page, page[places]), np.searchsorted(page, page[places], side="right") - 1
    has_pages = lines["page"][np.searchsorted(page, _in_document(own, np.array(1 << 31))) - 1] > 0
    at_top = (own["page"] > 0) & (places - first <= is_candidate[first])
    at_edge = at_top | (has_pages & ((places == last) | (places == first)) & (own["key"] == 0))

    prose = ~is_candidate & ((lines["lower"] > 3) | (lines["end"] - lines["start"] > MEASURED_UP_TO))
    text = np.concatenate([[0], np.flatnonzero(prose), [len(lines) - 1]])
    following = np.maximum(np.searchsorted(text, places), 1)
    above, below = text[following - 1], text[following]
    before, after = lines[above], lines[below]
    interrupts = (places - above <= 3) & (below - places <= 3) & (before["document"] == after["document"])
    interrupts &= own["blank_before"] | own["cut_before"] | (own["lower"] <= own["upper"])
    interrupts &= before["unfinished"] & after["opens_lower"] & (before["end"] - before["start"] > 25)
    return interrupts & (before["operators"] == 0) & (after["operators"] == 0), at_edge
