"""The detector's CPU time for each megabyte: era_speed.py BOOKS.jsonl

It scans whole books, and then the same text as short articles. The split into words is left out,
since a build makes it once for all of its steps.
"""

import json
import sys
import time
from itertools import islice
from pathlib import Path

from erstwhile.corpus.batch import Batch
from erstwhile.era.detector import Detector
from erstwhile.era.settings import EraSettings
from erstwhile.era.verdicts import select
from erstwhile.words import split

BOOKS, BOOKS_IN_A_BATCH = 60, 5


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def measure(detector, batches):
    scanning = selecting = 0
    for batch in batches:
        evidence, seconds = timed(detector.scan, batch.data, batch.offsets, split(batch.data))
        scanning += seconds
        selecting += timed(select, evidence, 1899, EraSettings())[1]
    megabytes = sum(len(batch.data) for batch in batches) / 1e6
    return f"scan {1000 * scanning / megabytes:.1f} ms/MB, select {1000 * selecting / megabytes:.1f} ms/MB"


if __name__ == "__main__":
    with Path(sys.argv[1]).open(encoding="utf-8") as rows:
        books = [json.loads(row)["text"].encode() for row in islice(rows, BOOKS)]
    groups = [books[at : at + BOOKS_IN_A_BATCH] for at in range(0, len(books), BOOKS_IN_A_BATCH)]
    detector = Detector()
    split("Numba loads at the first call, and a build pays for that in any case.")
    print(f"loading: {timed(measure, detector, [Batch.of([books[0][:5000]])])[1]:.2f} s")
    print("books:", measure(detector, [Batch.of(group) for group in groups]))
    print("articles:", measure(detector, [Batch.of(b"\n\n".join(group).split(b"\n\n")) for group in groups]))
