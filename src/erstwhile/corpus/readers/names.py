"""What the name of a file says: its format, whether it is text at all, and perhaps its year."""

import posixpath
import re
from collections.abc import Iterable

from erstwhile.corpus.document import DIGITISED, FILE_NAME, FOLDER, DateEvidence
from erstwhile.corpus.readers.record import dated
from erstwhile.era.dates import DIGITAL_ERA

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}
_SHORT_TARS = {".tgz": ".gz", ".tbz2": ".bz2", ".txz": ".xz", ".tzst": ".zst"}
_FORMATS = {
    f".{ending}": name
    for name, endings in {
        "text": "txt text md markdown utf-8 utf8",
        "jsonl": "jsonl ndjson",
        "json": "json",
        "csv": "csv tsv",
        "parquet": "parquet pq",
        "html": "html htm xhtml hocr",
        "xml": "xml tei alto rdf",
        "epub": "epub",
        "pdf": "pdf",
        "zip": "zip",
        "tar": "tar",
    }.items()
    for ending in endings.split()
}
_NOT_TEXT = re.compile(
    r"(?:readme|licen[cs]e|copying|changelog|robots|gutindex)(?:\.\w+)*|(?:.*\.)?erstwhile\.json|manifest\.[ct]sv"
    r"|pg_catalog\.csv(?:\.gz)?|dataset_infos?\.json|(?:.*[_.-])?meta(?:data)?\.(?:json|xml|[ct]sv)|.*\.rdf"
    r"|.*_(?:files|marc|dc|reviews)\.xml|.*(?:scandata|mets)\.xml|.*_(?:hocr_pageindex|page_numbers)\.json(?:\.gz)?"
    r"|rdf-files\.tar.*|.*_(?:jp2|jpg|tif|images)\.(?:zip|tar)|.*_abbyy\.(?:gz|zip)",
    re.IGNORECASE,
)
_YEAR = r"(?:1[4-9]|20)\d\d"
_YEAR_IN_NAME = re.compile(
    rf"(?<!\d)({_YEAR})(?:(?:0[1-9]|1[0-2])[0-3]\d|(s\b|-\d\d(?![-_.]?\d)))?(?!\d|pgs|dpi|px)", re.IGNORECASE
)
# After these, four digits are a code, or what the work is about: "The War of 1812".
_CODE = re.compile(
    r"\d[A-Za-z]+$|\b(?:pg|PG|id|(?i:p|page|no|img|seq|part|shard|chunk)|of|in|since|after|post|until)[ .-]?$"
)


def format_of(name: str) -> tuple[str | None, str | None]:
    """The format and the compression that a name's ending stands for."""
    stem, ending = posixpath.splitext(name.partition("?")[0].lower() if "://" in name else name.lower())
    if ending in _SHORT_TARS:
        return "tar", _COMPRESSIONS[_SHORT_TARS[ending]]
    if ending in _COMPRESSIONS:
        return _FORMATS.get(posixpath.splitext(stem)[1], "text"), _COMPRESSIONS[ending]
    return _FORMATS.get(ending), None


def is_hidden(path: str) -> bool:
    return any(
        part.startswith((".", "__MACOSX", "~$")) and part not in (".", "..") for part in path.split("/")
    )


def is_metadata(path: str) -> bool:
    return _NOT_TEXT.fullmatch(posixpath.basename(path)) is not None


class NameDates:
    """Years in the names of a set of files. It takes the set to tell a year from a serial number."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._counters = {
            (path[: number.start()], path[number.end() :])
            for path in paths
            for number in re.finditer(r"\d+(?=[^/]*$)", path)
            if len(number[0]) <= 5 and not re.fullmatch(_YEAR, number[0])
        }

    def of(self, path: str, root: str = "") -> tuple[DateEvidence, ...]:
        """Folders above the source's `root` are the user's own filing, and may be named for a cutoff."""
        folder, name = posixpath.split(path)
        start = len(path) - len(name)
        years = [
            found[1] + (found[2] or "")
            for found in _YEAR_IN_NAME.finditer(name)
            if (path[: start + found.start()], path[start + found.end() :]) not in self._counters
            and not _CODE.search(name[max(0, found.start() - 12) : found.start()].replace("_", " "))
            and not re.match(r"[a-z]+\d", name[found.end() :], re.IGNORECASE)
        ]
        if years:
            return tuple(
                DateEvidence(e.earliest, e.latest, DIGITISED if e.latest >= DIGITAL_ERA else FILE_NAME, name)
                for year in years
                for e in dated(year, "")
            )
        parts = folder.removeprefix(posixpath.dirname(root)).split("/")
        folders = [part for part in parts if re.fullmatch(rf"{_YEAR}(?:s|[-_]\d[\d_-]*)?", part)]
        return dated(folders[-1].replace("_", "-"), FOLDER) if folders else ()
