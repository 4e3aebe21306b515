"""How much period text the detector removes, and what it makes of planted text: era_loss.py DATA

Each source goes through `corpus build` with default settings. The books and papers are by held-out authors.
No table counts the OCR or the TCP texts, but half of the OCR files helped to set the thresholds.
"""

import json
import random
import re
import sys
import tempfile
import zlib
from pathlib import Path

from era_sources import HELD_OUT, sources

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.planting import is_caught, planted_recall
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus
from erstwhile.era.settings import EraSettings

CUTOFFS = (1850, 1899, 1930)


def build(paths, cutoff, out, **options):
    settings = CorpusSettings(cutoff=cutoff, anachronisms=EraSettings(**options))
    build_corpus([str(path) for path in paths], out, settings, workers=1, overwrite=True)
    return Corpus(out)


def lost(corpus):
    """The share of the text that would otherwise be kept."""
    summary = corpus.summary()
    removed = sum(rule["bytes"] for rule in summary["rules"] if rule["rule"] == "anachronism")
    total = removed + sum(side["bytes"] for side in summary["kept"].values())
    return f"{removed / max(total, 1):.2%} of {total / 1e6:.1f} MB"


def write_articles(corpus, path):
    """Each tenth paragraph as a document of its own, with no book around it to vouch for its words."""
    with path.open("w", encoding="utf-8") as file:
        for book in corpus.table("documents", ["year", "text"]).to_pylist():
            for text in book["text"].split("\n\n")[::10]:
                print(json.dumps({"year": book["year"], "text": text}), file=file)
    return path


def strangers_cut(texts, cutoff, trials=300):
    """How often a period sentence is cut when it is planted in another period book."""
    rng, caught = random.Random(0), 0
    for _ in range(trials):
        source, host = rng.sample(texts, 2)
        sentence = rng.choice(re.findall(r"(?<=[a-z]\. )[A-Z][^.\n]{60,200}[a-z]{3}\.", source) or [""])
        start = rng.randrange(max(len(host) - 20_000, 1))
        caught += is_caught(sentence, host[start : start + 20_000], cutoff, EraSettings(), rng)
    return f"{caught / trials:.1%}"


if __name__ == "__main__":
    data = Path(sys.argv[1])
    held_out = [source for source in sources(data / "books") if source.fold == HELD_OUT]
    ocr = [source.path for source in sources(data / "ocr")]
    groups = {
        "OCR, held out": [path for path in ocr if zlib.crc32(path.name.encode()) % 2],
        "OCR, all": ocr,
        "philtrans": [source.path for source in held_out if source.path.parent.name == "philtrans"],
        "TCP": sorted((data / "formats" / "tcp").glob("*.xml")),
        "books": [source.path for source in held_out if source.proofread],
    }
    with tempfile.TemporaryDirectory() as scratch:
        for cutoff in CUTOFFS:
            for name, paths in groups.items():
                corpus = build(paths, cutoff, Path(scratch) / name)
                print(cutoff, name, lost(corpus), flush=True)
            texts = list(corpus.texts())
            print(cutoff, "planted", planted_recall(texts, cutoff, EraSettings(plant=200))["kinds"])
            print(cutoff, "period sentences cut in another book", strangers_cut(texts, cutoff))
            unfiltered = build(paths, cutoff, corpus.path, rule="off")
            articles = write_articles(unfiltered, Path(scratch) / "articles.jsonl")
            print(cutoff, "paragraphs alone", lost(build([articles], cutoff, Path(scratch) / "articles")))
