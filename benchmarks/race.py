"""The race: how long Erstwhile takes to score as well as nanochat does in its time.

    python benchmarks/race.py RACE OUT --nanochat CHECKOUT --python ITS_PYTHON --seconds 120

RACE holds train.jsonl and heldout.jsonl. Both sides run in turn, so keep the machine otherwise
idle. Each result stays in OUT and is not run again. The ratio counts only if the median score of
the seeds is as good as nanochat's. gpu.py runs the same race on a GPU.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from unittest.mock import patch

from race_score import bits_per_byte, read_texts
from turns import turn

from erstwhile.inference.local import LocalModel
from erstwhile.settings import resolve
from erstwhile.train.folder import Run
from erstwhile.train.loop import Loop
from erstwhile.train.pretrain import train
from erstwhile.train.settings import TrainSettings


def nanochat(options):
    out = options.out / "nanochat"
    if not (out / "result.json").exists():
        script = Path(__file__).resolve().with_name("race_nanochat.py")
        command = [options.python, script, options.race.resolve(), out.resolve()]
        done = subprocess.run(command, cwd=options.nanochat, stdout=subprocess.PIPE, check=True)
        (out / "result.json").write_bytes(done.stdout)
    return json.loads((out / "result.json").read_text())


def erstwhile(options):
    budget = f"tokens={options.tokens}" if options.tokens else f"minutes={options.seconds / 60}"
    changes = [budget, "watch.checks=0", "watch.milestones=[]", *options.set]
    folder = options.out / "_".join([budget, *options.set])
    # Tokenizing and compiling are off the clock, so they are done once, in a run that takes no step.
    with patch.object(Loop, "train", return_value=False):
        train(options.text or options.race / "train.jsonl", folder, resolve(TrainSettings, overrides=changes))
    with turn():
        for seed in range(options.seeds):
            out, settings = (
                Path(f"{folder}_seed={seed}"),
                resolve(TrainSettings, overrides=[*changes, f"seed={seed}"]),
            )
            outcome = train(Run(folder).store("main"), out, settings)
            yield {"seconds": outcome.seconds, "tokens": outcome.tokens, "bpb": score(out, options.race)}


def score(run, race):
    model = LocalModel.open(run)
    transformer, tokenizer = model.transformer, model.tokenizer
    return bits_per_byte(
        read_texts(race / "heldout.jsonl"),
        lambda text: tokenizer.encode([text])[0],
        tokenizer.start,
        lambda ids: transformer.logits(transformer(ids.to(model.device))),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("race", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--nanochat", type=Path, help="a checkout of nanochat; without it, only our side runs"
    )
    parser.add_argument("--python", default=sys.executable, help="a Python that has nanochat's packages")
    parser.add_argument("--text", type=Path, help="a token store of the race's text, to spare tokenizing")
    parser.add_argument("--seconds", type=float, default=120, help="our budget")
    parser.add_argument("--tokens", type=int, help="our budget in tokens instead, to weigh a setting")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    theirs = nanochat(options) if options.nanochat else None
    runs = list(erstwhile(options))
    ours = {name: median(run[name] for run in runs) for name in ("seconds", "bpb")}
    ratio = theirs["seconds"] / ours["seconds"] if theirs and ours["bpb"] <= theirs["bpb"] else None
    print(json.dumps({"nanochat": theirs, "runs": runs, "median": ours, "ratio": ratio}))


if __name__ == "__main__":
    main()
