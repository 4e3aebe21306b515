"""Checks and times everything that runs on a GPU, each figure beside its baseline.

    python benchmarks/gpu.py RACE OUT --nanochat CHECKOUT [GROUP ...]

The jobs of a group compile side by side, and are then timed one at a time. Groups joined by "+" share
that wait, if the card has the memory. OUT keeps each job's log, and results.json.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from turns import MARKER

from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import encode_text
from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer

HERE = Path(__file__).resolve().parent
NANOCHAT_BEST = (
    "--depth=8 --max-seq-len=512 --device-batch-size=128 --total-batch-size=65536 --num-iterations=9999"
)
NANOCHAT_BEST_VOCABULARY = 16_384
PISTON = (
    "model.architecture=llama model.depth=16 model.width=768 model.heads=8 model.kv_heads=1 "
    "model.mlp_width=2560 model.context=1024 model.tied=true batch=65536"
)
DEPTH_32 = "machine.micro_batch=16384 machine.cuda_graphs=false sampled_softmax=false"
SMALL = "model.depth=4 model.width=256 model.context=512 batch=16384 document_mask=true"
FAST_PATHS = {
    "plain": "machine.compile=false machine.cuda_graphs=false sampled_softmax=false",
    "compiled": "machine.compile=true machine.cuda_graphs=false sampled_softmax=false",
    "graphs": "machine.compile=true sampled_softmax=false",
    "fp8": "machine.compile=true machine.fp8=true sampled_softmax=false",
    "sampled": "machine.compile=true",
}


def script(name, *arguments, changes=""):
    return [sys.executable, HERE / name, *map(str, arguments), *(f"--set={each}" for each in changes.split())]


def groups(options):
    race, out = options.race, options.out

    def nanochat(vocab, flags, *arguments):
        given = race, out / f"nanochat-{vocab}", f"--vocab={vocab}", f"--flags={flags}", *arguments
        return script("race_nanochat.py", *given)

    def nanochat_speed(depth, rows, batch, steps, flags=""):
        shape = f"--depth={depth} --max-seq-len=4096 --device-batch-size={rows} --total-batch-size={batch}"
        return nanochat(32_768, f"{shape} --num-iterations=100 {flags}", f"--time-steps={steps}")

    def speed(changes, *arguments):
        return script("throughput.py", out / "tokens", *arguments, changes=changes)

    def ours(changes, *arguments):
        return script("race.py", race, out / "race", *arguments, changes=changes)

    its_shape = "model.architecture=nanochat model.context=4096"
    return {
        "tests": {"tests": [sys.executable, "-m", "pytest", "-q", "-m", "cuda", HERE.parent / "tests"]},
        "curves": {
            f"curve-{name}": ours(
                f"{SMALL} {changes}", "--tokens=8000000", f"--seeds={3 if name == 'plain' else 1}"
            )
            for name, changes in FAST_PATHS.items()
        },
        "race": {
            "race-nanochat": nanochat(NANOCHAT_BEST_VOCABULARY, NANOCHAT_BEST, "--seconds=60"),
            "race-default": ours("", f"--seconds={options.seconds}", f"--seeds={options.seeds}"),
            "race-ngrams": ours(
                "model.ngrams=true", f"--seconds={options.ngram_seconds}", f"--seeds={options.seeds}"
            ),
        },
        "depth12": {
            "depth12": speed(f"{its_shape} model.depth=12 batch=524288 machine.micro_batch=32768"),
            "depth12-nanochat": nanochat_speed(12, 8, 524_288, 4),
        },
        "piston": {
            "piston": speed(f"{PISTON} machine.micro_batch=32768", "--steps=12"),
            "piston-8gb": speed(f"{PISTON} document_mask=true", "--steps=12", "--cap-gb=8"),
            "piston-transformers": speed(
                f"{PISTON} machine.micro_batch=32768", "--steps=12", "--transformers"
            ),
        },
        "generation": {"generation": script("generation.py", "--device=cuda")},
        # Either of these fills the card.
        "depth32": {"depth32": speed(f"{its_shape} model.depth=32 batch=262144 {DEPTH_32}", "--steps=2")},
        "depth32-nanochat": {"depth32-nanochat": nanochat_speed(32, 2, 262_144, 2, "--fp8")},
    }


def side_by_side(jobs, out, checkout):
    """Each job's last line of output, by name."""

    def run(name):
        marker, log = out / f"{name}.preparing", out / f"{name}.log"
        place = checkout if "nanochat" in name else None
        with log.open("w") as errors:
            environment = os.environ | {MARKER: str(marker)}
            done = subprocess.run(
                jobs[name], cwd=place, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
            )
            errors.write(done.stdout)
        marker.unlink(missing_ok=True)
        line = f"failed: see {log}" if done.returncode else done.stdout.splitlines()[-1]
        print(f"{name}: {line}", flush=True)
        return json.loads(line) if line.startswith("{") else line

    for name in jobs:
        (out / f"{name}.preparing").touch()
    with ThreadPoolExecutor(len(jobs)) as threads:
        return dict(zip(jobs, threads.map(run, jobs), strict=True))


def parse():
    def absolute(path):
        return Path(path).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("race", type=absolute)
    parser.add_argument("out", type=absolute)
    parser.add_argument("groups", nargs="*", help="by default, all")
    parser.add_argument(
        "--nanochat", type=absolute, required=True, help="a checkout that this Python can run"
    )
    parser.add_argument("--seconds", type=float, default=30, help="our budget in the race")
    parser.add_argument("--ngram-seconds", type=float, default=25)
    parser.add_argument("--seeds", type=int, default=1)
    return parser.parse_intermixed_args()


def main(options):
    text, out, known, results = options.race / "train.jsonl", options.out, groups(options), {}
    train_tokenizer(text, out / "tokenizer", TokenizerSettings(vocab=32_768))
    encode_text(text, Tokenizer(out / "tokenizer"), out / "tokens")
    for joined in options.groups or known:
        jobs = {name: job for group in joined.split("+") for name, job in known[group].items()}
        results |= side_by_side(jobs, out, options.nanochat)
        (out / "results.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main(parse())
