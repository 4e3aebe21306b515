"""Time and memory of the commands that look into a corpus, or export it.

python benchmarks/explore.py CORPUS [NAME...]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from erstwhile.corpus.store import Corpus


def measure(arguments, cache):
    command = [sys.executable, "-m", "erstwhile", "corpus", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    began = time.monotonic()
    process = subprocess.Popen(command, env={**os.environ, "ERSTWHILE_CACHE": str(cache)}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def main(path, *names):
    corpus = Corpus(path)
    if (corpus.path / "explore").exists():
        sys.exit(f"Delete {corpus.path / 'explore'}, so that first uses can be timed.")
    kept = corpus.summary()["kept"].values()
    print(f"{sum(k['bytes'] for k in kept) / 1e6:,.1f} MB in {sum(k['documents'] for k in kept):,} documents")
    print(f"{'':<18}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'disk MB':>9}")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        commands = {
            "search first": ["search", path, "whale"],
            "search": ["search", path, '"steam engine" boiler'],
            "word first": ["word", path, "computer"],
            "word": ["word", path, "electricity"],
            "pair first": ["word", path, "steam engine"],
            "triple first": ["word", path, "as it were"],
            "triple": ["word", path, "one of the"],
            "longer": ["word", path, "at the same time"],
            "census words": ["census", path, "--out", scratch / "words.parquet"],
            "census triples": ["census", path, "--length", 3, "--out", scratch / "triples.parquet"],
            "why": ["why", path, corpus.table("documents", ["id"])["id"][-1]],
            "report": ["report", path, "--out", scratch / "report.html"],
            **{f: ["export", path, "--format", f, "--out", scratch / f] for f in ("nanochat", "huggingface")},
        }
        for name in names or commands:
            before = size(scratch)
            wall, cpu, peak = measure(commands[name], scratch / "cache")
            print(
                f"{name:<18}{wall:>8.1f}{cpu:>8.1f}{peak:>9,.0f}{size(scratch) - before:>9,.0f}", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
