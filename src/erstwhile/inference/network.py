"""What scoring and generation need of a model's weights, and our transformer in that form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from erstwhile.model.device import has_bf16
from erstwhile.model.transformer import Transformer

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number and its queries, keys and values, each [tokens, heads, width], to what is seen."""


class Network(ABC):
    device: torch.device
    dtype: torch.dtype
    """Of the keys and values."""
    context: int
    vocab: int
    limit: int | None = None
    reach: int = 0
    windows: list[int | None]
    """How many earlier tokens each layer sees."""
    kv_heads: int
    head_width: int
    mixed_precision: bool = False
    takes_attention: bool = True
    """Whether `states` calls `attend`. If not, it is given one plain sequence at a time."""

    @abstractmethod
    def states(self, recent: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """The final state of each token. `recent` has a row for each, which ends in its id."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor:
        """In fp32."""

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            if self.mixed_precision:
                # A cached cast would be freed under a CUDA graph that had recorded its address.
                stack.enter_context(torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False))
            elif torch.is_autocast_enabled(self.device.type):
                stack.enter_context(torch.autocast(self.device.type, enabled=False))
            if self.device.type == "cuda":
                # cuDNN's attention compiles a plan for each new shape, and ours seldom come twice.
                kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
                stack.enter_context(sdpa_kernel(kernels))
            yield


class OwnNetwork(Network):
    def __init__(self, transformer: Transformer) -> None:
        config, self.transformer = transformer.config, transformer
        self.device = transformer.output_table.device
        self.mixed_precision = has_bf16(self.device)
        self.dtype = torch.bfloat16 if self.mixed_precision else torch.float32
        self.context, self.vocab, self.reach = config.context, config.vocab, transformer.embedding.reach
        self.windows = [config.window_of(layer) for layer in range(config.depth)]
        self.kv_heads, self.head_width = config.kv_heads, config.head_width

    def states(self, recent: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        embedded = self.transformer.embedding.of_each(recent, positions)
        return self.transformer.states(recent[:, -1], embedded, positions, attend)

    def logits(self, states: Tensor) -> Tensor:
        return self.transformer.logits(states)


def place(transformer: Transformer, device: torch.device) -> Transformer:
    """Move a finished model. Matrices are kept in bf16 where training would have cast them to it."""
    if has_bf16(device):
        for name, module in transformer.named_modules():
            if isinstance(module, nn.Linear) or name.endswith("value_embedding"):
                module.to(device, torch.bfloat16)
    return transformer.to(device)
