"""TEI, as EEBO, ECCO, Evans and ELTeC use it, as Markdown. The header is modern and gives no text."""

import re

from erstwhile.corpus.document import PAGE_BREAK, Document
from erstwhile.corpus.readers import markup
from erstwhile.corpus.readers.markup import BLOCK, GLUE, LINE, PARAGRAPH, RUN_ON, Element, Rule, name_of
from erstwhile.corpus.readers.record import Record, dated, language_code, tidy
from erstwhile.corpus.readers.spacing import detokenize
from erstwhile.corpus.readers.unit import Item

_BLOCKS = (
    "p ab div div1 div2 div3 div4 lg sp list table front body back text titlePage titlePart docImprint "
    "byline opener closer trailer epigraph argument postscript figure castList"
)
_RULES = {
    **dict.fromkeys(_BLOCKS.split(), BLOCK),
    **dict.fromkeys(("l", "item", "row", "castItem", "signed", "salute", "dateline"), markup.ON_A_LINE),
    # The transcribers' own words, and the printer's running heads and catchwords.
    **dict.fromkeys(("figDesc", "desc", "fw", "teiHeader", "del", "rdg"), markup.SILENT),
    "head": markup.HEADING,
    "cell": markup.CELL,
    "speaker": Rule(f"{PARAGRAPH}**{GLUE}", f"{GLUE}** {RUN_ON}"),
    "label": Rule(" ", f" {RUN_ON}"),
    "pb": Rule(markup.PAGE, silent=True),
    "w": Rule(" "),
}
_STAGE = Rule(f" [{GLUE}", f"{GLUE}] ")
_NOTE = Rule(PARAGRAPH, aside=True)
_BRACKETED = re.compile(r"\[[(\[]([^\[\]()\n]*)[)\]]?\]")
_STRAY_STOP = re.compile(r"\n([,.;:])$", re.MULTILINE)
_DROP_CAPITAL = re.compile(r"(?m)^(\f*(?:\*\*[^*\n]{1,40}\*\* )?(?!VV)[A-Z])([A-Z])(?=[a-zſ])")


def tei_document(item: Item, root: Element) -> Document:
    for gap in markup.find_all(root, "gap") + markup.find_all(root, "g"):
        _close_up(gap)
    bodies = root.findall("{*}text") or root.findall("{*}TEI/{*}text")
    text = "\n\n".join(markup.to_markdown(body, _rule_for) for body in bodies)
    if root.find(".//{*}pc") is not None:
        text = detokenize(text)
    text = _STRAY_STOP.sub(r"\1", _BRACKETED.sub(r"[\1]", text))
    text = _DROP_CAPITAL.sub(lambda found: found[1] + found[2].lower(), text)
    header = root.find("{*}teiHeader")
    document = item.document(
        text.removeprefix(PAGE_BREAK), None if header is None else _record(header), reflowed=True
    )
    document.first_page = 1 if PAGE_BREAK in text else None
    return document


def _close_up(mark: Element) -> None:
    """Indentation around a mark that stands inside a word is not a space."""
    if "letter" not in mark.get("extent", "") and "EOL" not in mark.get("ref", ""):
        return
    if "EOL" in mark.get("ref", "") or (mark.tail or "").startswith("\n"):
        mark.tail = (mark.tail or "").lstrip()
    previous, parent = mark.getprevious(), mark.getparent()
    if previous is None and parent is not None and not (parent.text or "").strip():
        parent.text = None


def _rule_for(element: Element) -> Rule:
    name = name_of(element)
    if rule := _RULES.get(name):
        return rule
    parent = element.getparent()
    within = "" if parent is None else name_of(parent)
    if name == "gap":
        return Rule("" if "letter" in element.get("extent", "") else " ", silent=True)
    if name == "g":
        reference = element.get("ref", "")
        return Rule(GLUE, silent=True) if "EOL" in reference else Rule(silent=reference == "char:punc")
    if name == "lb":
        return Rule(GLUE if element.get("break") == "no" else " ")
    if name == "stage":
        edge = "" if within in ("p", "l") else LINE if within in ("sp", "lg") else PARAGRAPH
        return Rule(edge + _STAGE.before, _STAGE.after + edge)
    if name == "note":
        return (
            markup.SILENT
            if element.get("type") == "editorial" or element.get("resp") not in (None, "author", "#author")
            else _NOTE
        )
    if within == "choice" and name in ("reg", "corr", "expan"):
        return markup.SILENT
    return markup.INLINE


def _record(header: Element) -> Record:
    """Only sourceDesc and editionStmt date the printing; other dates are the transcription's."""
    dates = [
        date
        for source in markup.find_all(header, "sourceDesc")
        for book in source
        if "digital" not in book.get("type", "").lower()
        for date in markup.find_all(book, "date")
        if not any(name_of(outer) in ("note", "author", "title") for outer in date.iterancestors())
    ]
    evidence = [
        found
        for date in dates or markup.find_all(header, "editionStmt/edition/date")
        for found in dated(markup.text_of(date), "header", "printed")
        or dated(_attributes(date), "header", "printed")
    ]
    languages = [language.get("ident") for language in markup.find_all(header, "langUsage/language")]
    numbers = {idno.get("type"): markup.text_of(idno) for idno in markup.find_all(header, "idno")}
    number = numbers.get("TCP") or numbers.get("DLPS")
    return Record(
        (markup.first_text(header, "titleStmt/title") or "").removesuffix(" : ELTeC edition") or None,
        markup.first_text(header, "titleStmt/author"),
        language_code(tidy(languages)),
        tidy(markup.texts(header, "keywords/term")),
        tuple(evidence),
        (f"tcp:{number}",) if number else (),
    )


def _attributes(date: Element) -> str | None:
    return date.get("when") or date.get("notAfter") or date.get("to")
