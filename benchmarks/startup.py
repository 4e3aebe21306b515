"""How long a user waits: python benchmarks/startup.py TOKENS

TOKENS is a token store. Times `--help`, and a run from the command to its first step: with an empty
compiler cache, with a warm one, on resuming, and on resuming with 10 and 100 times the tokens.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from erstwhile.train.journal import read_log

COMMAND = [sys.executable, "-m", "erstwhile"]


def help_seconds():
    began = time.perf_counter()
    subprocess.run([*COMMAND, "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def first_step(tokens, out, cache):
    logged, began = len(read_log(out)), time.perf_counter()
    command = [*COMMAND, "train", tokens, "--out", out, "--minutes=2"]
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while len(read_log(out)) == logged and process.poll() is None:
            time.sleep(0.02)
        seconds, memory = time.perf_counter() - began, psutil.Process(process.pid).memory_info()
        process.terminate()
    # Mapped pages of the shards belong to the system's cache, which gives them up when it must.
    return {"seconds": round(seconds, 1), "own_memory_mb": round((memory.rss - memory.shared) / 1e6)}


def multiplied(tokens, times, out):
    """The same shards many times over, as links."""
    shutil.copytree(tokens / "tokenizer", out / "tokenizer")
    manifest = json.loads((tokens / "erstwhile.json").read_text())
    shards = {}
    for copy in range(times):
        for name, length in manifest["facts"]["train"].items():
            shards[f"{copy}-{name}"] = length
            os.link(tokens / name, out / f"{copy}-{name}")
    manifest["facts"] |= {"train": shards, "heldout": {}}
    (out / "erstwhile.json").write_text(json.dumps(manifest))
    return out


def main(tokens):
    result = {"help_seconds": round(median(help_seconds() for _ in range(7)), 3)}
    with tempfile.TemporaryDirectory(dir=tokens.parent) as name:
        scratch, cache = Path(name), Path(name) / "cache"
        result["cold"] = first_step(tokens, scratch / "cold", cache)
        result["warm"] = first_step(tokens, scratch / "run-1", cache)
        result["resume_1x"] = first_step(tokens, scratch / "run-1", cache)
        for times in (10, 100):
            larger = multiplied(tokens, times, scratch / f"tokens-{times}")
            first_step(larger, scratch / f"run-{times}", cache)
            result[f"resume_{times}x"] = first_step(larger, scratch / f"run-{times}", cache)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
