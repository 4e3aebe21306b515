"""Windows and document masks at full speed on a GPU: FlexAttention visits only the blocks that are seen."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention

from erstwhile.model.attention import Kernel

BLOCK = 128


def block_mask(first: Tensor) -> BlockMask:
    """The rows are laid end to end, so that one compiled kernel serves every length of row."""
    rows, length = first.shape
    total = rows * length
    earliest = (first + torch.arange(0, total, length, device=first.device)[:, None]).flatten().int()
    # The last block may be short, and the kernel looks past its end.
    earliest = F.pad(earliest, (0, -total % BLOCK), value=total - 1)
    starts = torch.arange(0, total, BLOCK, device=first.device)
    by_block = earliest.view(-1, BLOCK)
    seen = (starts <= starts[:, None]) & (starts + BLOCK > by_block[:, :1])
    wholly = (starts < starts[:, None]) & (starts >= by_block[:, -1:])

    def visible(row: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (key >= earliest[query])

    return BlockMask.from_kv_blocks(
        *_listed(seen & ~wholly), *_listed(wholly), BLOCK, visible, seq_lengths=(total, total)
    )


def _listed(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """For each block of queries, how many blocks of keys are chosen, and all blocks with those first."""
    chosen = chosen.int()[None, None]
    return chosen.sum(-1).int(), chosen.argsort(dim=-1, descending=True, stable=True).int()


def attend(mask: BlockMask, *parts: Tensor) -> Tensor:
    queries, keys, values = (part[None].transpose(1, 2) for part in parts)
    attended: Tensor = flex_attention(queries, keys, values, block_mask=mask, enable_gqa=True)
    return attended.transpose(1, 2)[0]


_compiled_attend = torch.compile(attend, dynamic=False)


def sparse_kernel(first: Tensor) -> Kernel:
    return functools.partial(_compiled_attend, block_mask(first))
