"""Recording a CUDA graph, for training and for generation."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def recording(stream: torch.cuda.Stream, pool: Any = None) -> Iterator[torch.cuda.CUDAGraph]:
    """What runs inside is not done, but kept in the graph."""
    graph, was_collecting = torch.cuda.CUDAGraph(), gc.isenabled()
    # Freeing some other graph meanwhile would spoil the recording.
    gc.disable()
    try:
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            yield graph
    finally:
        if was_collecting:
            gc.enable()
