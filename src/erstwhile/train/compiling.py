"""torch.compile, for the parts of a layer on either side of attention. All layers share the two graphs."""

from collections.abc import Callable

import torch

from erstwhile.model.transformer import Transformer
from erstwhile.progress import say

METHODS = ("before_attention", "after_attention")


def compile_layers(model: Transformer, trial: Callable[[], object]) -> bool:
    """Compile by running `trial`. If that fails, as without a C++ compiler, the model stays as it was."""
    from torch._dynamo.exc import TorchDynamoException

    parts = [(block, name) for block in model.blocks for name in METHODS]
    for block, name in parts:
        setattr(block, name, torch.compile(getattr(block, name), dynamic=False))
    try:
        trial()
    except TorchDynamoException as error:
        say(f"Training uncompiled, which is slower. torch.compile failed: {str(error).splitlines()[0]}")
        for block, name in parts:
            delattr(block, name)
        return False
    return True
