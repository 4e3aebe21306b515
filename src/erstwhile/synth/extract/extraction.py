"""`extract`: one extractor over a whole corpus, a part at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import orjson

from erstwhile.artifacts import Manifest, atomic
from erstwhile.corpus.store import Corpus
from erstwhile.corpus.workers import start_workers
from erstwhile.progress import progress
from erstwhile.synth.books import parts_of, read_books
from erstwhile.synth.datasets import workshop, write_rows
from erstwhile.synth.extract.dialogue import find_dialogue
from erstwhile.synth.extract.qa import find_qa
from erstwhile.synth.rows import Rejection, Row, Source, conversation
from erstwhile.synth.screening import Judged
from erstwhile.synth.settings import ChatSettings, ExtractSettings

Kind = Literal["qa", "dialogue"]
_EXTRACTORS = {"qa": (find_qa, "knowledge"), "dialogue": (find_dialogue, "dialogue")}


def extract(
    kind: Kind,
    corpus: Path,
    out: Path,
    settings: ChatSettings | None = None,
    *,
    evaluation: Iterable[str] = (),
    workers: int | None = None,
    overwrite: bool = False,
) -> Manifest:
    """Write a corpus's questions and answers, or its dialogue, as chat data."""
    source, settings = Corpus(corpus), settings or ChatSettings()
    return write_rows(
        out,
        _rows(kind, parts_of(source), workshop(out), settings.extract, workers),
        vintage=source.manifest.vintage,
        settings={"kind": kind, "extract": settings.extract.model_dump()},
        inputs={"corpus": str(source.manifest.fingerprint)},
        screening=settings.screening_of(source.manifest),
        evaluation=evaluation,
        overwrite=overwrite,
    )


def _rows(
    kind: Kind, parts: list[Path], folder: Path, settings: ExtractSettings, workers: int | None
) -> Iterator[Judged]:
    pieces = [folder / part.stem for part in parts]
    tasks = [
        (kind, part, piece, settings) for part, piece in zip(parts, pieces, strict=True) if not piece.exists()
    ]
    with (
        progress("Extracting", len(parts), len(parts) - len(tasks)) as bar,
        start_workers(workers, None, len(tasks)) as run,
    ):
        for _ in run(_extract_part, tasks):
            bar.advance()
    with progress("Checking", len(pieces)) as bar:
        for piece in bar.over(pieces):
            with piece.open("rb") as lines:
                for row, rejection in map(orjson.loads, lines):
                    yield (
                        Row(**row | {"source": Source(**row["source"])}),
                        Rejection(*rejection) if rejection else None,
                    )


def _extract_part(kind: Kind, part: Path, piece: Path, settings: ExtractSettings) -> None:
    find, category = _EXTRACTORS[kind]
    with atomic(piece) as scratch, scratch.open("wb") as file:
        for book in read_books(part):
            for turns, spans, rejection in find(book.text, settings):
                passage = "\n\n".join(book.text[start:end].strip() for start, end in spans)
                source = book.source(spans[0][0], passage)
                row = Row(
                    conversation(*turns), category, book.year, source, f"extract {kind}", heldout=book.heldout
                )
                file.write(orjson.dumps([row, rejection and list(rejection)]) + b"\n")
