"""Where a training step's time goes: python benchmarks/step_profile.py RUN

Takes a run's own plan and tokens, in its first phase (short rows, sampled softmax).
"""

import json
import sys
import time
from pathlib import Path

import torch

from erstwhile.model.device import choose_device
from erstwhile.train.checkpoints import load_newest
from erstwhile.train.engine import Engine, Pace
from erstwhile.train.folder import Run
from erstwhile.train.hardware import measure
from erstwhile.train.processes import Processes
from erstwhile.train.stream import Stream

STEPS = 30
PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm")


def main(run):
    plan, settings, processes = run.plan, run.settings, Processes(choose_device("cpu"))
    engine = Engine(plan, settings, processes)
    stream = Stream({"main": run.tokens()}, run.tokenizer, plan, settings)
    engine.warm_up(stream.next_batch(0))
    engine.restore(load_newest(run.path)[1])

    def train():
        began = time.perf_counter()
        for step in range(STEPS):
            engine.step(stream.next_batch(0), Pace(step, 0.1, 0.9, sampled=True))
        return (time.perf_counter() - began) / STEPS

    train()
    seconds = train()
    with torch.profiler.profile(with_flops=True) as profiler:
        train()
    events = sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)
    in_products = sum(event.self_cpu_time_total for event in events if event.key in PRODUCTS) / 1e6 / STEPS
    flops = sum(event.flops for event in events if event.key in PRODUCTS) / STEPS
    result = {
        "step_ms": 1e3 * seconds,
        "share_outside_products": 1 - in_products / seconds,
        "gflops_in_products": flops / in_products / 1e9,
        "gflops_of_the_machine": measure(settings.machine, processes, timed=True).flops / 1e9,
        "largest_ms": {event.key[:60]: event.self_cpu_time_total / 1e3 / STEPS for event in events[:14]},
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main(Run.open(Path(sys.argv[1])))
