"""`erstwhile fetch ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Json, Out, group, show

if TYPE_CHECKING:
    from erstwhile.corpus.fetch.transfer import Fetched

app = group("Download old text. The size is stated first, and the same command again resumes.")

Limit = Annotated[int | None, typer.Option(min=1, help="Take at most this many.")]
Pause = Annotated[float, typer.Option(min=0, help="Seconds between requests.")]
Subject = Annotated[str | None, typer.Option(help="Words of a subject in the catalogue.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="State the size and download no text.")]
_SKIPS_SHOWN = 10


@app.command()
def gutenberg(
    out: Out,
    cutoff: Annotated[int | None, typer.Option(help="Leave out authors born too late for this year.")] = None,
    language: Annotated[str, typer.Option(help="A language's code, or all.")] = "en",
    subject: Subject = None,
    book: Annotated[
        list[int] | None, typer.Option(help="Take just this e-book number. May be repeated.")
    ] = None,
    limit: Limit = None,
    mirror: Annotated[str | None, typer.Option(help="The address of another mirror.")] = None,
    pause: Pause = 2.0,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Books from a mirror of Project Gutenberg."""
    from erstwhile.corpus.fetch.gutenberg import MIRROR, fetch_gutenberg

    result = fetch_gutenberg(
        out,
        cutoff=cutoff,
        language=language,
        subject=subject,
        numbers=book or (),
        limit=limit,
        mirror=mirror or MIRROR,
        pause=pause,
        dry_run=dry_run,
    )
    _report(result, out, dry_run, as_json)


@app.command()
def archive(
    out: Out,
    years: Annotated[str, typer.Option(help="Such as 1850-1899.", show_default=False)],
    subject: Subject = None,
    query: Annotated[str | None, typer.Option(help="More search terms, such as language:eng.")] = None,
    limit: Limit = None,
    host: Annotated[str | None, typer.Option(help="The address of another server with the same API.")] = None,
    pause: Pause = 1.0,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """OCR text from the Internet Archive."""
    from erstwhile.corpus.fetch.internet_archive import HOST, fetch_internet_archive

    result = fetch_internet_archive(
        out,
        years=years,
        subject=subject,
        query=query,
        limit=limit,
        host=host or HOST,
        pause=pause,
        dry_run=dry_run,
    )
    _report(result, out, dry_run, as_json)


@app.command()
def hub(
    repository: Annotated[str, typer.Argument(help="A data set, as OWNER/NAME.", show_default=False)],
    out: Out,
    include: Annotated[
        list[str] | None, typer.Option(help="Take only files like this, such as 'faro_18*'.")
    ] = None,
    revision: Annotated[str | None, typer.Option(help="A branch, tag or commit.")] = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """A data set from the Hugging Face hub."""
    from erstwhile.corpus.fetch.hub import fetch_hub

    result = fetch_hub(
        repository, out, include=include or (), revision=revision, limit=limit, dry_run=dry_run
    )
    _report(result, out, dry_run, as_json)


def _report(result: "Fetched", out: Path, dry_run: bool, as_json: bool) -> None:
    lines = [f"Passed over {reason}" for reason in result.skipped[:_SKIPS_SHOWN]]
    if len(result.skipped) > _SKIPS_SHOWN:
        lines.append(f"... and {len(result.skipped) - _SKIPS_SHOWN:,} more, which --json lists.")
    done = (
        f"Downloaded {result.downloaded:,} files. Next: erstwhile corpus build {out} --cutoff YEAR --out DIR"
    )
    show(
        vars(result),
        "\n".join([*lines, "Run it without --dry-run to download." if dry_run else done]),
        as_json,
    )
