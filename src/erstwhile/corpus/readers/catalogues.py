"""Records that lie beside a text: the Internet Archive's, Gutenberg's RDF, and METS with MODS."""

import re
from collections.abc import Mapping
from typing import Any

from erstwhile.corpus.document import SERIES, DateEvidence
from erstwhile.corpus.readers import markup
from erstwhile.corpus.readers.jsonl import parse_leniently
from erstwhile.corpus.readers.libraries import is_archive_item
from erstwhile.corpus.readers.markup import Element, find_all, first_text, name_of, texts
from erstwhile.corpus.readers.record import Record, dated, language_code, last_death, tidy
from erstwhile.decoding import decode
from erstwhile.era.dates import OPEN

_MOST_VOLUMES_AT_ONCE = 3
"""A novel's volumes appeared together. A higher number suggests a series that ran for years."""
_VOLUME_IN_TITLE = re.compile(r"\b(?:v|vol|volume|report(?: for)?)\b\.? ?(\d.*)", re.IGNORECASE)
_PERIODICAL = re.compile(r"periodical|serial|journal|magazine|newspaper", re.IGNORECASE)


def companion_record(data: bytes, file_name: str) -> Record:
    """What a record says of the named file."""
    if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
        item = parse_leniently(decode(data))
        if not isinstance(item, dict) or not is_archive_item(item):
            return Record()
        listed = any(isinstance(file, dict) and file.get("name") == file_name for file in item["files"])
        return _for_file(item["metadata"], file_name) if listed else Record()
    root = markup.parse_xml(data)
    if name_of(root) == "RDF":
        return _rdf_record(root)
    if name_of(root) == "metadata":
        return _for_file(
            {name_of(field): texts(root, name_of(field)) for field in root if name_of(field)}, file_name
        )
    descriptions = [root] if name_of(root) == "mods" else find_all(root, "mods")
    return _mods_record(descriptions[0]) if descriptions else Record()


def archive_record(fields: Mapping[str, Any]) -> Record:
    """An Internet Archive item. Any field may be a list, and most of its dates are those of the scan."""
    volume, title = tidy(fields.get("volume")) or "", tidy(fields.get("title"))
    dates = dated(tidy(fields.get("date")), "catalogue", "date") + dated(
        tidy(fields.get("year")), "catalogue", "year"
    )
    if not volume and (within := _VOLUME_IN_TITLE.search(title or "")):
        volume = within[1]
    number = re.search(r"\d+", volume)
    # A journal's volumes all bear the year of its first, unless the volume's own is given beside its number.
    if (own := dated(volume, "catalogue", "volume")) and all(
        own[0].latest >= (d.earliest or 0) for d in dates
    ):
        dates += own
    elif dates and number and _is_series(int(number[0]), fields):
        dates = (DateEvidence(dates[0].earliest, OPEN, SERIES, f"{dates[0].quote}, volume {volume}"),)
    name = tidy(fields.get("identifier"))
    return Record(
        title,
        tidy(fields.get("creator")),
        language_code(tidy(fields.get("language"))),
        tidy(fields.get("subject")),
        dates,
        (f"archive:{name}",) if name else (),
    )


def _is_series(volume: int, fields: Mapping[str, Any]) -> bool:
    if re.match(r"\d{4}-\d\d(?<!-01)|\d{4}-01-(?!01)\d\d", tidy(fields.get("date")) or ""):
        return False  # A date with a month is that of one issue.
    described = tidy([fields.get(name) for name in ("title", "subject", "collection")]) or ""
    return volume > (1 if _PERIODICAL.search(described) else _MOST_VOLUMES_AT_ONCE)


def _for_file(fields: Mapping[str, Any], file_name: str) -> Record:
    """One item may hold several books, and then its identifier names none of them."""
    record = archive_record(fields)
    name = re.escape(tidy(fields.get("identifier")) or "")
    if re.match(rf"{name}(?:_(?:djvu|hocr\w*|chocr|text|bw))?\.", file_name):
        return record
    return Record(record.title, record.author, record.language, record.subject, record.dates)


def _rdf_record(root: Element) -> Record:
    people = [
        (first_text(agent, "name") or "", _year(agent, "birthdate"), _year(agent, "deathdate"))
        for agent in find_all(root, "agent")
        if (role := agent.getparent()) is not None and name_of(role) != "ill"  # Illustrators write nothing.
    ]
    imprints = texts(root, "marc260") + texts(root, "marc264") + texts(root, "marc906")
    addresses = " ".join(str(value) for book in find_all(root, "ebook") for value in book.attrib.values())
    return Record(
        first_text(root, "title"),
        first_text(root, "creator/agent/name"),
        language_code(first_text(root, "language")),
        tidy(texts(root, "subject")),
        tuple(date for imprint in imprints for date in dated(imprint.replace("$c", " "), "catalogue"))
        + last_death(people),
        tuple(f"gutenberg:{number}" for number in re.findall(r"ebooks/(\d+)", addresses)),
    )


def _year(agent: Element, field: str) -> int | None:
    stated = first_text(agent, field) or ""
    return int(stated) if re.fullmatch(r"-?\d{1,4}", stated) else None


def _mods_record(mods: Element) -> Record:
    stated = texts(mods, "dateIssued") + texts(mods, "copyrightDate")
    return Record(
        first_text(mods, "titleInfo/title"),
        first_text(mods, "name/namePart"),
        language_code(first_text(mods, "languageTerm")),
        tidy(texts(mods, "subject/topic")),
        tuple(date for spelled in stated for date in dated(spelled, "catalogue", "issued")),
    )
