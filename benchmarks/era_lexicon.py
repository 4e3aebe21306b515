"""Check every lexicon entry against dated books: era_lexicon.py DATA [--all]

Lists each term of tier 1 or 2 that occurs in a book from before the term's year, with its context.
Without --all it leaves out the held-out authors, on whom the error rates are measured.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from era_sources import HELD_OUT, sources

from erstwhile.era.detector import Detector
from erstwhile.era.evidence import TERM
from erstwhile.era.lexicon import shipped_terms


def early_uses(books):
    detector, uses = Detector(), defaultdict(list)
    for book in books:
        text = book.text()
        data = text.encode()
        for mark in detector.scan_texts([text]).field("marks").flatten().to_pylist():
            if mark["kind"] == TERM and mark["tier"] < 3 and mark["year"] > book.year:
                context = data[max(mark["start"] - 28, 0) : mark["end"] + 22].decode(errors="ignore")
                uses[mark["tier"], mark["year"], mark["term"]].append((book, " ".join(context.split())))
    return uses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--all", action="store_true")
    args = parser.parse_args()
    books = sources(args.data / "books") + sources(args.data / "modern")
    uses = early_uses(book for book in books if args.all or book.fold != HELD_OUT)
    for (tier, year, term), found in sorted(uses.items()):
        book, context = min(found, key=lambda use: use[0].year)
        authors = len({use[0].author for use in found})
        print(
            f"{tier} {year} {term}: {len(found)} by {authors}; {book.year} {book.path.stem[:12]}: {context}"
        )
    for tier in (1, 2):
        listed = sum(term.tier == tier for term in shipped_terms())
        print(
            f"Tier {tier}: {sum(key[0] == tier for key in uses)} of {listed} terms occur before their year."
        )
