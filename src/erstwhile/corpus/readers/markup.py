"""Parsing XML and HTML safely, and writing their text as Markdown."""

import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lxml import etree

from erstwhile.corpus.document import PAGE_BREAK
from erstwhile.corpus.readers.record import tidy
from erstwhile.corpus.readers.streams import damaged
from erstwhile.corpus.readers.unit import UnreadableError

Element = etree._Element

# White space in markup means little, so structure is carried by characters that XML forbids.
LINE, PARAGRAPH, GLUE, RUN_ON, PAGE, INDENT = "\1\2\3\4\5\6"
"""GLUE removes the spaces around it. RUN_ON keeps what follows on the same line."""


class Rule(NamedTuple):
    """How one element is written."""

    before: str = ""
    after: str = ""
    silent: bool = False
    """Its contents are left out."""
    aside: bool = False
    """Its contents follow the paragraph that it interrupts."""
    verbatim: bool = False
    """Its line ends are kept."""


INLINE = Rule()
SILENT = Rule(silent=True)
BLOCK = Rule(PARAGRAPH, PARAGRAPH)
ON_A_LINE = Rule(LINE, LINE)
CELL = Rule(" ", " | ")
HEADING = Rule(f"{PARAGRAPH}## {RUN_ON}", PARAGRAPH)


def parse_xml(data: bytes) -> Element:
    _refuse_entities(data)
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, collect_ids=False
    )
    try:
        return etree.fromstring(data.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise UnreadableError(damaged(str(error.msg).partition(", line")[0]).cause, error.lineno) from None


def parse_html(text: str) -> Element:
    data = re.sub("[\0-\10]", "", text).encode()
    _refuse_entities(data)
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(data, parser)
    for fault in parser.error_log.filter_from_fatals():
        raise UnreadableError(damaged(fault.message).cause, fault.line)
    return etree.Element("html") if root is None else root


def _refuse_entities(data: bytes) -> None:
    if b"<!ENTITY" in (data.replace(b"\0", b"") if b"\0" in data[:4] else data):
        raise UnreadableError(
            "it declares XML entities, which can swell without limit or read other files. "
            "If you trust it, expand them first with `xmllint --noent --dropdtd`."
        )


def name_of(element: Element) -> str:
    """Its tag without the namespace, which changes from one version of a format to the next."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def find_all(root: Element, path: str) -> list[Element]:
    """Descendants by a path such as `titleStmt/title`, in any namespace."""
    return root.findall(".//" + "/".join(f"{{*}}{step}" for step in path.split("/")))


def text_of(element: Element) -> str | None:
    return tidy("".join(map(str, element.itertext())))


def texts(root: Element, path: str) -> list[str]:
    return [text for element in find_all(root, path) if (text := text_of(element))]


def first_text(root: Element, path: str) -> str | None:
    return next(iter(texts(root, path)), None)


def to_markdown(root: Element, rule_for: Callable[[Element], Rule]) -> str:
    text = " ".join("".join(_pieces(root, rule_for)).split())
    text = re.sub(f"{RUN_ON}[ {LINE}{PARAGRAPH}]*", "", text)
    text = re.sub(f"{GLUE}[ {GLUE}]*", GLUE, text).replace(f" {GLUE}", "").replace(GLUE, "")
    paragraphs, turned = [], ""
    for paragraph in text.split(PARAGRAPH):
        lines = (line.strip().removesuffix("|").rstrip() for line in paragraph.replace(PAGE, "").split(LINE))
        body = "\n".join(line for line in lines if line.strip(f"#*[]| {INDENT}"))
        if body:
            paragraphs.append(turned + body.replace(INDENT, " "))
            turned = ""
        # A page that turns inside a paragraph is counted from the next one, so that no word is split.
        turned += PAGE_BREAK * paragraph.count(PAGE)
    return "\n\n".join(paragraphs)


def _pieces(root: Element, rule_for: Callable[[Element], Rule]) -> Iterator[str]:
    open_rules: list[Rule] = []
    asides: list[str] = []
    aside = verbatim = 0
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "start":
            entity = not isinstance(element.tag, str)
            rule = Rule(html.unescape(element.text or ""), silent=True) if entity else rule_for(element)
            open_rules.append(rule)
            aside, verbatim = aside + rule.aside, verbatim + rule.verbatim
            mark, text = rule.before, None if rule.silent else element.text
            if rule.silent:
                walk.skip_subtree()
        else:
            rule = open_rules.pop()
            aside, verbatim = aside - rule.aside, verbatim - rule.verbatim
            mark, text = rule.after, None if element is root else element.tail
        if text and verbatim:
            text = re.sub(r"\n\s*\n", PARAGRAPH, text).replace("\n", LINE).replace("  ", INDENT * 2)
        if aside:
            asides.append(mark + (text or ""))
            continue
        if asides and PARAGRAPH in mark:
            yield from asides
            asides.clear()
        yield mark + (text or "")
    yield from asides
