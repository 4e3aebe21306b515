"""Tokens written each second, beside transformers.generate and llama.cpp, with the same random weights.

    python benchmarks/generation.py --shape 141m --llama PATH/TO/llama-batched-bench
    python benchmarks/generation.py --shape 141m --device cuda

Each side reads its prompts and writes the same number of tokens, in fp32 on a CPU and bf16 on a GPU.
A figure is the median of the repeats, after a run that is not timed. llama.cpp's tool samples nothing.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import transformers
from random_model import SHAPES, write_random_model

from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling

WAYS = {"greedy": 0.0, "sampled": 0.8}
TOP_P = 0.95


def ours(model, prompts, temperature, tokens):
    sampling = Sampling(max_tokens=tokens, temperature=temperature, top_p=TOP_P)
    replies = model.complete(prompts, sampling)
    assert all(reply.tokens == tokens for reply in replies)


def theirs(model, ids, temperature, tokens):
    way = {"do_sample": True, "temperature": temperature, "top_p": TOP_P, "top_k": 0} if temperature else {}
    written = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=tokens, **way).tolist()
    assert len(written[0]) == ids.shape[1] + tokens


def llama_cpp(options, folder):
    from erstwhile.export.gguf_file import write_gguf
    from erstwhile.export.source import open_source

    write_gguf(open_source(folder), folder / "model.gguf", "f32")
    streams = ",".join(map(str, options.streams * options.repeats))
    room = max(options.streams) * max(256, options.prompt + options.tokens)
    flags = {"-m": folder / "model.gguf", "-npp": options.prompt, "-ntg": options.tokens, "-npl": streams}
    flags |= {"-c": room, "-t": torch.get_num_threads(), "--output-format": "jsonl"}
    command = [options.llama, *(str(part) for pair in flags.items() for part in pair)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    runs = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return {n: statistics.median(run["t"] for run in runs if run["pl"] == n) for n in options.streams}


def seconds(write, tokens, repeats, warm_tokens):
    write(warm_tokens)
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        write(tokens)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def measure(options, folder):
    on_gpu = options.device == "cuda"
    model = LocalModel.open(folder, options.device)
    dtype = torch.bfloat16 if on_gpu else torch.float32
    peer = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(options.device)
    # Neither side may end a text early.
    model.ends, peer.generation_config.eos_token_id = frozenset(), None
    # cuDNN would plan anew for each length, and so slow transformers down.
    torch.backends.cuda.enable_cudnn_sdp(False)
    rng, rows = random.Random(0), []
    llama = llama_cpp(options, folder) if options.llama else {}
    for streams in options.streams:
        # Each digit is one token.
        prompts = ["".join(rng.choices("0123456789", k=options.prompt - 1)) for _ in range(streams)]
        ids = torch.tensor([[model.start, *row] for row in model.encode(prompts)], device=options.device)
        for way in options.ways:
            timing = options.tokens, options.repeats, options.tokens if on_gpu else 2
            taken = {"ours": seconds(partial(ours, model, prompts, WAYS[way]), *timing)}
            if not options.alone:
                taken["transformers"] = seconds(partial(theirs, peer, ids, WAYS[way]), *timing[:2], 4)
            taken |= {"llama.cpp": llama[streams]} if llama else {}
            rates = {side: round(streams * options.tokens / each, 1) for side, each in taken.items()}
            ratios = {f"over {side}": round(each / taken["ours"], 2) for side, each in [*taken.items()][1:]}
            rows.append({"streams": streams, "way": way, **rates, **ratios})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, default="141m")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--streams", type=int, nargs="+", help="1 and 16; on a GPU, 1 and 64")
    parser.add_argument("--ways", choices=WAYS, nargs="+", help="both; on a GPU, sampled")
    parser.add_argument("--prompt", type=int, default=16, help="tokens in each prompt")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, help="3; on a GPU, 2")
    parser.add_argument("--llama", help="llama.cpp's llama-batched-bench")
    parser.add_argument("--alone", action="store_true", help="leave out transformers")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    options.streams = options.streams or [1, 64 if on_gpu else 16]
    options.ways = options.ways or (["sampled"] if on_gpu else list(WAYS))
    options.repeats = options.repeats or (2 if on_gpu else 3)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        rows = measure(options, write_random_model(Path(scratch, "model"), options.shape))
    hardware = torch.cuda.get_device_name() if on_gpu else f"CPU (threads: {torch.get_num_threads()})"
    print(json.dumps({"shape": options.shape, "hardware": hardware, "tokens a second": rows}))


if __name__ == "__main__":
    main()
