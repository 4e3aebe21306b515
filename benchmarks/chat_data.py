"""The yield, accuracy and speed of the chat data that is made with no model.

    python benchmarks/chat_data.py CORPUS              # the figures in docs/chat-data.md
    python benchmarks/chat_data.py CORPUS --draw SEED  # 100 random pairs to read and label

chat_data_labels.csv holds model-labelled verdicts on one such draw, each under a digest of its pair.
"""

import argparse
import csv
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from erstwhile.artifacts import fingerprint
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.corpus.store import Corpus
from erstwhile.evals.statistics import share
from erstwhile.synth.extract.extraction import extract
from erstwhile.synth.generators.generation import generate
from erstwhile.synth.importing import import_rows
from erstwhile.synth.merging import merge
from erstwhile.synth.screening import wording

LABELS = Path(__file__).with_name("chat_data_labels.csv")


def timed(name, work):
    began = time.perf_counter()
    facts = work().facts
    seconds = time.perf_counter() - began
    print(
        f"{name}: {facts['rows']:,} rows, {facts['pairs']:,} distinct pairs, {seconds:.1f} s; "
        f"{facts['dropped']}"
    )


def distinct_pairs(path):
    pairs = {}
    for row, _ in import_rows(path, ReadSettings()):
        for turn, pair in enumerate(zip(row.prompts, row.replies, strict=True)):
            pairs.setdefault(wording(*pair), (fingerprint(*pair)[:16], row, turn))
    return list(pairs.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--draw", type=int)
    arguments = parser.parse_args()
    corpus = arguments.corpus
    print(Corpus(corpus).summary()["kept"])
    with tempfile.TemporaryDirectory() as scratch:
        qa, dialogue, generated, merged = (Path(scratch, f"{name}.jsonl") for name in "abcd")
        timed("extract qa", lambda: extract("qa", corpus, qa))
        pairs = distinct_pairs(qa)
        if arguments.draw is not None:
            for digest, row, turn in random.Random(arguments.draw).sample(pairs, 100):
                print(f"\n{digest} {row.source.id}", *(f"(after: {said})" for said in row.prompts[:turn]))
                print(f"Q: {row.prompts[turn]}\nA: {row.replies[turn]}")
            return
        timed("extract dialogue", lambda: extract("dialogue", corpus, dialogue))
        timed("generate", lambda: generate(corpus, generated))
        timed("merge", lambda: merge([qa, dialogue, generated], merged))
    print(f"Distinct questions: {len({wording(row.prompts[turn]) for _, row, turn in pairs}):,}")
    print(f"Distinct pairs outside held-out works: {sum(not row.heldout for _, row, _ in pairs):,}")
    for book, count in Counter(row.source.id for _, row, _ in pairs).most_common(20):
        print(f"{count:>7,}  {book}")
    digests = {digest for digest, _, _ in pairs}
    with LABELS.open(encoding="utf-8", newline="") as file:
        labels = list(csv.DictReader(file))
    right = share([label["model_label"] == "right" for label in labels])
    present = sum(label["digest"] in digests for label in labels)
    print(f"Labelled right: {right}; {present} of the {len(labels)} labelled pairs are in this output.")


if __name__ == "__main__":
    main()
