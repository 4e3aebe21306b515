"""The log-probabilities of given tokens, with the output layer taken only where one is asked for."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from erstwhile.errors import UserError
from erstwhile.inference.interface import Alternatives, Scored, Span
from erstwhile.inference.network import Network
from erstwhile.inference.trees import Indices, flat_paths, plan_passes, read

CPU_LOGITS, GPU_LOGITS = 1 << 22, 1 << 27
"""How many are held at once."""


def check_ids(network: Network, ids: Sequence[int]) -> None:
    if len(ids) and not 0 <= min(ids) <= max(ids) < network.vocab:
        raise UserError(f"This model's token ids run from 0 to {network.vocab - 1}. Use its own tokenizer.")


def score_in_passes(
    network: Network, spans: Sequence[Span], alternatives: int = 0
) -> Iterator[dict[int, Scored]]:
    """The scores that each pass finishes, by the number of their span."""
    for ids, first in spans:
        check_ids(network, ids)
        if not 1 <= first <= len(ids):
            raise UserError(f"A span of {len(ids)} ids cannot be scored from {first}. Begin at 1 or later.")
        if network.limit and len(ids) > network.limit:
            raise UserError(f"This model reads at most {network.limit} tokens, not {len(ids)}. Cut the text.")
    # Nothing is predicted from a span's last token.
    fed = [list(ids[:-1]) if first < len(ids) else [] for ids, first in spans]
    yield {number: Scored([], []) for number, ids in enumerate(fed) if not ids}
    for rows in plan_passes(network, fed):
        asked = {number: path[spans[number].first - 1 :] for number, path in flat_paths(rows).items()}
        targets = np.concatenate([spans[number].ids[spans[number].first :] for number in asked])
        with network.running():
            states = read(network, fed, rows)
            logprobs, greedy, likeliest = _judge(
                network, states, np.concatenate(list(asked.values())), targets, alternatives
            )
        scores, end = {}, 0
        for number, places in asked.items():
            part = slice(end, end := end + len(places))
            scores[number] = Scored(logprobs[part], greedy[part], alternatives=likeliest[part])
        yield scores


def _judge(
    network: Network, states: Tensor, places: Indices, targets: Indices, alternatives: int
) -> tuple[list[float], list[bool], list[Alternatives]]:
    distinct, row_of = np.unique(places, return_inverse=True)
    order = np.argsort(row_of, kind="stable")
    rows, ids = torch.from_numpy(np.stack((row_of[order], targets[order]))).to(network.device)
    at_once = max(128, (CPU_LOGITS if network.device.type == "cpu" else GPU_LOGITS) // network.vocab)
    bounds = np.searchsorted(row_of[order], np.arange(0, len(distinct) + at_once, at_once)).tolist()
    found: list[Tensor] = []
    likeliest: list[Alternatives] = []
    for index, chosen in enumerate(torch.from_numpy(distinct).to(network.device).split(at_once)):
        table, part = network.logits(states[chosen]).log_softmax(1), slice(*bounds[index : index + 2])
        own = rows[part] - index * at_once
        found.append(torch.stack((table[own, ids[part]], table.amax(1)[own])))
        likeliest += likeliest_of(table, alternatives) if alternatives else []
    logprobs, best = torch.cat(found, 1).cpu().numpy()[:, np.argsort(order)]
    return logprobs.tolist(), (logprobs == best).tolist(), likeliest and [likeliest[row] for row in row_of]


def likeliest_of(logprobs: Tensor, count: int) -> list[Alternatives]:
    values, ids = logprobs.topk(min(count, logprobs.shape[1]))
    return [list(zip(*row, strict=True)) for row in zip(ids.tolist(), values.tolist(), strict=True)]
