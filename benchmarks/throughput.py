"""Training speed on a GPU: the median over steady steps on real tokens, the optimizer's step included.

python benchmarks/throughput.py TOKENS --set model.depth=12 --set batch=524288 [--transformers]
"""

import argparse
import json
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from turns import turn

from erstwhile.settings import resolve
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Tokens
from erstwhile.train.engine import Engine, Pace
from erstwhile.train.initial import randomize
from erstwhile.train.plan import Hardware, make_plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import TrainSettings
from erstwhile.train.stream import Stream


def ours(plan, settings, batch):
    engine = Engine(plan, settings, Processes(torch.device("cuda")))
    randomize(engine.model)
    engine.warm_up(batch)
    modes = {"full_softmax": False} | ({"sampled_softmax": True} if plan.negatives else {})
    steps = {
        name: lambda batch, sampled=sampled: engine.step(batch, Pace(0, 0.3, 0.9, sampled))[0]
        for name, sampled in modes.items()
    }
    return steps, {"micro_batch": engine.micro_batch, "fast_paths": engine.fast_paths}


def transformers_llama(plan, settings, batch):
    """As its users run it at its best: compiled whole, bf16 autocast, fused AdamW, no document mask."""
    import transformers

    shape = plan.model
    config = transformers.LlamaConfig(
        vocab_size=shape.vocab,
        hidden_size=shape.width,
        intermediate_size=shape.mlp_width,
        num_hidden_layers=shape.depth,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        tie_word_embeddings=shape.tied,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = torch.compile(transformers.LlamaForCausalLM(config), dynamic=False)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4, fused=True)

    def step(batch):
        inputs = torch.from_numpy(batch.inputs).pin_memory().cuda(non_blocking=True)
        for ids in inputs.split(settings.machine.micro_batch // shape.context):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(ids, labels=ids).loss
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    step(batch)
    return {"full_softmax": step}, {}


def timed(step, stream, count):
    """The first two steps are left out: they may make a CUDA graph."""
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(count + 2)]
    for mark in marks:
        loss = step(stream.next_batch(1.0))
        mark.record()
    torch.cuda.synchronize()
    assert loss.isfinite()
    return median(first.elapsed_time(second) for first, second in pairwise(marks[1:])) / 1e3


def show_profile(step, stream):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        step(stream.next_batch(1.0))
        torch.cuda.synchronize()
    kernels = sorted(profiler.key_averages(), key=lambda kernel: -kernel.device_time_total)
    print(f"{sum(kernel.device_time_total for kernel in kernels) / 1e3:9.2f} ms in all", file=sys.stderr)
    for kernel in kernels[:70]:
        print(
            f"{kernel.device_time_total / 1e3:9.2f} ms {kernel.count:5} x {kernel.key[:170]}", file=sys.stderr
        )


def main(options):
    if options.cap_gb:
        # The driver's own context takes about this much of a real card.
        torch.cuda.set_per_process_memory_fraction(
            (options.cap_gb - 0.6) * 1e9 / torch.cuda.mem_get_info()[1]
        )
    settings = resolve(
        TrainSettings, overrides=["steps=1000", "short_rows=false", "machine.compile=true", *options.set]
    )
    tokens, tokenizer = Tokens(options.tokens), Tokenizer(options.tokens / "tokenizer")
    plan = make_plan(
        settings, Hardware(gpu=True, flops=0), {"main": 10**12}, tokenizer.size, vocab_is_fixed=True
    )
    stream = Stream({"main": tokens}, tokenizer, plan, settings)
    steps, result = (transformers_llama if options.transformers else ours)(
        plan, settings, stream.next_batch(1.0)
    )
    with turn():
        torch.cuda.reset_peak_memory_stats()
        for name, step in steps.items():
            result[name] = round(plan.batch / timed(step, stream, options.steps))
        result["memory_gb"] = round(torch.cuda.max_memory_allocated() / 1e9, 2)
        result["reserved_gb"] = round(torch.cuda.max_memory_reserved() / 1e9, 2)
        if options.profile:
            show_profile(step, stream)
    print(json.dumps(result))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=Path, help="a token store")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--cap-gb", type=float, help="let it have only as much memory as a smaller card")
    parser.add_argument("--transformers", action="store_true", help="time transformers' Llama of this shape")
    parser.add_argument("--profile", action="store_true", help="list the kernels of one step")
    main(parser.parse_args())
