"""What cleaning leaves behind and what it takes: build folders with the detector off, and compare.

    python benchmarks/cleaning.py BOOKS [OCR ...]

The loss counts runs of five words in each plain-text file of the first folder, between Gutenberg's markers,
that the corpus lacks. Transcribers' notes and running heads count as lost, so it is an upper bound.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus
from erstwhile.decoding import decode
from erstwhile.words import combine, split

TRACES = (
    "project gutenberg",
    "gutenberg.org",
    "gutenberg-tm",
    "pgdp",
    "google",
    "digitized",
    "vjooq",
    "jstor",
)
START = re.compile(r"\*\*\* ?START OF TH|\*END\*THE SMALL PRINT")
END = re.compile(r"\*\*\* ?END OF TH|End of (?i:the )?Project Gutenberg")


def runs(text):
    words = split(text).hashes
    hashes = words[:-4]
    for skip in range(1, 5):
        hashes = combine(hashes, words[skip : len(words) - 4 + skip])
    return np.sort(hashes)


def body(path):
    text = decode(path.read_bytes())
    start, end = START.search(text, 0, 30_000), END.search(text)
    return text[start.end() if start else 0 : end.start() if end else None]


def main():
    folders = [Path(name) for name in sys.argv[1:]]
    traces, lost, total = Counter(), Counter(), 0
    with tempfile.TemporaryDirectory() as out:
        build_corpus(folders, out, CorpusSettings(cutoff=2000, anachronisms={"rule": "off"}), workers=1)
        for batch in Corpus(out).batches("documents", ["source", "text"]):
            for row in batch.to_pylist():
                source, lowered = Path(row["source"]), row["text"].lower()
                traces.update({trace: lowered.count(trace) for trace in TRACES})
                if source.suffix == ".txt" and source.is_relative_to(folders[0]):
                    before, after = runs(body(source)), runs(row["text"])
                    nearest = after[np.minimum(np.searchsorted(after, before), len(after) - 1)]
                    lost[source.name] = int((nearest != before).sum())
                    total += len(before)
    print(json.dumps({"traces": traces, "lost": lost.total() / total, "runs_lost": lost.most_common(5)}))


if __name__ == "__main__":
    main()
