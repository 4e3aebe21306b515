"""The processes that torchrun started for one run. Alone, every exchange here is free."""

import gc
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from erstwhile.model.device import DeviceName, choose_device
from erstwhile.progress import console

PATIENCE = timedelta(hours=12)
"""The others wait while the first process tokenizes."""


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """The first process alone writes to the run folder."""
        return self.rank == 0

    def total(self, values: Tensor) -> Tensor:
        if self.count > 1:
            dist.all_reduce(values)
        return values

    def greatest(self, *values: float) -> list[float]:
        """Lets all decide alike on what each measures for itself. It does not wait for the GPU."""
        if self.count == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(shared, dist.ReduceOp.MAX)
        return shared.tolist()

    def wait(self) -> None:
        self.greatest(0)


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


@contextmanager
def join_processes(device_name: DeviceName) -> Iterator[Processes]:
    device = choose_device(device_name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Processes(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # Imported later, as optimizers would, this module keeps the group in its default arguments for good.
    importlib.import_module("torch.distributed.nn.functional")
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    console.quiet = not is_first_process()
    processes = Processes(device, dist.get_rank(), dist.get_world_size())
    yield processes
    # A thread of gloo's that is still letting go of a tensor when Python exits aborts the process. So the
    # last exchange has no tensor, and whatever holds the group is collected, which ends those threads.
    gc.collect()
    dist.barrier()
    dist.destroy_process_group()
