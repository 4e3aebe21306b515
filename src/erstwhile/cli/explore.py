"""The `erstwhile corpus` commands that look into a finished corpus."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, Overwrite, group, show

app = group("Look into a corpus.")

Folder = Annotated[Path, typer.Argument(help="A corpus's folder.")]
Workers = Annotated[int | None, typer.Option(help="Processes to count with.  [default: every core]")]
# What a user looks for may begin with a dash.
_FREE_TEXT = {"ignore_unknown_options": True}


@app.command(context_settings=_FREE_TEXT)
def search(
    corpus: Folder,
    query: Annotated[str, typer.Argument(help='Words, and "phrases in quotation marks".')],
    since: Annotated[int | None, typer.Option(help="The first year to search.")] = None,
    until: Annotated[int | None, typer.Option(help="The last year to search.")] = None,
    any_word: Annotated[bool, typer.Option("--any", help="Do not require all of the words.")] = False,
    limit: Annotated[int, typer.Option(help="How many passages to show.")] = 10,
    as_json: Json = False,
) -> None:
    """Find passages, each with its title, year and page."""
    from erstwhile.corpus.explore.search import Search
    from erstwhile.corpus.explore.wording import describe_results

    results = Search(corpus).find(query, limit=limit, since=since, until=until, any_word=any_word)
    show(asdict(results), describe_results(results), as_json)


@app.command(context_settings=_FREE_TEXT)
def word(
    corpus: Folder,
    phrase: Annotated[str, typer.Argument(help="A word, or a phrase.")],
    uses: Annotated[int, typer.Option(min=0, max=10_000, help="How many uses to show.")] = 10,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Show the history of a word or phrase, and its uses in context."""
    from erstwhile.corpus.explore.history import word_history
    from erstwhile.corpus.explore.wording import describe_history

    history = word_history(corpus, phrase, uses=uses, workers=workers)
    show(asdict(history), describe_history(history), as_json)


@app.command()
def census(
    corpus: Folder,
    length: Annotated[int, typer.Option(help="1 for words, 2 for pairs, 3 for triples.")] = 1,
    top: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many of the commonest to show.")] = 20,
    out: Annotated[Path | None, typer.Option(help="A Parquet file for the whole census.")] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Count every word, pair or triple, by source and decade."""
    from erstwhile.corpus.explore.census import take_census
    from erstwhile.corpus.explore.wording import describe_census

    result = take_census(corpus, length, top=top, out=out, overwrite=overwrite, workers=workers)
    show(result, describe_census(result) + f"\n\nThe whole census is in {out}." * bool(out), as_json)


@app.command(context_settings=_FREE_TEXT)
def why(
    corpus: Folder,
    name: Annotated[str, typer.Argument(metavar="ID", help="An id, or part of an id, path or title.")],
    as_json: Json = False,
) -> None:
    """Explain why a document was kept or dropped, and what was cut from it."""
    from erstwhile.corpus.explore.why import explain
    from erstwhile.corpus.explore.wording import describe_verdict

    document = explain(corpus, name)
    show(document, describe_verdict(document), as_json)


@app.command()
def report(
    corpus: Folder,
    out: Annotated[Path | None, typer.Option(help="Where to write.  [default: CORPUS/report.html]")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a page that shows what the corpus holds, and what each rule removed."""
    from erstwhile.corpus.explore.report import write_report

    page = write_report(corpus, out, overwrite=overwrite)
    show({"out": page}, f"The report is in {page}.", as_json)
