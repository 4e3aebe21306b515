"""What pretraining looks at from time to time: held-out text, and a few samples."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Tokens
from erstwhile.train.journal import Record
from erstwhile.train.loop import Check
from erstwhile.train.stream import as_batch

CPU_TOKENS, GPU_TOKENS, PASS_TOKENS = 32_768, 524_288, 4096
SAMPLING = Sampling(max_tokens=48, seed=0)


def pretraining_check(heldout: Tokens, tokenizer: Tokenizer, prompts: Sequence[str]) -> Check:
    def check(model: Transformer, row_length: int) -> Record:
        writer = LocalModel(model, tokenizer)
        samples = [prompt + "".join(writer.generate(prompt, SAMPLING)) for prompt in prompts]
        return {"samples": samples} | (
            _heldout_score(model, heldout, tokenizer, row_length) if len(heldout) else {}
        )

    return check


def _heldout_score(model: Transformer, heldout: Tokens, tokenizer: Tokenizer, row_length: int) -> Record:
    """On the same text each time, in rows no longer than the model has met."""
    device, length = model.output_table.device, min(model.config.context, len(heldout))
    rows = min(len(heldout), CPU_TOKENS if device.type == "cpu" else GPU_TOKENS) // length or 1
    starts = np.linspace(0, len(heldout) - length, rows, dtype=np.int64)
    text, length = (
        np.concatenate([heldout.read(int(start), length) for start in starts]),
        min(length, row_length),
    )
    batch = as_batch(text[: len(text) // length * length].reshape(-1, length), tokenizer)
    inputs, targets = (
        torch.from_numpy(part).to(device).split(max(1, PASS_TOKENS // length)) for part in batch[:2]
    )
    nats = float(sum(model.token_losses(model(x), y).sum() for x, y in zip(inputs, targets, strict=True)))
    size = int(np.array([len(piece) for piece in tokenizer.pieces])[batch.targets].sum())
    return {"heldout_loss": nats / batch.targets.size, "bpb": nats / math.log(2) / max(1, size)}
