"""Finds passages of a corpus, each with the document and page that it comes from."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import pyarrow as pa
import tantivy
from tantivy import FieldType, Filter, Occur, Query

from erstwhile.corpus.explore.cache import derived
from erstwhile.corpus.passages import passages
from erstwhile.corpus.store import Corpus, page_at
from erstwhile.errors import UserError
from erstwhile.progress import progress

VERSION = 1
PASSAGE_BYTES = 1200
COMMIT_BYTES = 256 << 20
"""The most work that an interruption loses."""
THREAD_MEMORY = 96 << 20
MOST_WORDS, MOST_HITS = 500, 10_000

_ABOUT = ["id", "year", "title", "author", "source"]
_QUOTE = re.compile('["“”„«»]')
# No stemming: whoever asks for "computer" must not be shown "compute".
_WORDS = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .build()
)


@dataclass(frozen=True)
class Hit:
    id: str
    year: int
    title: str
    """The document's id, where it has no title."""
    author: str | None
    source: str
    page: int | None
    """The page of the first match."""
    score: float
    text: str
    matches: list[tuple[int, int]]
    """Where the query's words and phrases begin and end in the text, in characters."""


@dataclass(frozen=True)
class Results:
    total: int
    hits: list[Hit]


class Search:
    def __init__(self, corpus: Path | str) -> None:
        self._corpus = Corpus(corpus)
        folder = derived(self._corpus, "search", (VERSION, version("tantivy")), self._fill)
        readable = folder
        if not os.access(folder / ".tantivy-meta.lock", os.W_OK):
            # Even a reader writes a lock file, so it is given links to the index in a folder of its own.
            self._links = TemporaryDirectory()
            for file in folder.glob("[!.]*"):
                Path(self._links.name, file.name).symlink_to(file.resolve())
            readable = Path(self._links.name)
        try:
            index = tantivy.Index.open(str(readable))
        except ValueError:
            raise UserError(f"The search index is damaged. Delete {folder}, and it is made again.") from None
        self._schema, self._searcher = index.schema, index.searcher()

    def find(
        self,
        query: str,
        *,
        limit: int = 10,
        since: int | None = None,
        until: int | None = None,
        any_word: bool = False,
    ) -> Results:
        """The best passages with all the words. Quotation marks make a phrase; nothing else is syntax."""
        if not 0 < limit <= MOST_HITS:
            raise UserError(f"--limit cannot be {limit}. Give 1 to {MOST_HITS:,}.")
        if since is not None and until is not None and since > until:
            raise UserError(f"No year is both from {since} and up to {until}. Swap --since and --until.")
        phrases = parse_query(query)
        occur = Occur.Should if any_word else Occur.Must
        clauses = [(Occur.Must, Query.boolean_query([(occur, self._match(words)) for words in phrases]))]
        if since is not None or until is not None:
            first, last = (None if year is None else max(-9999, min(year, 9999)) for year in (since, until))
            years = Query.range_query(self._schema, "year", FieldType.Integer, first, last)
            clauses.append((Occur.Must, Query.const_score_query(years, 0)))
        found: Any = self._searcher.search(Query.boolean_query(clauses), limit)
        return Results(
            found.count, [_hit(self._searcher.doc(at), score, phrases) for score, at in found.hits]
        )

    def _match(self, words: tuple[str, ...]) -> Query:
        if len(words) == 1:
            return Query.term_query(self._schema, "text", words[0], "freq")
        return Query.phrase_query(self._schema, "text", list(words))

    def _fill(self, folder: Path) -> None:
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", stored=True, tokenizer_name="words")
        schema.add_integer_field("year", fast=True)
        schema.add_bytes_field("about", stored=True)
        index = tantivy.Index(schema.build(), str(folder))
        index.register_tokenizer("words", _WORDS)
        # One Python thread cannot feed more than a few.
        threads = min(os.cpu_count() or 1, 4)
        writer = index.writer(threads * THREAD_MEMORY, threads)
        # Passages always come in the same order, so those of an interrupted run are the first so many.
        indexed, pending = index.searcher().num_docs, 0
        size = sum(side["bytes"] for side in self._corpus.summary()["kept"].values())
        with progress("Indexing", size) as bar:
            for batch in self._corpus.batches("documents", [*_ABOUT, "first_page", "page_starts", "text"]):
                for entry in _entries(batch):
                    if (indexed := indexed - 1) < 0:
                        writer.add_document(entry)
                bar.advance(batch["text"].nbytes)
                if (pending := pending + batch["text"].nbytes) >= COMMIT_BYTES:
                    writer.commit()
                    pending = 0
            writer.commit()
            writer.wait_merging_threads()


def parse_query(query: str) -> list[tuple[str, ...]]:
    """Its distinct words and phrases. Words joined by a hyphen or an apostrophe are a phrase too."""
    query = query.encode(errors="replace").decode()
    parts = _QUOTE.split(query)
    runs: list[str] = []
    for place, part in enumerate(parts):
        quoted = place % 2 and place < len(parts) - 1
        runs += [part] if quoted else re.findall(r"[^\W_]+(?:[-'’][^\W_]+)*", part)
    phrases = [words for run in runs if (words := tuple(_WORDS.analyze(run)))]
    if (count := sum(map(len, phrases))) > MOST_WORDS:
        raise UserError(f"The query has {count:,} words. Shorten it to {MOST_WORDS}.")
    return list(dict.fromkeys(phrases))


def _entries(batch: pa.Table) -> Iterator[tantivy.Document]:
    texts = batch["text"].cast(pa.large_binary()).to_pylist()
    for row, text in zip(batch.drop_columns("text").to_pylist(), texts, strict=True):
        about, turns = [row[name] for name in _ABOUT], row["page_starts"]
        for start, passage in passages(text, PASSAGE_BYTES):
            within = turns[bisect_right(turns, start) : bisect_left(turns, start + len(passage))]
            entry = tantivy.Document()
            entry.add_text("text", passage.decode())
            entry.add_integer("year", row["year"])
            entry.add_bytes(
                "about", orjson.dumps([*about, page_at(row, start), [at - start for at in within]])
            )
            yield entry


def _hit(entry: tantivy.Document, score: float, phrases: list[tuple[str, ...]]) -> Hit:
    name, year, title, author, source, first_page, turns = orjson.loads(entry["about"][0])
    text = entry["text"][0]
    matches = _matches(text, phrases)
    offset = len(text[: matches[0][0]].encode())
    page = page_at({"first_page": first_page, "page_starts": turns}, offset)
    return Hit(name, year, title or name, author, source, page, round(score, 3), text, matches)


def _matches(text: str, phrases: list[tuple[str, ...]]) -> list[tuple[int, int]]:
    tokens = _WORDS.pre_tokenize(text).tokens
    words = tuple(token.text for token in tokens)
    spans: list[tuple[int, int]] = []
    for place in range(len(words)):
        if length := max((len(p) for p in phrases if words[place : place + len(p)] == p), default=0):
            start, end = tokens[place].char_offset_from, tokens[place + length - 1].char_offset_to
            if spans and start < spans[-1][1]:
                start, earlier_end = spans.pop()
                end = max(end, earlier_end)
            spans.append((start, end))
    return spans
