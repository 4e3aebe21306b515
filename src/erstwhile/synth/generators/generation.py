"""`chat-data generate`: every generator's rows, in their shares."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from erstwhile.artifacts import Manifest
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError
from erstwhile.progress import progress
from erstwhile.synth.datasets import write_rows
from erstwhile.synth.generators import manners, reading, reckoning, robustness
from erstwhile.synth.generators.material import gather
from erstwhile.synth.generators.wording import Generator
from erstwhile.synth.rows import GIBBERISH, LATER, Row
from erstwhile.synth.screening import Judged, screen, wording
from erstwhile.synth.settings import Category, ChatSettings, GenerateSettings, ScreenSettings

GENERATORS: dict[Category, tuple[float, Generator]] = {
    "passages": (32, reading.passages),
    "quotations": (3, reading.quotations),
    "authors": (3, reading.authors),
    "scripture": (2, reading.scripture),
    "arithmetic": (9, reckoning.arithmetic),
    "calendar": (3, reckoning.calendar),
    "measures": (3, reckoning.measures),
    "year": (2, reckoning.year),
    "memory": (5, manners.memory),
    "greeting": (13, manners.greeting),
    "unclear": (2, manners.unclear),
    "later": (2, robustness.later),
    "gibberish": (19, robustness.gibberish),
    "confusing": (2, robustness.confusing),
}
"""Each category's share of a hundred rows, and its maker."""
ROBUSTNESS = (GIBBERISH, "confusing")
_PATIENCE = 200
"""A generator that repeats itself this many times running has nothing new."""
_NEEDS_NO_PAST = ("memory", "unclear")
"""After another exchange, "explain it" would be a fair question."""


def generate(
    corpus: Path,
    out: Path,
    settings: ChatSettings | None = None,
    *,
    evaluation: Iterable[str] = (),
    overwrite: bool = False,
) -> Manifest:
    """Write the rows that code can make for a corpus and its cutoff."""
    source, settings = Corpus(corpus), settings or ChatSettings()
    wanted, screening = settings.generate or GenerateSettings(), settings.screening_of(source.manifest)
    return write_rows(
        out,
        _rows(source, _counts(wanted), wanted, screening),
        # No model is called, but a modern one wrote the stock phrases, and the loss falls on them.
        vintage=source.manifest.vintage.model_copy(update={"modern_model": True, "synthetic": True}),
        settings={"generate": wanted.model_dump()},
        inputs={"corpus": str(source.manifest.fingerprint)},
        screening=screening,
        evaluation=evaluation,
        overwrite=overwrite,
    )


def _counts(settings: GenerateSettings) -> dict[Category, int]:
    """Leaving out the robustness rows changes no other count, so that two runs can be compared."""
    weights = {name: weight for name, (weight, _) in GENERATORS.items()} | settings.weights
    if not (total := sum(weights.values())):
        raise UserError("Every one of generate.weights is 0. Give some category a share.")
    wanted = (name for name in weights if settings.robustness or name not in ROBUSTNESS)
    return {name: round(settings.rows * weights[name] / total) for name in wanted}


def _rows(
    corpus: Corpus, counts: dict[Category, int], settings: GenerateSettings, screening: ScreenSettings
) -> Iterator[Judged]:
    cutoff = corpus.manifest.vintage.cutoff
    assert cutoff is not None
    material = gather(corpus, cutoff, settings.rows, Random(settings.seed))
    made: list[Row] = []
    with progress("Generating", sum(counts.values())) as bar:
        ordinary = sum(count for category, count in counts.items() if category not in ROBUSTNESS)
        for category, count in counts.items():
            if category in ROBUSTNESS and ordinary:
                # A small corpus gives fewer answers, and non-answers must not crowd them out.
                count = round(count * sum(row.category not in ROBUSTNESS for row in made) / ordinary)
            rows = GENERATORS[category][1](material, Random(f"{settings.seed} {category}"))
            made += (
                replace(row, category=category, generator=row.generator or "code")
                for row in _new(rows, count)
            )
            bar.advance(count)
    # Screened before they are joined, since gibberish would excuse the prompts beside it.
    kept = []
    for row, fault in screen(made, cutoff, screening):
        if fault and row.category == "greeting":
            # Before about 1880 "hello" is itself a later thing, and users will still type it.
            kept.append(replace(row, category=LATER))
        elif fault:
            yield row, fault
        else:
            kept.append(row)
    rng = Random(settings.seed)
    rng.shuffle(kept)
    for row in kept:
        joins = row.category not in _NEEDS_NO_PAST and rng.random() < settings.several_turns
        yield _after(rng.choice(kept), row) if joins else row, None


def _new(rows: Iterator[Row], count: int) -> Iterator[Row]:
    seen: set[int] = set()
    repeats = 0
    while len(seen) < count and repeats < _PATIENCE and (row := next(rows, None)):
        key = wording(*row.prompts, *row.replies)
        repeats = repeats + 1 if key in seen else 0
        if not repeats:
            seen.add(key)
            yield row


def _after(earlier: Row, row: Row) -> Row:
    unanswerable = (*ROBUSTNESS, LATER)
    if earlier is row or (earlier.category in unanswerable and row.category in unanswerable):
        return row
    category = earlier.category if earlier.category in unanswerable else row.category
    year = max(filter(None, (earlier.year, row.year)), default=None)
    return replace(
        row,
        messages=earlier.messages + row.messages,
        category=category,
        year=year,
        source=row.source or earlier.source,
    )
