"""Our logits, token ids and chat prompt against nanochat's own, for a checkpoint made by each era of it.

    python -O benchmarks/nanochat_eras.py NANOCHAT_CHECKOUT [FORK_CHECKOUT...]

Each era's code builds a small model with random weights and a tokenizer, and saves them. It needs rustbpe.
Before March 2026 nanochat rounds its rotary tables to bf16 even on a CPU, so the difference is also given
with those tables in fp32, which only -O lets past its assertion.
"""

import dataclasses
import importlib
import io
import subprocess
import sys
import tarfile
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from erstwhile.export.checks import CONVERSATION, TEXT
from erstwhile.model.nanochat import read_checkpoint

ERAS = {
    "13 October 2025": "3a5e0bc",
    "9 December (padded vocabulary)": "d314e96",
    "11 January 2026 (residual scalars)": "aa530cd",
    "16 January (windows)": "b62a5bc",
    "30 January (value embeddings)": "2e17723",
    "4 March (cap of 20)": "324e69c",
    "9 March": "6ed7d1d",
    "14 March": "a825e63",
    "3 July": "92d63d4",
}
CONTEXT, LENGTH = 512, 600


def load(checkout, commit, folder):
    packed = subprocess.run(
        ["git", "-C", checkout, "archive", commit, "nanochat"], capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder, filter="data")
    for name in [name for name in sys.modules if name.partition(".")[0] == "nanochat"]:
        del sys.modules[name]
    with patch("sys.path", [str(folder), *sys.path]):
        return [
            importlib.import_module(f"nanochat.{name}") for name in ("gpt", "tokenizer", "checkpoint_manager")
        ]


def compare(checkout, commit, folder):
    gpt, tokenizers, manager = load(checkout, commit, folder)
    tokenizer = tokenizers.RustBPETokenizer.train_from_iterator(iter([TEXT * 3]), 350)
    tokenizer.save(str(folder / "tokenizer"))
    config = gpt.GPTConfig(CONTEXT, tokenizer.get_vocab_size(), n_layer=5, n_head=4, n_kv_head=2, n_embd=64)
    torch.manual_seed(0)
    theirs = gpt.GPT(config)
    theirs.init_weights()
    for parameter in theirs.parameters():
        parameter.data = parameter.float() + 0.1 * torch.randn(parameter.shape)
    script = subprocess.run(
        ["git", "-C", checkout, "show", f"{commit}:scripts/base_train.py"], capture_output=True
    )
    batches = 80 if b"default=80*524288" in script.stdout else 20
    meta = {"model_config": dataclasses.asdict(config), "user_config": {"eval_tokens": batches * 524288}}
    manager.save_checkpoint(str(folder / "base_checkpoints/d5"), 7, theirs.state_dict(), None, meta)

    ours = read_checkpoint(folder / "base_checkpoints/d5")
    ids = torch.randint(config.vocab_size, (2, LENGTH))
    logits = ours.transformer.logits(ours.transformer(ids))
    as_it_is = (theirs(ids) - logits).abs().max().item()
    with patch.object(torch.Tensor, "bfloat16", torch.Tensor.float):
        theirs.cos, theirs.sin = theirs._precompute_rotary_embeddings(LENGTH, 16)
    prompt = tokenizer.render_for_completion(
        {"messages": [*CONVERSATION, {"role": "assistant", "content": ""}]}
    )
    same = (
        ours.tokenizer.encode([TEXT]) == [tokenizer.encode(TEXT)]
        and ours.tokenizer.prompt(CONVERSATION) == prompt
    )
    return as_it_is, (theirs(ids) - logits).abs().max().item(), same


if __name__ == "__main__":
    nanochat, *forks = sys.argv[1:]
    print("| Code | Largest difference | With fp32 rotary tables | Same ids and chat prompt |")
    cases = [(name, nanochat, commit) for name, commit in ERAS.items()] + [
        (fork, fork, "HEAD") for fork in forks
    ]
    for name, checkout, commit in cases:
        with TemporaryDirectory() as scratch, torch.no_grad(), redirect_stdout(io.StringIO()):
            as_it_is, exact, same = compare(checkout, commit, Path(scratch))
        print(f"| {name} | {as_it_is:.0e} | {exact:.0e} | {same} |", flush=True)
