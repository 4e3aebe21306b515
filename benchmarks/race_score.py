"""The race's one evaluator. It imports neither contestant, so both are scored by the same code."""

import json
import math

import torch


def read_texts(path):
    with path.open(encoding="utf-8") as rows:
        return [json.loads(row)["text"] for row in rows]


@torch.no_grad()
def bits_per_byte(texts, encode, start_token, logits_of):
    """Each text is scored whole, after one start token, with the full softmax."""
    nats = 0.0
    for text in texts:
        ids = torch.tensor([start_token, *encode(text)])
        logits = logits_of(ids[None, :-1])[0].float()
        nats += torch.nn.functional.cross_entropy(logits, ids[1:].to(logits.device), reduction="sum").item()
    return nats / math.log(2) / sum(len(text.encode()) for text in texts)
