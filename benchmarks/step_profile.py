"""Where a training step's time goes: python benchmarks/step_profile.py RUN

Takes a run's own plan and tokens, in its first phase (short rows, sampled softmax). It also times the step
with each of those levers, and the compiler, taken away.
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
from erstwhile.train.stream import Batch, Stream

STEPS = 30
PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm")


def main(run):
    plan, settings, processes = run.plan, run.settings, Processes(choose_device("cpu"))
    engine = Engine(plan, settings, processes)
    stream = Stream({"main": run.tokens()}, run.tokenizer, plan, settings)
    engine.warm_up(stream.next_batch(0))
    engine.restore(load_newest(run.path)[1])

    def train(length=plan.short_row, sampled=True, steps=STEPS):
        began = time.perf_counter()
        for step in range(steps):
            batch = Batch(*(part.reshape(-1, length) for part in stream.next_batch(0)[:2]))
            engine.step(batch, Pace(step, 0.1, 0.9, sampled))
        return (time.perf_counter() - began) / steps

    train()
    seconds = train()
    with torch.profiler.profile(with_flops=True) as profiler:
        train()
    without = {
        "short rows": train(plan.model.context),
        "sampled softmax": train(sampled=False, steps=STEPS // 3),
    }
    with torch.compiler.set_stance("force_eager"):
        without["compiling"] = train()
    events = sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)
    in_products = sum(event.self_cpu_time_total for event in events if event.key in PRODUCTS) / 1e6 / STEPS
    flops = sum(event.flops for event in events if event.key in PRODUCTS) / STEPS
    result = {
        "step_ms": 1e3 * seconds,
        "step_ms_without": {lever: 1e3 * each for lever, each in without.items()},
        "share_outside_products": 1 - in_products / seconds,
        "gflops_in_products": flops / in_products / 1e9,
        "gflops_of_the_machine": measure(settings.machine, processes, timed=True).flops / 1e9,
        "largest_ms": {event.key[:60]: event.self_cpu_time_total / 1e3 / STEPS for event in events[:14]},
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main(Run.open(Path(sys.argv[1])))
