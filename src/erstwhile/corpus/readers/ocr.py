"""The pages that OCR engines write: ALTO, hOCR and DjVu XML. Lines stay as they were printed."""

import re
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from erstwhile.corpus.document import PAGE_BREAK, Document
from erstwhile.corpus.readers.libraries import confidence
from erstwhile.corpus.readers.markup import Element, name_of, text_of
from erstwhile.corpus.readers.unit import Item

_WORD_CONFIDENCE = re.compile(r"x_w?conf (\d+(?:\.\d+)?)")
_MARGIN_WORDS = 12
"""A margin with more words than a running head has holds text that the engine misplaced."""


class Page(NamedTuple):
    text: str
    confidences: list[float]


def paged_document(item: Item, pages: Iterable[Page]) -> Document:
    pages = list(pages)
    document = item.document(PAGE_BREAK.join(page.text for page in pages))
    scores = [score for page in pages for score in page.confidences]
    document.first_page, document.ocr_score = 1, fmean(scores) if any(scores) else None
    return document


def alto_pages(root: Element) -> Iterator[Page]:
    for page in root.iter("{*}Page"):
        blocks: list[list[str]] = []
        scores: list[float] = []
        for area in page:
            lines = [
                [_alto_line(line, scores) for line in block.iter("{*}TextLine")]
                for block in area.iter("{*}TextBlock")
            ]
            words = sum(len(line.split()) for block in lines for line in block)
            if not name_of(area).endswith("Margin") or words > _MARGIN_WORDS:
                blocks += lines
        yield Page(_page_text(blocks), scores)


def _alto_line(line: Element, scores: list[float]) -> str:
    words: list[str] = []
    mended = False
    for part in line.iterchildren("{*}String", "{*}HYP"):
        word = part.get("CONTENT", "")
        if part.tag.endswith("HYP"):
            if words and not mended:
                words[-1] = words[-1].rstrip("-") + "-"
            continue
        if score := part.get("WC"):
            scores.append(confidence(score) or 0.0)
        # Both halves of a broken word carry the whole of it.
        half = part.get("SUBS_TYPE", "")
        mended = half.startswith("HypPart") and bool(part.get("SUBS_CONTENT"))
        if not mended:
            words.append(word)
        elif half == "HypPart1":
            words.append(part.get("SUBS_CONTENT", ""))
    return " ".join(words)


def is_hocr(root: Element) -> bool:
    return any("ocr_page" in division.get("class", "") for division in root.iter("div"))


def hocr_pages(root: Element) -> Iterator[Page]:
    for page in root.iter("div"):
        if "ocr_page" in page.get("class", "").split():
            blocks: dict[Element | None, list[str]] = {}
            for line in _hocr_lines(page):
                words = [text_of(word) or "" for word in line if "ocrx_word" in word.get("class", "")]
                blocks.setdefault(line.getparent(), []).append(" ".join(words) or text_of(line) or "")
            titles = " ".join(word.get("title", "") for word in page.iter("span"))
            yield Page(
                _page_text(blocks.values()),
                [min(1, float(s) / 100) for s in _WORD_CONFIDENCE.findall(titles)],
            )


def _hocr_lines(page: Element) -> Iterator[Element]:
    # Tesseract marks any heading as ocr_header, so that class is a line and not a running head.
    for element in page.iter():
        kinds = element.get("class", "").split()
        holds_words = len(element) and "ocrx_word" in element[0].get("class", "")
        if (holds_words or "ocr_line" in kinds or "ocrx_line" in kinds) and not {
            "ocr_pageno",
            "ocr_noise",
        } & {*kinds}:
            yield element


def djvu_pages(root: Element) -> Iterator[Page]:
    for page in root.iter("OBJECT"):
        blocks = [
            [" ".join(word.text or "" for word in line.iter("WORD")) for line in paragraph.iter("LINE")]
            for paragraph in page.iter("PARAGRAPH")
        ]
        yield Page(_page_text(blocks), [])


def _page_text(blocks: Iterable[list[str]]) -> str:
    paragraphs = ("\n".join(line for line in block if line.strip()) for block in blocks)
    return ("\n\n".join(filter(None, paragraphs)) + "\n").replace("\N{SOFT HYPHEN}\n", "-\n")
