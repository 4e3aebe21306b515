"""From the texts in a batch to the logits of their next tokens, by way of the cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from erstwhile.inference.network import Network
from erstwhile.inference.trees import additive, flat_paths, plan_passes, read
from erstwhile.model.cache import Cache, round_up
from erstwhile.model.embedding import recent_ids
from erstwhile.model.recording import recording

Texts = Sequence[list[int]]
GRAPH_ROWS, GRAPH_LENGTH = 8, 256
"""Below these a step takes no less time, so they would not repay a graph of their own."""


class Decoder(ABC):
    """Each text of a batch has a slot. Those in use are always the first."""

    network: Network

    @abstractmethod
    def has_room(self, slots: int, length: int) -> bool: ...

    @abstractmethod
    def reserve(self, slots: int, length: int) -> None: ...

    @abstractmethod
    def move(self, source: int, target: int, length: int) -> None: ...

    @abstractmethod
    def begin(self, slot: int, texts: Texts) -> Tensor:
        """Read new texts into the slots from this one on."""

    @abstractmethod
    def advance(self, texts: Texts) -> Tensor:
        """Read the last token of every text."""


class CachedDecoder(Decoder):
    def __init__(self, network: Network) -> None:
        self.network = network
        shape = len(network.windows), network.kv_heads, network.head_width
        self.cache = Cache(*shape, network.dtype, network.device)

    def has_room(self, slots: int, length: int) -> bool:
        return self.cache.has_room(slots, length)

    def reserve(self, slots: int, length: int) -> None:
        self.cache.reserve(slots, length)

    def move(self, source: int, target: int, length: int) -> None:
        self.cache.move(source, target, length)

    def begin(self, slot: int, texts: Texts) -> Tensor:
        device, numbers, last = self.network.device, [], []
        for rows in plan_passes(self.network, texts):
            paths = flat_paths(rows)
            wanted = [(np.full(len(path), slot + n), np.arange(len(path)), path) for n, path in paths.items()]
            where = torch.from_numpy(np.concatenate(wanted, axis=1)).to(device)
            states = read(self.network, texts, rows, partial(self._keep, *where))
            numbers += list(paths)
            last.append(states[[int(path[-1]) for path in paths.values()]])
        return self.network.logits(torch.cat(last)[np.argsort(numbers).tolist()])

    def _keep(
        self, slots: Tensor, positions: Tensor, places: Tensor, layer: int, keys: Tensor, values: Tensor
    ) -> None:
        self.cache.write(layer, slots, positions, keys[places], values[places])

    def advance(self, texts: Texts) -> Tensor:
        return self._step(self._feed(texts, len(texts)).to(self.network.device), max(map(len, texts)))

    def _feed(self, texts: Texts, rows: int) -> Tensor:
        """Each text's recent ids and its position. Spare rows write to the start of a free slot."""
        reach = self.network.reach
        feed = np.zeros((rows, reach + 2), np.int64)
        feed[: len(texts)] = [[*recent_ids(ids, len(ids) - 1, reach), len(ids) - 1] for ids in texts]
        return torch.from_numpy(feed)

    def _step(self, feed: Tensor, length: int) -> Tensor:
        """Its shapes follow from its arguments' alone, and it never waits for the device."""
        network, rows, positions = self.network, len(feed), feed[:, -1]
        slots = torch.arange(rows, device=feed.device)
        behind = (positions[:, None] - torch.arange(length, device=feed.device))[:, None, None]
        masks = {
            window: additive(
                (behind >= 0) & (behind <= (length if window is None else window)), network.dtype
            )
            for window in set(network.windows)
        }

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            self.cache.write(layer, slots, positions, keys, values)
            keys, values = self.cache.table[layer, :, :rows, :, :length]
            # The heads that share their keys pass for one head with several queries.
            grouped = queries.unflatten(1, (network.kv_heads, -1)).contiguous()
            seen = F.scaled_dot_product_attention(grouped, keys, values, masks[network.windows[layer]])
            return seen.flatten(1, 2)

        return network.logits(network.states(feed[:, :-1], positions, attend))


class GraphDecoder(CachedDecoder):
    """On CUDA a step is hundreds of tiny kernels, so each shape of it is recorded once and replayed."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._graphs: dict[tuple[int, int], tuple[Tensor, Callable[[], Tensor]]] = {}

    def reserve(self, slots: int, length: int) -> None:
        table = self.cache.table
        super().reserve(slots, length)
        if self.cache.table is not table:
            self._graphs.clear()

    def advance(self, texts: Texts) -> Tensor:
        rows = min(self.cache.slots, round_up(len(texts), GRAPH_ROWS))
        length = min(self.cache.length, round_up(max(map(len, texts)), GRAPH_LENGTH))
        fresh = self._feed(texts, rows)
        if (rows, length) not in self._graphs:
            feed = fresh.to(self.network.device)
            self._graphs[rows, length] = feed, self._record(partial(self._step, feed, length))
        feed, replay = self._graphs[rows, length]
        feed.copy_(fresh)
        return replay()[: len(texts)]

    def _record(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """`work` is run once first, since libraries set themselves up on a stream's first call."""
        stream = self._stream
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()
        torch.cuda.current_stream().wait_stream(stream)
        with recording(stream) as graph:
            result = work()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        """One for all of the graphs, since cuBLAS keeps a workspace for each."""
        return torch.cuda.Stream()
