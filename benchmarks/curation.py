"""Time whole default corpus builds: megabytes of text over the CPU seconds of all processes.

    python benchmarks/curation.py BOOKS.jsonl                       the file as it is
    python benchmarks/curation.py BOOKS.jsonl --articles 1000000    cut into short articles
    python benchmarks/curation.py BOOKS.jsonl --megabytes 3000      repeated to this size

Each repetition after the first shuffles the words within every paragraph, so that all text is distinct.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import orjson

ARTICLE_WORDS = 110


def books(path):
    rng = np.random.default_rng(0)

    def shuffled(paragraph):
        words = np.array(paragraph.split(" "), object)
        rng.shuffle(words)
        return " ".join(words.tolist())

    for repetition in itertools.count():
        with path.open("rb") as rows:
            for row in map(orjson.loads, rows):
                text = row["text"]
                yield row["year"], "\n\n".join(map(shuffled, text.split("\n\n"))) if repetition else text


def articles(path):
    for year, text in books(path):
        words = text.split(" ")
        for start in range(0, len(words), ARTICLE_WORDS):
            yield year, " ".join(words[start : start + ARTICLE_WORDS])


def write(path, documents, megabytes=float("inf")):
    with path.open("wb") as file:
        for number, (year, text) in enumerate(documents):
            file.write(orjson.dumps({"id": f"d{number}", "year": year, "text": text}) + b"\n")
            if file.tell() > megabytes * 1e6:
                break


def build(source, out, cutoff, workers):
    command = [sys.executable, "-m", "erstwhile", "corpus", "build", source, "--out", out, "--json"]
    command += ["--cutoff", str(cutoff), "--workers", str(workers), "--overwrite"]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        facts = json.loads(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    megabytes, cpu = facts["read"]["bytes"] / 1e6, usage.ru_utime + usage.ru_stime
    return {
        "documents": facts["read"]["documents"],
        "megabytes": round(megabytes),
        "kept_megabytes": round(sum(side["bytes"] for side in facts["kept"].values()) / 1e6),
        "seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(cpu, 1),
        "megabytes_per_cpu_second": round(megabytes / cpu, 1),
        "largest_process_megabytes": usage.ru_maxrss >> 10,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("books", type=Path)
    parser.add_argument("--articles", type=int)
    parser.add_argument("--megabytes", type=int)
    parser.add_argument("--cutoff", type=int, default=1930)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), Path(name) / "made.jsonl"
        if options.articles:
            write(source, itertools.islice(articles(options.books), options.articles))
        elif options.megabytes:
            write(source, books(options.books), options.megabytes)
        else:
            source = options.books
        small = folder / "small.jsonl"
        write(small, [(1800, "The road ran down between high hedges to the ford.")])
        build(small, folder / "small", options.cutoff, 1)
        first = build(source, folder / "corpus", options.cutoff, options.workers)
        again = build(source, folder / "corpus", options.cutoff - 1, options.workers)
        print(json.dumps({"build": first, "another_cutoff": again}, indent=2))


if __name__ == "__main__":
    main()
