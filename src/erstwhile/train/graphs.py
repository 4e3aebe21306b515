"""CUDA graphs. A small model's step is hundreds of kernels, each shorter than Python takes to launch it."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from erstwhile.train.passes import Pass

Results = tuple[Tensor, Tensor | None]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Pass
    results: Results


class Graphs:
    """Runs a whole step as it is the first time that it meets a shape, and from then on replays it."""

    def __init__(self, step: Callable[[Pass, bool], Results], device: torch.device) -> None:
        self._step, self._device, self._stream = step, device, torch.cuda.Stream()
        self.forget()

    def forget(self) -> None:
        """Needed whenever a tensor that the step uses is replaced, as a graph holds its address."""
        self._recordings: dict[object, _Recording | None] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, part: Pass, measure_gradient: bool) -> Results:
        kind = measure_gradient, *(None if tensor is None else tensor.shape for tensor in part)
        if kind not in self._recordings:
            self._recordings[kind] = None
            return self._rehearse(part, measure_gradient)
        recording = self._recordings[kind] = self._recordings[kind] or self._record(part, measure_gradient)
        for kept, fresh in zip(recording.inputs, part, strict=True):
            if kept is not None and fresh is not None:
                kept.copy_(fresh, non_blocking=True)
        recording.graph.replay()
        loss, norm = recording.results
        return loss.clone(), None if norm is None else norm.clone()

    def _rehearse(self, part: Pass, measure_gradient: bool) -> Results:
        """Makes what must outlive a replay: the optimizers' state, and libraries' room for this stream."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*step.. is running without CUDA graph capture")
            results = self._step(part.to(self._device), measure_gradient)
        torch.cuda.synchronize()
        return results

    def _record(self, part: Pass, measure_gradient: bool) -> _Recording:
        graph, inputs = torch.cuda.CUDAGraph(), part.to(self._device)
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            results = self._step(inputs, measure_gradient)
        return _Recording(graph, inputs, results)
