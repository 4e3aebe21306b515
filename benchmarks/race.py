"""The CPU race: how long Erstwhile takes to score as well as nanochat does in its time.

    python benchmarks/race.py RACE OUT --nanochat CHECKOUT --python ITS_PYTHON --seconds 120

RACE holds train.jsonl and heldout.jsonl. Both sides run in turn, so keep the machine otherwise
idle. Each result stays in OUT and is not run again. The ratio counts only if the median score of
the seeds is as good as nanochat's.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from race_score import bits_per_byte, read_texts

from erstwhile.inference.local import LocalModel


def nanochat(options):
    out = options.out / "nanochat"
    if not (out / "result.json").exists():
        script = Path(__file__).resolve().with_name("race_nanochat.py")
        command = [options.python, script, options.race.resolve(), out.resolve(), str(options.nanochat_steps)]
        subprocess.run(command, cwd=options.nanochat, stdout=sys.stderr, check=True)
    return json.loads((out / "result.json").read_text())


def erstwhile(options, seed):
    budget = f"--tokens={options.tokens}" if options.tokens else f"--minutes={options.seconds / 60}"
    out = options.out / "_".join([budget.strip("-"), *options.set, f"seed={seed}"])
    command = [sys.executable, "-m", "erstwhile", "train", options.race / "train.jsonl", "--out", out, budget]
    command += [f"--seed={seed}", "--json", *(f"--set={each}" for each in options.set)]
    outcome = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    model = LocalModel.open(out, "cpu")
    score = bits_per_byte(
        read_texts(options.race / "heldout.jsonl"),
        lambda text: model.tokenizer.encode([text])[0],
        model.tokenizer.start,
        lambda ids: model.transformer.logits(model.transformer(ids)),
    )
    return {"seed": seed, "seconds": outcome["seconds"], "tokens": outcome["tokens"], "bpb": score}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("race", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--nanochat", type=Path, help="a checkout of nanochat; without it, only our side runs"
    )
    parser.add_argument("--python", default=sys.executable, help="a Python that has nanochat's packages")
    parser.add_argument("--nanochat-steps", type=int, default=2100)
    parser.add_argument("--seconds", type=float, default=120, help="our budget")
    parser.add_argument("--tokens", type=int, help="our budget in tokens instead, to weigh a setting")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    theirs = nanochat(options) if options.nanochat else None
    runs = [erstwhile(options, seed) for seed in range(options.seeds)]
    ours = {name: median(run[name] for run in runs) for name in ("seconds", "bpb")}
    ratio = theirs["seconds"] / ours["seconds"] if theirs and ours["bpb"] <= theirs["bpb"] else None
    print(json.dumps({"nanochat": theirs, "runs": runs, "median": ours, "ratio": ratio}, indent=2))


if __name__ == "__main__":
    main()
