"""Books from a mirror of Project Gutenberg, whose own website forbids robots."""

from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean
from urllib.parse import urlsplit

from erstwhile.corpus.fetch.transfer import Client, Download, Fetched, UnavailableError, run, spread
from erstwhile.corpus.readers.gutenberg import CATALOGUE_NAMES, catalogue_record, catalogue_rows
from erstwhile.corpus.readers.record import language_code
from erstwhile.corpus.readers.unit import UnreadableError
from erstwhile.errors import UserError
from erstwhile.progress import say

MIRROR = "https://gutenberg.pglaf.org"
_YOUNGEST_AUTHOR = 15
_SIZES_SAMPLED = 10
_RDF_BYTES = 16_000


def fetch_gutenberg(
    out: Path,
    *,
    cutoff: int | None = None,
    language: str = "en",
    subject: str | None = None,
    numbers: Collection[int] = (),
    limit: int | None = None,
    mirror: str = MIRROR,
    pause: float = 2.0,
    dry_run: bool = False,
) -> Fetched:
    """Download the catalogue, then each chosen book with the RDF record that dates it.

    The catalogue has no years of printing, so `cutoff` only leaves out books whose authors were born too
    late. The corpus build dates the rest.
    """
    if urlsplit(mirror).hostname in ("www.gutenberg.org", "gutenberg.org"):
        raise UserError("Project Gutenberg blocks robots on its website. Choose from its list of mirrors.")
    client = Client(mirror, pause)
    books = _catalogue(client, out / CATALOGUE_NAMES[0])
    if unknown := sorted(set(numbers) - books.keys()):
        raise UserError(
            f"The catalogue has no text numbered {unknown[0]}. "
            f"Check it, or delete the catalogue in {out} to renew it."
        )
    chosen = sorted(
        set(numbers) or (n for n, row in books.items() if _is_wanted(n, row, cutoff, language, subject))
    )
    if not chosen:
        raise UserError("No book in the catalogue matches. Widen --subject, --language or --cutoff.")
    downloads = [
        Download(f"{client.base}/cache/epub/{number}/pg{number}{ending}", out / f"pg{number}{ending}")
        for number in spread(chosen, limit)
        for ending in (".rdf", ".txt")
    ]
    return run(
        downloads, client.save, out, dry_run=dry_run, guess=lambda missing: _guess_size(client, missing)
    )


def _catalogue(client: Client, path: Path) -> dict[int, dict[str, str]]:
    if not path.exists():
        say("Downloading the catalogue, about 20 MB.")
        try:
            client.save(Download(f"{client.base}/cache/epub/feeds/{path.name}", path))
        except UnavailableError as error:
            raise UserError(f"{error} Choose a --mirror that carries the cache/epub folder.") from None
    try:
        with path.open("rb") as file:
            return dict(catalogue_rows(file))
    except UnreadableError:
        raise UserError(f"{path} is not Gutenberg's catalogue. Delete it, and check --mirror.") from None


def _is_wanted(
    number: int, row: dict[str, str], cutoff: int | None, language: str, subject: str | None
) -> bool:
    if language != "all" and language_code(language) != language_code(row.get("Language")):
        return False
    shelved = " ".join(row.get(column, "") for column in ("Subjects", "Bookshelves")).casefold()
    if subject and subject.casefold() not in shelved:
        return False
    births = [date.earliest for date in catalogue_record(number, row).dates if date.earliest is not None]
    return cutoff is None or all(birth + _YOUNGEST_AUTHOR <= cutoff for birth in births)


def _guess_size(client: Client, missing: Sequence[Download]) -> int:
    books = [download for download in missing if download.path.suffix == ".txt"]
    replies = [
        client.request("HEAD", book.address, headers={"Accept-Encoding": "identity"})
        for book in spread(books, _SIZES_SAMPLED)
    ]
    sizes = [int(reply.headers.get("Content-Length", 0)) for reply in replies if reply.ok]
    return round(fmean(sizes or [0]) * len(books)) + _RDF_BYTES * (len(missing) - len(books))
