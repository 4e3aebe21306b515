"""A model's first weights. Every layer starts as the identity, so the model starts as a bigram model."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.shards import Tokens
from erstwhile.train.bigrams import Bigrams, count_bigrams
from erstwhile.train.plan import Plan
from erstwhile.train.settings import TrainSettings

MAX_RANK = 255
COUNTED_PER_TRAINED, MAX_COUNTED = 10, 50_000_000
CONSTANT_CHANNEL = 0.35
"""Its size beside the length of the rest of an embedding."""
NOISE = 0.1
SHARPNESS = 1.1
"""A least-squares fit of the log odds is too timid by about this much."""


@torch.no_grad()
def first_weights(
    plan: Plan, settings: TrainSettings, sources: Mapping[str, Tokens], device: torch.device
) -> tuple[dict[str, Tensor], float]:
    """Also returns the seconds spent on the text, which count as training."""
    torch.manual_seed(settings.seed)
    model = Transformer(plan.model)
    randomize(model)
    began = time.perf_counter()
    if settings.bigram_start and not plan.model.tied:
        opening = [(sources[name], share) for name, share in settings.mixture[0].shares.items()]
        rank, tokens = (
            min(MAX_RANK, plan.model.width - 1),
            min(MAX_COUNTED, COUNTED_PER_TRAINED * plan.tokens),
        )
        # Apple's GPUs have no sparse products.
        counter = device if device.type == "cuda" else torch.device("cpu")
        with _one_thread():
            _start_from(count_bigrams(opening, plan.model.vocab, rank, tokens, counter), model)
    return model.state_dict(), time.perf_counter() - began


@torch.no_grad()
def randomize(model: Transformer) -> None:
    config, embedding = model.config, model.embedding
    spread = config.width**-0.5
    embedding.tokens.weight.normal_(0, 0.5 * spread if config.tied else 1.0)
    if not config.tied:
        model.head.weight.normal_(0, 0.001)
    if config.ngram_rows:
        embedding.ngrams.weight.zero_()
    if config.smear_gate:
        embedding.smear_gate.weight.uniform_(0, 0.02)
    for block in model.blocks:
        block.qkv.weight.normal_(0, spread)
        block.mlp_in.weight.normal_(0, spread if config.gated_mlp else 0.4 * spread)
        block.attention_out.weight.zero_()
        block.mlp_out.weight.zero_()
        if block.has_value_embedding:
            block.value_embedding.weight.normal_(0, spread)
            block.value_gate.weight.uniform_(0, 0.02)


def _start_from(bigrams: Bigrams, model: Transformer) -> None:
    embedding, head = model.embedding.tokens.weight, model.head.weight
    # The final norm shrinks each state by this much.
    shrinking = (1 + CONSTANT_CHANNEL**2) ** 0.5
    # The output layer has no bias, so one channel that is equal in all embeddings stands in for it.
    constant, surprises = CONSTANT_CHANNEL * model.config.width**0.5, bigrams.frequencies.log()
    embedding[:, 0] = constant
    head[:, 0] = (surprises - surprises.mean()) * shrinking / constant
    # That norm would undo any difference in length, so each row gets the same.
    rank, lengths = bigrams.before.shape[1], bigrams.before.norm(dim=1)
    channels, stretch = slice(1, rank + 1), rank**0.5 / lengths.clamp_min(1e-6)[:, None]
    embedding[:, channels] = bigrams.before * stretch + NOISE * embedding[:, channels]
    head[:, channels] = bigrams.after * (SHARPNESS * shrinking * (bigrams.frequencies @ lengths) / rank**0.5)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Singular vectors can turn on a rounding error, and the number of threads decides the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
