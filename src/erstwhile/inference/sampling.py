"""Choosing the next token, and ending a text at a stop string."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from erstwhile.inference.settings import Sampling


def choose(logits: Tensor, earlier: Sequence[int], sampling: Sampling, generator: torch.Generator) -> int:
    if sampling.repetition_penalty != 1:
        seen, penalty = torch.tensor(sorted(set(earlier))), sampling.repetition_penalty
        logits = logits.index_put((seen,), logits[seen] * penalty ** -logits[seen].sign())
    if sampling.temperature < 1e-5:
        return int(logits.argmax())
    likeliest, ids = logits.topk(min(sampling.top_k or len(logits), len(logits)))
    chances = (likeliest / sampling.temperature).softmax(0)
    running = chances.cumsum(0)
    kept = int(((running - chances < sampling.top_p) & (chances >= sampling.min_p * chances[0])).sum())
    point = torch.rand((), generator=generator) * running[kept - 1]
    return int(ids[torch.searchsorted(running, point)])


def until_stop(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """Pass text on as it comes, holding back only what may be the start of a stop string."""
    held = ""
    for piece in pieces:
        held += piece
        if found := [held.index(stop) for stop in stops if stop and stop in held]:
            held = held[: min(found)]
            break
        doubtful = (at for at in range(len(held)) if any(stop.startswith(held[at:]) for stop in stops))
        safe = next(doubtful, len(held))
        if safe:
            yield held[:safe]
            held = held[safe:]
    if held:
        yield held
