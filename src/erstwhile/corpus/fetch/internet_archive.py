"""OCR text from the Internet Archive, by subject and years, through its own client."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from erstwhile.artifacts import write_text
from erstwhile.corpus.dating import decide
from erstwhile.corpus.document import Document
from erstwhile.corpus.fetch.transfer import AGENT, Client, Download, Fetched, reachable, run
from erstwhile.corpus.readers.catalogues import archive_record
from erstwhile.corpus.readers.libraries import is_archive_item
from erstwhile.corpus.readers.record import describe
from erstwhile.era.dates import OPEN, Interval, parse_interval
from erstwhile.errors import UserError
from erstwhile.progress import progress

HOST = "https://archive.org"
_PLAIN_NAME = re.compile(r"[\w@][\w.@-]*")


class _PassedOverError(Exception):
    """Why one item is not taken."""


def fetch_internet_archive(
    out: Path,
    *,
    years: str,
    subject: str | None = None,
    query: str | None = None,
    limit: int | None = None,
    host: str = HOST,
    pause: float = 1.0,
    dry_run: bool = False,
) -> Fetched:
    """Download the text and the record of each matching item. `years` is such as "1850-1899"."""
    wanted = parse_interval(years)
    if wanted is None or wanted.latest == OPEN:
        raise UserError(f"--years {years} names no last year. Write it as 1850-1899, or as one year.")
    terms = ["mediatype:texts", f"year:[{wanted.earliest or 1} TO {wanted.latest}]"]
    terms += [f"subject:{json.dumps(subject, ensure_ascii=False)}"] if subject else []
    terms += [f"({query})"] if query else []
    session = _session(host)
    client = Client(host, pause, session)
    names = _search(session, " AND ".join(terms), host)
    downloads: list[Download] = []
    skipped, taken = [], 0
    with progress("Checking each item's record", min(len(names), limit or len(names))) as bar:
        for name in names:
            try:
                downloads += _texts(client, name, out, wanted, subject)
                taken += 1
                bar.advance()
            except _PassedOverError as reason:
                skipped.append(f"{name}: {reason}")
                bar.advance(0 if limit else 1)
            if taken == limit:
                break
    if not downloads:
        why = f" Of {len(skipped):,} found, the first was {skipped[0]}" if skipped else ""
        raise UserError(f"No item matches.{why} Widen --years, --subject or --query.")
    result = run(downloads, client.save, out, dry_run=dry_run)
    result.skipped += skipped
    return result


def _session(host: str) -> Any:
    try:
        from internetarchive import get_session
    except ImportError:
        raise UserError(
            "This needs the Internet Archive's client. In Erstwhile's folder, run: pip install '.[archive]'"
        ) from None
    session: Any = get_session({"general": {"user_agent_suffix": AGENT}})
    address = urlsplit(host)
    session.protocol, session.host = f"{address.scheme}:", address.netloc
    if address.hostname != "archive.org":  # The user's keys are for the Archive alone.
        session.access_key = session.secret_key = None
    return session


def _search(session: Any, query: str, host: str) -> list[str]:
    names: dict[str, None] = {}
    again = "Run the command again later, or narrow --years."
    with reachable(f"The search at {host}"):
        for found in session.search_items(query, fields=["identifier"]):
            if "error" in found:
                raise UserError(f"The Internet Archive refused the search {query}: {found['error']}. {again}")
            if found["identifier"] in names:
                raise UserError(
                    f"The Internet Archive repeated a page of results, so some are missing. {again}"
                )
            names[found["identifier"]] = None
    return list(names)


def _texts(client: Client, name: str, out: Path, wanted: Interval, subject: str | None) -> list[Download]:
    """An item's text files. The search is not trusted: the item's own record must match it."""
    if not _PLAIN_NAME.fullmatch(name):
        raise _PassedOverError("that is no identifier.")
    kept = out / name / "metadata.json"
    item = json.loads(kept.read_bytes()) if kept.exists() else _describe(client, name)
    record = archive_record(item["metadata"])
    date = decide(describe(Document(name, name, ""), record))
    if date is None or not (wanted.earliest or 1) <= date.latest <= wanted.latest:
        raise _PassedOverError(
            f"its record does not place it in those years ({date.quote if date else 'no date'})."
        )
    # The search matches other forms of a word too, so only their beginnings are compared.
    if any(
        word[:4] not in (record.subject or "").casefold()
        for word in re.findall(r"\w+", (subject or "").casefold())
    ):
        raise _PassedOverError("its record has other subjects.")
    if str(item["metadata"].get("access-restricted-item")).lower() == "true":
        raise _PassedOverError("it may only be borrowed.")
    downloads = [
        Download(
            f"{client.base}/download/{name}/{quote(file['name'])}",
            out / name / file["name"],
            int(file["size"]) if "size" in file else None,
            file.get("md5"),
        )
        for file in item["files"]
        if re.fullmatch(r"[^./\\:][^/\\:]*_djvu\.txt", file.get("name", ""))
    ]
    if not downloads:
        raise _PassedOverError("it has no OCR text.")
    if not kept.exists():
        write_text(kept, json.dumps({"metadata": item["metadata"], "files": item["files"]}))
    return downloads


def _describe(client: Client, name: str) -> Any:
    address = f"{client.base}/metadata/{name}"
    reply = client.request("GET", address)
    with reachable(address):
        item = reply.json() if reply.ok else {}
    # A withdrawn item is an empty object, and an error comes with HTTP 200.
    if not isinstance(item, dict) or not is_archive_item(item):
        error = item.get("error") if isinstance(item, dict) else None
        raise _PassedOverError(f"its record is not available ({error or 'withdrawn'}).")
    return item
