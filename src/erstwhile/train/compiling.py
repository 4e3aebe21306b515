"""torch.compile, for the parts of a layer on either side of attention. All layers share the two graphs.

On CUDA it also compiles Muon, and brings the Triton kernels, block-sparse attention and FP8.
"""

from collections.abc import Callable, Sequence

import torch
from torch.optim import Optimizer

from erstwhile.progress import say
from erstwhile.train.muon import Muon
from erstwhile.train.objective import Objective

METHODS = ("before_attention", "after_attention")
MOST_GRAPHS = 256
"""For one function in one process, which may train many shapes in turn. Past it, code runs uncompiled."""


def compile_step(
    objective: Objective, optimizers: Sequence[Optimizer], cuda: bool, fp8: bool, trial: Callable[[], object]
) -> bool:
    """Compile by running `trial`. If that fails, as without a C++ compiler, all stays as it was."""
    from torch._dynamo import config
    from torch._dynamo.exc import TorchDynamoException

    config.recompile_limit = config.accumulated_recompile_limit = MOST_GRAPHS
    blocks = objective.model.blocks
    changes: list[tuple[object, str, object]] = [
        (block, name, torch.compile(getattr(block, name), dynamic=False))
        for block in blocks
        for name in METHODS
    ]
    if cuda:
        changes += [(objective, "fused", True), (objective.model, "block_sparse", True)]
        changes += [(block, "fused", True) for block in blocks]
        changes += [(each, "compiled", True) for each in optimizers if isinstance(each, Muon)]
        changes += [(matrix, "fp8", fp8) for block in blocks for matrix in block.matrices]
    for change in changes:
        setattr(*change)
    try:
        trial()
    except (TorchDynamoException, ImportError) as error:
        say(f"Training uncompiled, which is slower. torch.compile failed: {str(error).splitlines()[0]}")
        for owner, name, _ in changes:
            delattr(owner, name)
        return False
    return True
