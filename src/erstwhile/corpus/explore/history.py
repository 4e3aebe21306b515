"""The history of a word or phrase in a corpus, with some of its uses in context."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erstwhile.corpus.batch import Positions
from erstwhile.corpus.explore.census import SCHEMA, Census, total
from erstwhile.corpus.explore.counting import CELL, PLACES, Text, spell
from erstwhile.corpus.store import page_at
from erstwhile.errors import UserError
from erstwhile.progress import progress
from erstwhile.words import Hashes, as_bytes, split

CONTEXT = 120
"""The most bytes shown on each side of a use."""
LONGEST = 100


@dataclass(frozen=True)
class Use:
    id: str
    title: str | None
    year: int
    page: int | None
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class History:
    phrase: str
    count: int
    documents: int
    words: int
    """The size of the corpus."""
    decades: list[dict[str, Any]]
    """Each `decade` of the corpus, its `words` and the phrase's `count`, `documents` and `per_million`."""
    sources: list[dict[str, Any]]
    """The same for each `source` that has the phrase, commonest first."""
    uses: list[Use]
    """The earliest use, and others from across the decades and documents."""


def word_history(corpus: Path | str, phrase: str, *, uses: int = 10, workers: int | None = None) -> History:
    """Letter case and the punctuation between words are ignored."""
    data = as_bytes(phrase)
    wanted = split(data)
    words = spell(data, wanted.starts, wanted.ends).to_pylist()
    if not 0 < len(words) <= LONGEST:
        raise UserError(
            f"That has {len(words):,} words. Give 1 to {LONGEST}, such as: computer, or 'steam engine'."
        )
    # A longer phrase than the census has is sought in the text, so it needs no more than the words.
    counted = len(words) <= len(PLACES)
    census = Census(corpus, len(words) if counted else 1, workers=workers)
    found = census.find(words) if counted else _scan(census, words, wanted.hashes)
    by_stretch = {place: rows for place, rows in enumerate(found) if rows is not None}
    rows, cells = pa.concat_tables([SCHEMA.empty_table(), *by_stretch.values()]), census.cells()
    decades = sorted(_rates(rows, cells, "decade"), key=lambda row: row["decade"])
    sources = [row for row in _rates(rows, cells, "source") if row["count"]]
    sources.sort(key=lambda row: (-row["count"], row["source"]))
    sums = {name: sum(row[name] for row in decades) for name in ("count", "documents", "words")}
    shown = _uses(census, by_stretch, wanted.hashes, uses)
    return History(" ".join(words), **sums, decades=decades, sources=sources, uses=shown)


def _rates(rows: pa.Table, cells: pa.Table, key: str) -> Iterator[dict[str, Any]]:
    found = {row[key]: row for row in total(rows.select([key, "count", "documents"]), [key]).to_pylist()}
    for cell in total(cells.select([key, "words"]), [key]).to_pylist():
        row = {**cell, "count": 0, "documents": 0, **found.get(cell[key], {})}
        yield {**row, "per_million": 1e6 * row["count"] / max(1, row["words"])}


def _occurrences(text: Text, hashes: Hashes) -> Positions:
    """The first word of each."""
    places = np.flatnonzero(text.words.hashes[: max(0, len(text.opens) - len(hashes) + 1)] == hashes[0])
    for step in range(1, len(hashes)):
        places = places[(text.words.hashes[places + step] == hashes[step]) & ~text.opens[places + step]]
    return places


def _scan(census: Census, words: list[str], hashes: Hashes) -> Iterator[pa.Table | None]:
    """What `Census.find` would give. The longest word is taken for the rarest, to rule out stretches."""
    with progress("Reading", len(census.stretches)) as bar:
        for stretch, possible in zip(
            bar.over(census.stretches), census.find([max(words, key=len)]), strict=True
        ):
            if possible is None:
                yield None
                continue
            documents = stretch.read(census.shared_folder, "text")
            text = Text.of(documents["text"])
            owners, counts = np.unique(text.owners[_occurrences(text, hashes)], return_counts=True)
            where = documents.select(CELL).take(owners).columns
            columns = [pa.repeat(" ".join(words), len(owners)), *where, counts, np.ones_like(counts)]
            yield pa.table(columns, SCHEMA.names).cast(SCHEMA) if len(owners) else None


def _uses(census: Census, by_stretch: dict[int, pa.Table], hashes: Hashes, limit: int) -> list[Use]:
    places: dict[int, list[int]] = defaultdict(list)
    for place, rows in by_stretch.items():
        for decade in rows["decade"].unique().to_pylist():
            places[decade].append(place)
    if not places or not limit:
        return []
    decades = sorted(places)
    chosen = [decades[at] for at in np.unique(np.linspace(0, len(decades) - 1, limit).round().astype(int))]
    share = -(-limit // len(chosen))
    ranked = []
    for decade in chosen:
        # Only the first decade is searched to the end, and then only where an earlier use may lie.
        first = decade == chosen[0]
        floors = {place: _first_year(census, place, decade) if first else 9999 for place in places[decade]}
        found: list[tuple[int, Use]] = []
        for place in sorted(floors, key=floors.__getitem__):
            if sum(not repeat for repeat, _ in found) >= share and found[0][1].year <= floors[place]:
                break
            found += _read_uses(census, place, decade, hashes, limit)
            found.sort(key=lambda pair: (pair[0], pair[1].year))
        ranked += [(repeat, turn, use) for turn, (repeat, use) in enumerate(found)]
    ranked.sort(key=lambda entry: entry[:2])
    return sorted((use for *_, use in ranked[:limit]), key=lambda use: use.year)


def _first_year(census: Census, place: int, decade: int) -> int:
    years = census.stretches[place].read(census.shared_folder)["year"].to_numpy()
    return int(years[years >= decade].min())


def _read_uses(
    census: Census, place: int, decade: int, hashes: Hashes, limit: int
) -> Iterator[tuple[int, Use]]:
    """The earliest uses of a decade in a stretch, each with how many precede it in its document."""
    columns = "id", "title", "first_page", "page_starts", "text"
    documents = census.stretches[place].within(decade).read(census.shared_folder, *columns)
    documents = documents.filter(pc.equal(documents["decade"], decade))
    text = Text.of(documents["text"])
    places = _occurrences(text, hashes)
    owners = text.owners[places]
    repeats = np.arange(len(places)) - np.searchsorted(owners, owners)
    for at in np.lexsort([documents["year"].to_numpy()[owners], repeats])[:limit]:
        document = documents.drop_columns("text").slice(owners[at], 1).to_pylist()[0]
        start, end = int(text.words.starts[places[at]]), int(text.words.ends[places[at] + len(hashes) - 1])
        page = page_at(document, start - text.batch.offsets[owners[at]])
        context = _context(text.batch.data.data, start, end)
        yield int(repeats[at]), Use(document["id"], document["title"], document["year"], page, *context)


def _context(data: memoryview, start: int, end: int) -> tuple[str, str, str]:
    """Whole words of the same paragraph."""
    edges = max(0, start - CONTEXT), start, end, end + CONTEXT
    before, match, after = (str(data[a:b], "utf-8", "ignore") for a, b in pairwise(edges))
    if "\n\n" in before or start <= CONTEXT:
        before = before.rpartition("\n\n")[2]
    else:
        before = "…" + before.partition(" ")[2]
    after = after.partition("\n\n")[0] if "\n\n" in after else after.rpartition(" ")[0] + "…"
    return before, match, after
