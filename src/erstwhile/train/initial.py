"""A model's first weights."""

import numpy as np
import torch
from numpy.typing import NDArray

from erstwhile.model.transformer import Transformer

CONSTANT_CHANNEL = 0.35
"""Its size beside the length of the rest of an embedding."""


@torch.no_grad()
def initialize(model: Transformer, frequencies: NDArray[np.float64]) -> None:
    """Every layer starts as the identity, and the model starts by predicting each token's frequency."""
    config, embedding = model.config, model.embedding
    spread = config.width**-0.5
    embedding.tokens.weight.normal_(0, spread if config.tied else 1.0)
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
    if config.tied:
        return
    # The output layer has no bias, so one channel that is equal in all embeddings stands in for it.
    model.head.weight.normal_(0, 0.001)
    constant = CONSTANT_CHANNEL * config.width**0.5
    embedding.tokens.weight[:, 0] = constant
    surprises = torch.from_numpy(np.log(frequencies))
    model.head.weight[:, 0] = (surprises - surprises.mean()) * (1 + CONSTANT_CHANNEL**2) ** 0.5 / constant
