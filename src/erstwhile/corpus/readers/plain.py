"""Plain text and Markdown, with the headers that collections put on them."""

import html
import re
from dataclasses import replace

from erstwhile.corpus.dating import decide
from erstwhile.corpus.document import PAGE_BREAK
from erstwhile.corpus.readers.columns import Roles
from erstwhile.corpus.readers.gutenberg import header_record
from erstwhile.corpus.readers.record import Record, dated, dated_file, language_code, tidy
from erstwhile.corpus.readers.spacing import detokenize
from erstwhile.corpus.readers.unit import Item, Results, UnreadableError
from erstwhile.decoding import decode

_START_BYTES = 1 << 16
_HEADER_CHARS = 8000
_CONTROL = re.compile("[\0-\10\16-\37]")
_YAML = re.compile(r"\s{0,9}--- *\n((?:(?:\w[\w -]*+:.*|[ \t#-].*|)\n){1,80}?)(?:---|\.\.\.) *\n")
_BOLD_FIELDS = re.compile(r"(?:# (.*(?:\n +\S.*){0,20})\n+)?((?:\*\*[^*\n]+:\*\*.*\n+){1,40})---+ *\n")
_FIELD = re.compile(r"^\**(\w[\w ()-]{0,40}):\** *(.*)", re.MULTILINE)
_CLMET_FIELD = re.compile(r"^<(\w+)>(.*)</\1>", re.MULTILINE)
_HATHI_PAGE = re.compile(r"## p\. [^\n#]{0,20}\(#(\d+)\) #+\n")


def read_text(item: Item) -> Results:
    if span := item.share.span:
        start = decode(item.stream.read(_START_BYTES), item.settings.encoding)
        item.stream.seek(span.start)
        text = decode(item.stream.read(span.stop - span.start), item.settings.encoding)
    else:
        start = text = item.read_text()
    _require_text(text)
    if start.startswith("<id>") and "<text>" in start[:_START_BYTES]:
        yield item.document(*_clmet(text), reflowed=True)
        return
    header_size, record = _front_matter(start)
    document = item.document(text if item.share.part else text[header_size:], record or header_record(start))
    if marker := _HATHI_PAGE.search(text, 0, _HEADER_CHARS):
        document.text = _HATHI_PAGE.sub(PAGE_BREAK, document.text).removeprefix(PAGE_BREAK)
        document.first_page = int(marker[1]) - bool(text[: marker.start()].strip())
    elif PAGE_BREAK in text and not span:
        document.first_page = 1
    if span:
        # Each piece of a huge file is dated by the title page at the start of the first.
        opening = replace(document, text=start)
        decide(opening)
        document = replace(
            opening, id=f"{item.label}:{span.first_line}", text=document.text, identifiers=[], whole=False
        )
    yield document


def _require_text(text: str) -> None:
    start = text[:2000]
    if len(_CONTROL.findall(start)) > 2 + len(start) // 30 or start.startswith("%PDF-"):
        raise UnreadableError("it holds binary data, not text. Give it its true ending, or fetch it again.")


def _front_matter(text: str) -> tuple[int, Record | None]:
    """The length and the contents of a block of fields above the text, which is never the author's."""
    top = text[:_HEADER_CHARS]
    if found := _YAML.match(top):
        fields = dict(_FIELD.findall(found[1]))
    elif found := _BOLD_FIELDS.match(top):
        fields = {"title": found[1], **dict(_FIELD.findall(found[2]))}
    if not found or not fields:
        return 0, None
    roles = Roles(fields)
    title, author, language, subject, year, date, name = (
        tidy((fields.get(roles[role]) or "").strip("\"'[] "))
        for role in ("title", "author", "language", "subject", "year", "date", "id")
    )
    identifiers = (name.replace("-", ":"),) if name and name.startswith("jstor-") else ()
    dates = dated(year, "header", "year") or dated_file(date, "date")
    return found.end(), Record(title, author, language_code(language), subject, dates, identifiers)


def _clmet(text: str) -> tuple[str, Record]:
    """CLMET has a sentence on each line, and a space around each mark of punctuation."""
    header, _, body = text.partition("<text>")
    fields = {name: value for name, value in _CLMET_FIELD.findall(header) if value.strip().lower() != "x"}
    dates = next(filter(None, (dated(fields.get(n), "header", n) for n in ("year", "decade", "period"))), ())
    paragraphs = (tidy(re.sub(r"</?\w[^<>]*>", " ", part)) for part in re.split(r"</?p\b[^<>]*>", body))
    prose = "\n\n".join(detokenize(html.unescape(paragraph)) for paragraph in paragraphs if paragraph)
    return prose, Record(
        tidy(fields.get("title")), tidy(fields.get("author")), "en", tidy(fields.get("genre")), dates
    )
