"""EPUB books: the chapters that their spine lists, in order."""

import io
import posixpath
import re
from urllib.parse import unquote

from erstwhile.corpus.readers import markup, web
from erstwhile.corpus.readers.archives import Zip
from erstwhile.corpus.readers.markup import Element
from erstwhile.corpus.readers.record import Record, dated_file, language_code, tidy
from erstwhile.corpus.readers.streams import Allowance, buffered, damaged
from erstwhile.corpus.readers.unit import Item, Results, UnreadableError, read_whole, too_large
from erstwhile.decoding import decode

_EMPTY_ELEMENT = re.compile(r"<(a|div|span|p|title|script|style)(\s[^<>]*)?/>")


def read_epub(item: Item) -> Results:
    data = item.read_bytes()
    book = Zip(io.BytesIO(data), Allowance(len(data), item.settings))
    left = item.settings.max_document_bytes

    def load(name: str) -> bytes:
        nonlocal left
        if name not in book.names:
            raise damaged(f"it lacks {name}")
        with book.open(name) as member:
            content = read_whole(buffered(member), item.settings)
        if (left := left - len(content)) < 0:
            raise too_large("its text", item.settings)
        return content

    roots = markup.find_all(markup.parse_xml(load("META-INF/container.xml")), "rootfile")
    path = roots[0].get("full-path", "") if roots else "a package file"
    package = markup.parse_xml(load(path))
    chapters, header = [], None
    for link in _spine(package):
        content = load(posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(link))))
        if b"<" not in content[:100]:
            raise UnreadableError("its chapters are encrypted. Use a copy without DRM.")
        # XHTML may close any element with a slash, which an HTML parser would take for an opening.
        root = markup.parse_html(_EMPTY_ELEMENT.sub(r"<\1\2></\1>", decode(content)))
        chapters.append(web.page_markdown(root))
        if header is None and len(chapters) <= 3:
            header = web.gutenberg_record(root, chapters[-1])
    yield item.document(
        "\n\n".join(filter(None, chapters)), _record(package) | (header or Record()), reflowed=True
    )


def _spine(package: Element) -> list[str]:
    links = {
        entry.get("id"): entry.get("href", "")
        for entry in markup.find_all(package, "manifest/item")
        if "html" in entry.get("media-type", "") and "nav" not in entry.get("properties", "").split()
    }
    order = dict.fromkeys(entry.get("idref") for entry in markup.find_all(package, "spine/itemref"))
    return [links[name] for name in order if name in links]


def _record(package: Element) -> Record:
    number = re.search(
        r"gutenberg\.org/(?:ebooks/)?(\d+)", " ".join(markup.texts(package, "metadata/identifier"))
    )
    dates = [] if number else markup.texts(package, "metadata/date")
    return Record(
        markup.first_text(package, "metadata/title"),
        tidy(markup.texts(package, "metadata/creator")),
        language_code(markup.first_text(package, "metadata/language")),
        tidy(markup.texts(package, "metadata/subject")),
        # Calibre writes the year 101 where it has no date.
        tuple(found for date in dates if not date.startswith("0") for found in dated_file(date, "date")),
        (f"gutenberg:{number[1]}",) if number else (),
    )
