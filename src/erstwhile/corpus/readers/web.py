"""HTML as Markdown, without what Project Gutenberg's transcribers mark as their own."""

import re

from erstwhile.corpus.document import Document
from erstwhile.corpus.readers import markup, ocr
from erstwhile.corpus.readers.gutenberg import header_record
from erstwhile.corpus.readers.markup import BLOCK, LINE, PARAGRAPH, RUN_ON, Element, Rule
from erstwhile.corpus.readers.record import Record, dated_file, language_code, tidy
from erstwhile.corpus.readers.unit import Item, Results

_BLOCKS = "p div section article blockquote center table ul ol dl hr figure figcaption caption address header"
_RULES = {
    **dict.fromkeys(_BLOCKS.split(), BLOCK),
    **dict.fromkeys(("head", "script", "style", "nav", "noscript", "svg", "form", "footer"), markup.SILENT),
    **dict.fromkeys(("li", "tr", "dt", "dd"), markup.ON_A_LINE),
    **{f"h{level}": Rule(f"{PARAGRAPH}{'#' * level} {RUN_ON}", PARAGRAPH) for level in range(1, 7)},
    "td": markup.CELL,
    "th": markup.CELL,
    "br": Rule(LINE),
    "pre": Rule(PARAGRAPH, PARAGRAPH, verbatim=True),
}
_NOT_THE_AUTHORS = re.compile(
    r"\b(?:pg-?boilerplate|pg-?header|pg-?footer|page-?n(?:o|um\w*)|linenum|trans-?note|tnote|transcribers?-?notes?)\b",
    re.I,
)
_VERSE_LINE = re.compile(r"\b(?:verse|line|i\d+)\b")
_PRINTING = ("citation_publication_date", "citation_date", "dc.date", "dcterms.issued", "dc.date.issued")


def read_html(item: Item) -> Results:
    yield html_document(item, item.read_text())


def html_document(item: Item, text: str) -> Document:
    root = markup.parse_html(text)
    if ocr.is_hocr(root):
        return ocr.paged_document(item, ocr.hocr_pages(root))
    body = page_markdown(root)
    return item.document(body, gutenberg_record(root, body) or _record(root), reflowed=True)


def page_markdown(root: Element) -> str:
    return markup.to_markdown(root, _rule_for)


def gutenberg_record(root: Element, body: str) -> Record | None:
    """Newer books mark their header, and it is left out of the body; older ones have it in plain text."""
    header = root.find(".//*[@id='pg-header']")
    if header is None:
        return header_record(body)
    return header_record(markup.to_markdown(header, lambda element: _RULES.get(element.tag, markup.INLINE)))


def _rule_for(element: Element) -> Rule:
    if kind := element.get("class"):
        if _NOT_THE_AUTHORS.search(kind):
            return markup.SILENT
        if element.tag in ("div", "span") and not element.findall("div") and _VERSE_LINE.search(kind):
            return markup.ON_A_LINE
        if "sidenote" in kind:
            return Rule(PARAGRAPH, aside=True)
    if element.tag == "img":  # A picture of an initial letter stands for that letter.
        initial = element.get("alt", "").strip()
        return Rule(initial if len(initial) == 1 and initial.isupper() else "")
    if element.get("id") in ("pg-header", "pg-footer"):
        return markup.SILENT
    return _RULES.get(element.tag, markup.INLINE)


def _record(root: Element) -> Record:
    stated = {meta.get("name", "").lower(): meta.get("content") for meta in root.iter("meta")}
    return Record(
        tidy(stated.get("dc.title")) or markup.first_text(root, "head/title"),
        tidy(stated.get("author") or stated.get("dc.creator")),
        language_code(root.get("lang")),
        dates=tuple(date for name in _PRINTING for date in dated_file(stated.get(name), name)),
    )
