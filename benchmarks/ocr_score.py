"""Fit and check the OCR score on text whose true reading is known.

    python benchmarks/ocr_score.py PAIRS.jsonl

Each row has `source`, `ocr` and `truth`. The truth may hold more than the OCR does, and is also scored
as text with no errors. Even rows fit the weights; odd rows check the shipped ones.
"""

import json
import re
import sys
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from erstwhile.corpus import scores
from erstwhile.corpus.clean.cleaning import clean
from erstwhile.corpus.document import Document
from erstwhile.corpus.settings import CleanSettings


def cleaned(texts):
    documents = [Document("", "", text) for text in texts]
    result = clean(documents, CleanSettings())
    sums, _ = scores.measure(result.batch, result.words)
    kinds = sums[:, list(scores.MISREAD_FOR_EACH)] / sums[:, [scores.LETTER_WORDS]]
    score = scores.score(result.batch, result.words, documents)["ocr"].to_numpy()
    return (
        [re.findall(r"[^\W\d_]+", text.lower()) for text in result.batch.to_arrow().to_pylist()],
        kinds,
        score,
    )


def accuracy(read, truth):
    blocks = SequenceMatcher(None, read, truth, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(read)


def main():
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
    read, kinds, score = cleaned([row["ocr"] for row in rows])
    truth, clean_kinds, clean_score = cleaned([row["truth"] for row in rows])
    right = np.array([accuracy(*pair) for pair in zip(read, truth, strict=True)])
    errors = np.concatenate([1 - right[::2], np.zeros(len(rows))[::2]])
    weights = np.linalg.lstsq(np.vstack([kinds[::2], clean_kinds[::2]]), errors)[0]
    for kind, weight in zip(scores.MISREAD_FOR_EACH, weights, strict=True):
        print(f"fitted weight of {scores.SUMS[kind]}: {weight:.2f}")
    checked = defaultdict(list)
    for index in range(1, len(rows), 2):
        checked[rows[index]["source"]].append(index)
    for source, own in checked.items():
        print(
            f"{source}: {len(own)} texts, accuracy {right[own].mean():.3f}, score {score[own].mean():.3f}, "
            f"mean error {np.abs(score - right)[own].mean():.3f}, "
            f"correlation {np.corrcoef(score[own], right[own])[0, 1]:.2f}, "
            f"truth's score {clean_score[own].mean():.3f}"
        )


if __name__ == "__main__":
    main()
