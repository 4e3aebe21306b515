"""One base model, tuned with and without robustness data, on the chat probes.

    erstwhile extract qa CORPUS --out qa.jsonl
    erstwhile chat-data generate CORPUS --out generated.jsonl
    python benchmarks/chat_robustness.py BASE qa.jsonl generated.jsonl OUT [with | without]

"without" has no gibberish, no confusing statements and no noise. Neither has a patch in its template.
"""

import json
import sys
from pathlib import Path

from erstwhile.evals.chat import probes
from erstwhile.evals.evaluate import evaluate
from erstwhile.evals.settings import EvalSettings
from erstwhile.synth.screening import wording
from erstwhile.synth.tuning.conversations import Conversations
from erstwhile.synth.tuning.finetune import finetune
from erstwhile.synth.tuning.settings import FinetuneSettings

SHARED = {"steps": 800, "context": 128, "machine": {"compile": False}}
RUNS = {
    "with": {},
    "without": {"noise": 0, "stages": [{"start": 0, "shares": {"gibberish": 0, "confusing": 0}}]},
}


def probes_among(run):
    """How many probes are a prompt of the run's, whatever their case, spacing and punctuation."""
    stored = Conversations(run, 0)
    prompts = {wording(prompt) for at in range(len(stored)) for prompt in stored[at].prompts}
    return sum(wording(turn) in prompts for probe in probes() for turn in probe.turns)


def measure(base, data, out, tuning):
    outcome = finetune(base, data, out / "run", tuning)
    scores = evaluate(str(outcome.model), EvalSettings(only=("chat",), seeds=10), out / "scores")["chat"]
    for name, figure in scores.items():
        if isinstance(figure, dict) and "value" in figure:
            print(f"{name:<24}{figure['value']:>7.1%}  ({figure['low']:.1%} to {figure['high']:.1%})")
    print(json.dumps({"probes in the data": probes_among(out / "run"), "tokens": outcome.tokens}))


if __name__ == "__main__":
    base, *data, out = map(Path, sys.argv[1:5])
    for name in sys.argv[5:] or RUNS:
        print(f"{name} robustness data")
        measure(base, data, out / name, FinetuneSettings(**SHARED, **RUNS[name]))
