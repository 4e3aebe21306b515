"""Choosing where a model runs."""

import ctypes
import platform
from typing import Literal

import torch

from erstwhile.errors import UserError

DeviceName = Literal["auto", "cpu", "cuda", "mps"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(name: DeviceName = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    chosen = next(kind for kind in present if present[kind]) if name == "auto" else name
    if not present[chosen]:
        raise UserError(f"PyTorch finds no {chosen} device here. Install a build that has it, or use auto.")
    if chosen == "cpu":
        _reuse_freed_memory()
    return torch.device(chosen)


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is in the hardware. Emulated, it is several times slower than fp32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _reuse_freed_memory() -> None:
    """glibc hands big blocks back to the system, and each step would have to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
