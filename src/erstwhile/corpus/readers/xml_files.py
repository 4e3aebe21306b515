"""XML files, told apart by their root element."""

import posixpath
from collections.abc import Callable, Sequence

from erstwhile.corpus.document import Failure
from erstwhile.corpus.readers import ocr
from erstwhile.corpus.readers.markup import name_of, parse_xml
from erstwhile.corpus.readers.streams import damage_explained
from erstwhile.corpus.readers.tei import tei_document
from erstwhile.corpus.readers.unit import Item, Results, UnreadableError
from erstwhile.corpus.readers.web import html_document
from erstwhile.decoding import decode

_METADATA = {
    "RDF",
    "mets",
    "mods",
    "modsCollection",
    "metadata",
    "files",
    "record",
    "collection",
    "dc",
    "package",
}
_PAGES = {"alto": ocr.alto_pages, "DjVuXML": ocr.djvu_pages}


def read_xml(item: Item) -> Results:
    data = item.read_bytes()
    root = parse_xml(data)
    name = name_of(root)
    if name in ("TEI", "TEI.2"):
        yield tei_document(item, root)
    elif name in _PAGES:
        yield ocr.paged_document(item, _PAGES[name](root))
    elif name == "html":
        yield html_document(item, decode(data))
    elif name not in _METADATA:
        raise UnreadableError(f"<{name}> begins no XML that is read. Convert it to TEI, ALTO, hOCR or text.")


def read_pages(item: Item, paths: Sequence[str], load: Callable[[str], bytes]) -> Results:
    """A book with one ALTO file for each page. A damaged page is listed and left blank."""
    pages: list[ocr.Page] = []
    for path in paths:
        try:
            with damage_explained():
                root = parse_xml(load(path))
            if name_of(root) != "alto":
                raise UnreadableError("it is numbered as a page but is not ALTO. Rename it, or move it.")
            pages += ocr.alto_pages(root)
        except UnreadableError as error:
            yield Failure(
                item.source, None, f"page {Failure(posixpath.basename(path), error.line, error.cause)}"
            )
            pages.append(ocr.Page("\n", []))
    yield ocr.paged_document(item, pages)
