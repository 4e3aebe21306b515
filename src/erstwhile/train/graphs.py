"""CUDA graphs. A step is hundreds of kernels, and many are shorter than Python takes to launch them."""

import warnings
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from erstwhile.model.recording import recording
from erstwhile.train.passes import Pass

Results = tuple[Tensor, Tensor | None]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Pass]
    results: Results


class Graphs:
    """Runs a whole step as it is the first time that it meets a shape, and from then on replays it."""

    def __init__(self, step: Callable[[Sequence[Pass]], Results], device: torch.device) -> None:
        self._step, self._device, self._stream = step, device, torch.cuda.Stream()
        self._rehearsed: set[object] = set()
        self.forget()

    def forget(self) -> None:
        """Needed whenever a tensor that the step uses is replaced, as a graph holds its address."""
        torch.cuda.synchronize()
        self._recordings: dict[object, _Recording] = {}
        self._pool, self._has_state = torch.cuda.graph_pool_handle(), False
        torch.cuda.empty_cache()

    def run(self, passes: Sequence[Pass]) -> Results:
        kind = len(passes), *(None if tensor is None else tensor.shape for tensor in passes[0])
        if not self._has_state or kind not in self._rehearsed:
            self._rehearsed.add(kind)
            return self._rehearse(passes)
        recorded = self._recordings[kind] = self._recordings.get(kind) or self._record(passes)
        for kept, fresh in zip(chain(*recorded.inputs), chain(*passes), strict=True):
            if kept is not None and fresh is not None:
                kept.copy_(fresh, non_blocking=True)
        recorded.graph.replay()
        loss, norm = recorded.results
        return loss.clone(), None if norm is None else norm.clone()

    def _rehearse(self, passes: Sequence[Pass]) -> Results:
        """Makes what must outlive a replay: the optimizers' state, and what libraries keep for a shape."""
        self.forget()  # There may not be the memory for both.
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*step.. is running without CUDA graph capture")
            results = self._step([part.to(self._device) for part in passes])
        torch.cuda.synchronize()
        self._has_state = True
        return results

    def _record(self, passes: Sequence[Pass]) -> _Recording:
        inputs = [part.to(self._device) for part in passes]
        with recording(self._stream, self._pool) as graph:
            results = self._step(inputs)
        return _Recording(graph, inputs, results)
