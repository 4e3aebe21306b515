"""Puts the census, hits and verdicts into words for a terminal."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from erstwhile.corpus.document import Failure

if TYPE_CHECKING:
    from erstwhile.corpus.explore.history import History, Use
    from erstwhile.corpus.explore.search import Hit, Results

WIDTH, BAR, SOURCES, CUTS = 100, 30, 10, 3
SCORES = {
    "ocr": "OCR score",
    "source_ocr": "source's OCR score",
    "tokenizability": "tokenizability",
    "alphanumeric": "alphanumeric ratio",
    "log_prior": "log prior",
}
_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def describe_census(census: Mapping[str, Any]) -> str:
    lines = [f"{census['count']:,} {census['of']}, {census['distinct']:,} of them distinct.", ""]
    lines.append(f"{'uses':>13}{'documents':>12}")
    lines += [f"{row['count']:>13,}{row['documents']:>12,}  {row['phrase']}" for row in census["commonest"]]
    return "\n".join(lines)


def describe_history(history: "History") -> str:
    if not history.count:
        return f'"{history.phrase}" is not among the {history.words:,} words of this corpus.'
    uses, documents = _many(history.count, "use"), _many(history.documents, "document")
    lines = [f'"{history.phrase}": {uses} in {documents}, among {history.words:,} words.']
    lines += _rates("decade", [(f"{row['decade']}s", row) for row in history.decades])
    lines += _rates("source", [(_line(row["source"])[-40:], row) for row in history.sources[:SOURCES]])
    lines += [f"and {len(history.sources) - SOURCES:,} more"] * (len(history.sources) > SOURCES)
    for use in history.uses:
        lines += ["", _citation(use), _quoted([use.before, use.match, use.after])]
    return "\n".join(lines)


def describe_results(results: "Results") -> str:
    if not results.total:
        return "No passage matches. Try fewer words, other spellings, wider years, or --any."
    lines = []
    for hit in results.hits:
        edges = [0, *(edge for span in hit.matches for edge in span), len(hit.text)]
        lines += [
            _citation(hit),
            _quoted([hit.text[a:b] for a, b in pairwise(edges)]),
            "",
        ]
    return "\n".join([*lines, f"{len(results.hits):,} of {_many(results.total, 'passage')}."])


def describe_verdict(document: Mapping[str, Any]) -> str:
    if document["verdict"] == "unreadable":
        return "\n".join(
            ["Unreadable:", *(_line(str(Failure(**failure))) for failure in document["failures"])]
        )
    if document["verdict"] == "kept":
        verdict = (
            "Kept for training." if document["split"] == "train" else "Kept, and held out from training."
        )
    else:
        verdict = f"Dropped ({document['rule']}): {document['evidence']}"
    scores = [f"{label} {document[name]:.2f}" for name, label in SCORES.items() if document[name] is not None]
    year = f"{document['year']}, by its {document['date_basis']}" if document["year"] else "unknown"
    facts = [
        *((name, document[name]) for name in ("id", "title", "author", "source")),
        ("year", f"{year}; the cutoff is {document['cutoff']}"),
        *(("", f'{date["basis"]}: "{date["quote"]}"') for date in document["dates"]),
        *((name, document[name]) for name in ("language", "subject")),
        ("size", f"{document['raw_bytes']:,} bytes as read, {document['bytes']:,} once cleaned"),
        ("scores", ", ".join(scores)),
        ("long s", document["long_s"] and f"mended in {_many(document['long_s'], 'word')}"),
        *(("replaces", f"{copy['id']} ({copy['rule']})") for copy in document["copies"]),
        ("begins", document.get("excerpt", "")[:300]),
    ]
    lines = [_line(verdict), "", *(f"{name:<10}{_line(value)}" for name, value in facts if value)]
    return "\n".join([*lines, *_cuts(document["cuts"])])


def _cuts(cuts: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    by_rule = defaultdict(list)
    for cut in cuts:
        by_rule[cut["rule"]].append(cut)
    for rule, own in by_rule.items():
        yield f"\nCut ({rule}): {_many(len(own), 'passage')}, {sum(cut['bytes'] for cut in own):,} bytes"
        for cut in own[:CUTS]:
            if about := [f"p. {cut['page']}"] * (cut["page"] is not None) + [cut["evidence"]] * bool(
                cut["evidence"]
            ):
                yield "  " + _line(": ".join(about))
            yield _quoted([cut["text"][:280] + "…" * (len(cut["text"]) > 280)])
        if len(own) > CUTS:
            yield f"  and {len(own) - CUTS:,} more, which --json lists"


def _rates(heading: str, rows: Sequence[tuple[str, Mapping[str, Any]]]) -> Iterator[str]:
    width = max(len(heading), *(len(name) for name, _ in rows))
    highest = max(row["per_million"] for _, row in rows)
    yield f"\n{heading:<{width}}{'words':>15}{'uses':>12}{'documents':>11}{'per million':>13}"
    for name, row in rows:
        counts = f"{row['words']:>15,}{row['count']:>12,}{row['documents']:>11,}{row['per_million']:>13,.2f}"
        yield f"{name:<{width}}{counts}  {'▇' * round(BAR * row['per_million'] / highest)}".rstrip()


def _citation(place: "Hit | Use") -> str:
    page = "" if place.page is None else f", p. {place.page}"
    named = f" [{place.id}]" * (place.title not in (None, place.id))
    return f"{place.year}  " + _line(f"{(place.title or place.id)[:WIDTH]}{page}{named}")


def _quoted(pieces: Sequence[str]) -> str:
    """An indented paragraph, in which every other piece is bold."""
    plain = (_CONTROLS.sub(" ", piece) for piece in pieces)
    text = "".join(f"{_BOLD}{piece}{_PLAIN}" if place % 2 else piece for place, piece in enumerate(plain))
    return textwrap.fill(
        text, WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6, break_on_hyphens=False
    )


def _line(text: str) -> str:
    """A book's control characters must not reach the terminal."""
    return _CONTROLS.sub(" ", text).strip()


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
