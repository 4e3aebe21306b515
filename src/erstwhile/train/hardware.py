"""What this machine can do: its speed, its precision and its memory."""

import time

import psutil
import torch

from erstwhile.model.config import ModelConfig
from erstwhile.model.device import has_bf16
from erstwhile.model.transformer import count_parameters
from erstwhile.train.plan import Hardware
from erstwhile.train.processes import Processes
from erstwhile.train.settings import MachineSettings, Precision, TrainSettings

COMPUTE_TYPES = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "bf16-pure": torch.bfloat16,
    "fp16": torch.float16,
}
CPU_MICRO_BATCH, GPU_MICRO_BATCH = 2048, 65_536
USABLE_MEMORY, LOSS_MEMORY = 0.8, 1 << 30
MOST_GRAPHED_PASSES = 64
FP8_WIDTH = 768
"""The narrowest model that FP8 has been run at. Its conversions weigh more as the width falls."""

# The makers' dense bf16 rates with fp32 accumulation, in TFLOP/s. A longer name stands before its prefix.
PEAK_RATES = {
    "H100 PCIe": 756,
    "H100 NVL": 835,
    "H200 NVL": 835,
    "H100": 989,
    "H200": 989,
    "A100": 312,
    "L40S": 362,
    "GeForce RTX 4090": 165,
    "GeForce RTX 3090": 71,
}


def precision_for(machine: MachineSettings, device: torch.device) -> Precision:
    return machine.precision or ("bf16" if has_bf16(device) else "fp32")


def wants_fp8(model: ModelConfig, machine: MachineSettings, device: torch.device) -> bool:
    """By default only on the kind of card that it has been run on."""
    if device.type != "cuda" or torch.version.hip or not precision_for(machine, device).startswith("bf16"):
        return False
    capability = torch.cuda.get_device_capability(device)
    if machine.fp8 is None:
        return capability == (9, 0) and model.width >= FP8_WIDTH
    return machine.fp8 and capability >= (8, 9)


def wants_graphs(settings: TrainSettings, processes: Processes, passes: int) -> bool:
    """A graph can have no decision in it, such as fp16's to skip a step, and no number that changes."""
    machine, optimizer = settings.machine, settings.optimizer
    return (
        machine.cuda_graphs
        and processes.device.type == "cuda"
        and processes.count == 1
        and passes <= MOST_GRAPHED_PASSES
        and machine.precision != "fp16"
        and not machine.activation_checkpointing
        and (optimizer.is_muon or optimizer.name == "adamw")
        and not optimizer.scheduled_momentum
    )


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize()


def measure(machine: MachineSettings, processes: Processes, timed: bool) -> Hardware:
    """The best of several large matrix products, which shrugs off a busy moment."""
    device = processes.device
    if not timed:
        return Hardware(gpu=device.type != "cpu", flops=0.0)
    side = 512 if device.type == "cpu" else 4096
    matrix = torch.randn(side, side, device=device, dtype=COMPUTE_TYPES[precision_for(machine, device)])
    best, until = float("inf"), time.perf_counter() + 0.5
    while (began := time.perf_counter()) < until or best == float("inf"):
        matrix @ matrix
        synchronize(device)
        best = min(best, time.perf_counter() - began)
    return Hardware(gpu=device.type != "cpu", flops=2 * side**3 / best * processes.count)


def peak_flops(name: str) -> float | None:
    """None for a device whose rate is not known, rather than a guess."""
    bare = name.removeprefix("NVIDIA ").replace("-", " ")
    if bare.endswith((" Ti", "Laptop GPU", " D")):
        return None
    return next((rate * 1e12 for card, rate in PEAK_RATES.items() if f"{bare} ".startswith(f"{card} ")), None)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU (threads: {torch.get_num_threads()})"


def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(
            torch.cuda.mem_get_info(device)[1] * torch.cuda.get_per_process_memory_fraction(device.index)
        )
    return int(psutil.virtual_memory().total)


def used_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return int(psutil.Process().memory_info().rss)


def needed_memory(
    model: ModelConfig, machine: MachineSettings, processes: Processes, micro_batch: int
) -> int:
    """An estimate for one device: weights, gradients, optimizer state and activations."""
    precision = precision_for(machine, processes.device)
    held = count_parameters(model) * (7 if precision == "bf16-pure" else 13)
    shards = processes.count if machine.parallel == "fsdp" else 1
    layer = (8 * model.width + (2 + model.gated_mlp) * model.mlp_width) * COMPUTE_TYPES[precision].itemsize
    kept = layer + model.depth * (4 * model.width if machine.activation_checkpointing else layer)
    return held // shards + micro_batch * kept + (LOSS_MEMORY if processes.device.type != "cpu" else 0)


def fitting_micro_batch(
    model: ModelConfig, batch: int, machine: MachineSettings, processes: Processes
) -> int:
    """The most tokens that should fit in one pass: whole contexts, and alike in each pass of a step."""
    blocks = -(-batch // (model.context * processes.count))
    most = machine.micro_batch or (CPU_MICRO_BATCH if processes.device.type == "cpu" else GPU_MICRO_BATCH)
    if not machine.micro_batch:
        fixed, with_one = (needed_memory(model, machine, processes, tokens) for tokens in (0, 1))
        most = min(most, int(USABLE_MEMORY * total_memory(processes.device) - fixed) // (with_one - fixed))
    passes = -(-blocks // max(1, most // model.context))
    return -(-blocks // passes) * model.context
