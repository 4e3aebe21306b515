"""The detector's error rates on text that its tables never saw: era_leaks.py DATA SCORER [--cutoff YEAR]...

SCORER is the independent leak benchmark, which plants later text in old documents and scores what a filter
keeps. It is given only the held-out authors, and each of its sets goes through `corpus build`. No table
counts the events, but the detector's thresholds were chosen with them.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from era_sources import HELD_OUT, sources

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.export import export_jsonl
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.era.settings import EraSettings


def held_out_data(data, folder, fold=HELD_OUT):
    """A copy of DATA with only one fold of the authors."""
    for part in ("books", "modern"):
        (folder / part).mkdir(parents=True)
        with (folder / part / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["file", "year"])
            for source in sources(data / part):
                if source.fold == fold:
                    rows.writerow([source.path.relative_to(data / part), source.year])
        for inner in (data / part).resolve().iterdir():
            if inner.is_dir():
                (folder / part / inner.name).symlink_to(inner)
    (folder / "events.jsonl").symlink_to((data / "events.jsonl").resolve())
    return folder


def measure(scorer, data, folder, cutoff, seed, hosts, strictnesses):
    def run(*arguments):
        return subprocess.check_output([sys.executable, scorer, *map(str, arguments)], text=True)

    run("make", data, folder, "--cutoff", cutoff, "--seed", seed, "--hosts", hosts)
    for strictness in strictnesses:
        settings = CorpusSettings(cutoff=cutoff, anachronisms=EraSettings(strictness=strictness))
        build_corpus([str(folder / "docs.jsonl")], folder / "corpus", settings, workers=1, overwrite=True)
        export_jsonl(folder / "corpus", folder / "kept.jsonl", overwrite=True)
        yield json.loads(run("score", folder, folder / "kept.jsonl"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--cutoff", type=int, nargs="+", default=[1899, 1930])
    parser.add_argument("--strictness", type=float, nargs="+", default=[0])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--hosts", type=int, default=440, help="The held-out addresses run out above this.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = held_out_data(args.data, Path(scratch) / "data")
        for cutoff in args.cutoff:
            runs = [
                list(
                    measure(
                        args.scorer, data, Path(scratch) / "set", cutoff, seed, args.hosts, args.strictness
                    )
                )
                for seed in range(args.seeds)
            ]
            for strictness, seeds in zip(args.strictness, zip(*runs, strict=True), strict=True):
                means = {name: round(100 * mean(seed[name] for seed in seeds), 2) for name in seeds[0]}
                print(json.dumps({"cutoff": cutoff, "strictness": strictness, **means}), flush=True)
