"""The rows of Institutional Books, American Stories and the British Library's books."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from statistics import fmean
from typing import Any

import orjson

from erstwhile.corpus.document import PAGE_BREAK, DateEvidence, Document
from erstwhile.corpus.readers.jsonl import Row
from erstwhile.corpus.readers.record import Record, dated, describe, language_code, tidy
from erstwhile.corpus.readers.unit import Item, UnreadableError
from erstwhile.decoding import plain_newlines
from erstwhile.era.dates import OPEN, parse_interval

Fields = dict[str, Any]
_LEGIBILITY = {"Legible": 1.0, "Questionable": 0.5, "Illegible": 0.0}
_VOLUME = "pages of a British Library volume"


def reader_for(row: Fields) -> Callable[[Item, Fields], Iterator[Document]] | None:
    if "barcode_src" in row and ("text_by_page_src" in row or "text_by_page_gen" in row):
        return institutional_books
    if "raw_data_string" in row or is_scan(row):
        return american_stories
    return _british_library if _VOLUME in row else None


def is_scan(value: Fields) -> bool:
    return "full articles" in value or ("bboxes" in value and "scan" in value)


def is_archive_item(value: Fields) -> bool:
    """Whether this is the Internet Archive's description of an item."""
    return isinstance(value.get("files"), list) and isinstance(value.get("metadata"), dict)


def confidence(value: Any) -> float | None:
    """A score given from 0 to 1, or from 0 to 100."""
    try:
        score = float(str(value).rstrip("% ").replace(",", "."))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else score / 100 if 1 < score <= 100 else None


def page_number(value: object) -> int | None:
    digits = re.search(r"\d{1,6}", str(value))
    return int(digits[0]) if digits else None


def institutional_books(item: Item, row: Fields) -> Iterator[Document]:
    reflowed = row.get("text_by_page_gen")
    pages = [plain_newlines(page or "") for page in reflowed or row.get("text_by_page_src") or ()]
    # Volumes of one set share their catalogue numbers, so only the barcode names a copy.
    record = Record(
        tidy(row.get("title_src")),
        tidy(row.get("author_src")),
        language_code(row.get("language_gen") or row.get("language_src")),
        tidy(row.get("topic_or_subject_gen") or row.get("topic_or_subject_src")),
        marc_dates(row.get("date_types_src") or "", row.get("date1_src"), row.get("date2_src")),
        (f"harvard:{row['barcode_src']}",),
    )
    document = Document(str(row["barcode_src"]), item.source, PAGE_BREAK.join(pages), first_page=1)
    document.reflowed, document.whole = bool(reflowed), True
    score = next(
        (row[name] for name in ("ocr_score_src", "ocr_score_gen") if row.get(name) is not None), None
    )
    document.ocr_score = None if score is None else float(score) / 100
    yield describe(document, record | item.record)


def marc_dates(kind: str, first: object, second: object) -> tuple[DateEvidence, ...]:
    """The two dates of a MARC record, whose meaning depends on their kind."""
    quote, kind = f"{kind}: {first or '?'}, {second or '?'}", kind.lower()
    start, end = parse_interval(first), parse_interval(second)
    if kind.startswith(("no attempt", "dates unknown", "no dates")):
        return ()
    if kind.startswith("detailed"):  # The second date is a month and a day.
        end = None
    ranged = kind.startswith(("multiple", "questionable", "inclusive", "range", "continuing"))
    running = kind.startswith("continuing") and "ceased" not in kind
    if running or str(second) == str(OPEN) or (ranged and end is None):
        return (DateEvidence(start.earliest if start else None, OPEN, "catalogue", quote),)
    if start is None and not ranged:  # A reprint's second date is the original's.
        return ()
    known = [interval for interval in (start, end) if interval]
    return (
        DateEvidence(start.earliest if start else None, max(i.latest for i in known), "catalogue", quote),
    )


def american_stories(item: Item, scan: Fields) -> Iterator[Document]:
    """The articles on one newspaper page."""
    try:
        if "raw_data_string" in scan:
            scan = orjson.loads(scan["raw_data_string"])
        paper = (scan.get("lccn") or {}).get("title")
        record = Record(dates=dated((scan.get("edition") or {}).get("date"), "catalogue", "edition"))
        legibility = {box["id"]: _LEGIBILITY.get(box.get("legibility")) for box in scan.get("bboxes", ())}
        page = page_number(scan.get("page_number"))
        name = item.label.rpartition("/")[2] if item.label.endswith(".json") else item.label
        for article in scan.get("full articles", ()):
            headline, byline = tidy(article.get("headline")), tidy(article.get("byline"))
            text = "\n\n".join(filter(None, (headline, plain_newlines(article.get("article") or ""))))
            scores = [s for box in article.get("object_ids", ()) if (s := legibility.get(box)) is not None]
            own = article.get("id")
            label = own if isinstance(own, str) else f"{article.get('full_article_id', own)}_{name}"
            title = ": ".join(filter(None, (paper, headline))) or None
            document = Document(label, item.source, text, title, byline, first_page=page)
            document.ocr_score = fmean(scores) if scores else None
            yield describe(document, record | item.record)
    except (AttributeError, KeyError, TypeError, orjson.JSONDecodeError):
        raise UnreadableError("it is not a whole page of American Stories. Fetch it again.") from None


def is_book_page(row: Iterable[str]) -> bool:
    return {"record_id", "pg", "text"} <= set(row)


def join_pages(rows: Iterable[Row]) -> Iterable[Row]:
    """The British Library has a row for each page; give it one for each volume. Other rows pass."""
    rows = iter(rows)
    first = next(rows, None)
    if first is None:
        return ()
    paged = isinstance(first[1], dict) and is_book_page(first[1])
    return _volumes(chain([first], rows)) if paged else chain([first], rows)


def _volumes(rows: Iterable[Row]) -> Iterator[Row]:
    volume, last = 0, (None, 0)

    def volume_of(numbered: Row) -> int:
        """Volumes of one book share a record, so a new one is known by its pages starting again."""
        nonlocal volume, last
        if isinstance(row := numbered[1], dict):
            here = (row.get("record_id"), page_number(row.get("pg")) or 0)
            volume += here[0] != last[0] or here[1] <= last[1]
            last = here
        return volume

    for _, group in groupby(rows, volume_of):
        numbered = list(group)
        yield from ((line, row) for line, row in numbered if not isinstance(row, dict))
        pages = [row for _, row in numbered if isinstance(row, dict)]
        yield numbered[0][0], {_VOLUME: pages, "line": numbered[0][0]}


def _british_library(item: Item, volume: Fields) -> Iterator[Document]:
    pages = volume[_VOLUME]
    first = pages[0]
    record = Record(
        tidy(first.get("title")),
        tidy(first.get("name") or first.get("Name")),
        language_code(tidy(first.get("Language_1"))),
        dates=dated(first.get("date"), "catalogue", "date") + dated(first.get("raw_date"), "catalogue"),
    )
    text = PAGE_BREAK.join(plain_newlines(str(page.get("text") or "")) for page in pages)
    label = f"{first.get('record_id')}:{volume['line']}"
    document = Document(label, item.source, text, first_page=page_number(first.get("pg")), whole=True)
    scores = [
        s for page in pages if page.get("text") and (s := confidence(page.get("mean_wc_ocr"))) is not None
    ]
    document.ocr_score = fmean(scores) if scores else None
    yield describe(document, record | item.record)
