"""One optimizer step: the model, its precision, its parallelism and its optimizers."""

import functools
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from erstwhile.model.loss import IGNORED
from erstwhile.model.transformer import Transformer
from erstwhile.progress import say
from erstwhile.train import snapshot
from erstwhile.train.compiling import compile_layers
from erstwhile.train.hardware import COMPUTE_TYPES, fitting_micro_batch, precision_for, synchronize
from erstwhile.train.muon import Muon
from erstwhile.train.objective import Candidates, Objective, draw_candidates
from erstwhile.train.optimizers import make_optimizers
from erstwhile.train.plan import Plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import TrainSettings
from erstwhile.train.sharding import whole
from erstwhile.train.stream import Batch


class Pace(NamedTuple):
    """What the schedule asks of one step."""

    step: int
    rate: float
    momentum: float
    sampled: bool


class Engine:
    def __init__(self, plan: Plan, settings: TrainSettings, processes: Processes) -> None:
        self._plan, self._settings, self._processes = plan, settings, processes
        machine, self.device = settings.machine, processes.device
        self.precision = precision_for(machine, self.device)
        self.micro_batch = fitting_micro_batch(plan.model, plan.batch, machine, processes)
        self.model = Transformer(plan.model, plan.dropout)
        self.model.to(torch.bfloat16 if self.precision == "bf16-pure" else torch.float32)
        self._objective = Objective(self.model, COMPUTE_TYPES[self.precision])
        self._sharded = processes.count > 1 and machine.parallel == "fsdp"
        self._wrapped, self._compiled = self._spread(), False
        if machine.activation_checkpointing:
            for block in self.model.blocks:
                recomputed = functools.partial(checkpoint, block.forward, use_reentrant=False)
                block.forward = recomputed  # type: ignore[method-assign]
        self._optimizers = make_optimizers(self.model, plan, settings.optimizer)
        self._groups = [(group, group["lr"]) for each in self._optimizers for group in each.param_groups]
        self._scaler = torch.GradScaler(self.device.type, enabled=self.precision == "fp16")

    def _spread(self) -> nn.Module:
        if self._sharded:
            from torch.distributed.device_mesh import init_device_mesh
            from torch.distributed.fsdp import fully_shard

            mesh = init_device_mesh(self.device.type, (self._processes.count,))
            for part in (*self.model.blocks, self._objective):
                fully_shard(part, mesh=mesh)
            return self._objective
        self._objective.to(self.device)
        if self._processes.count > 1:
            return DistributedDataParallel(self._objective, gradient_as_bucket_view=True)
        optimizer = self._settings.optimizer
        if self._plan.model.ngram_rows and self.device.type == "cpu" and optimizer.is_muon:
            self.model.embedding.ngrams.sparse = True
        return self._objective

    def warm_up(self, batch: Batch) -> None:
        """Compile, and pay whatever else a first step costs. Weights and optimizers stay as they are."""
        wanted = self._settings.machine.compile
        if self._plan.compile and self.device.type != "mps" if wanted is None else wanted:
            self._compiled = compile_layers(self.model, lambda: self._gradients(batch, None))
        if not self._compiled:
            self._gradients(batch, None)
        self.model.zero_grad()
        synchronize(self.device)

    def step(self, batch: Batch, pace: Pace, measure_gradient: bool = False) -> tuple[Tensor, Tensor | None]:
        """This process's part of the mean loss and, if asked for, the gradient's norm. Waits for neither."""
        seed, sample = [self._settings.seed, pace.step], None
        if pace.sampled and self._plan.negatives:
            rng, vocab = np.random.default_rng(seed), self._plan.model.vocab
            sample, targets = draw_candidates(batch.targets, vocab, self._plan.negatives, rng, self.device)
            batch = batch._replace(targets=targets)
        if self._plan.dropout:
            # Seeding each step leaves no random state to save.
            torch.manual_seed(int(np.random.default_rng([*seed, self._processes.rank]).integers(2**63)))
        loss = self._gradients(batch, sample)
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        clip = self._settings.optimizer.clip
        norm = self._gradient_norm(clip) if measure_gradient or clip else None
        for group, peak in self._groups:
            group["lr"] = peak * pace.rate
        for optimizer in self._optimizers:
            for group in optimizer.param_groups if isinstance(optimizer, Muon) else ():
                group["momentum"] = pace.momentum
            self._scaler.step(optimizer)
        self._scaler.update()
        self.model.zero_grad()
        return loss, norm

    def _gradients(self, batch: Batch, sample: Candidates | None) -> Tensor:
        context = self._plan.model.context
        while True:
            self.model.zero_grad()
            try:
                return self._accumulate(batch, sample)
            except torch.OutOfMemoryError:
                # Among several processes, the others would not know to start again.
                if self.micro_batch == context or self._processes.count > 1:
                    raise
            self.micro_batch = max(1, self.micro_batch // context // 2) * context
            say(f"Out of memory; going on with {self.micro_batch:,} tokens at a time.")

    def _accumulate(self, batch: Batch, sample: Candidates | None) -> Tensor:
        processes, rows = self._processes, self.micro_batch // batch.inputs.shape[1]
        counted = max(1, int((batch.targets != IGNORED).sum()))
        passes = math.ceil(len(batch.inputs) / (rows * processes.count))
        total = torch.zeros((), device=self.device)
        for index in range(passes):
            first = (index * processes.count + processes.rank) * rows
            inputs, targets, documents = (
                None if part is None else self._to_device(part[first : first + rows], rows, filler)
                for part, filler in zip(batch, (0, IGNORED, 0), strict=True)
            )
            with self._exchanging(index == passes - 1):
                loss = self._wrapped(inputs, targets, documents, sample) / counted
                # DDP and FSDP average over processes what should be summed.
                self._scaler.scale(loss * processes.count).backward()
            total += loss.detach()
        return total

    def _to_device(self, part: NDArray[np.int64], rows: int, filler: int) -> Tensor:
        """Filled up to `rows`, so that every process makes the same passes in the same shape."""
        padded = torch.full((rows, part.shape[1]), filler, pin_memory=self.device.type == "cuda")
        padded[: len(part)] = torch.from_numpy(part)
        return padded.to(self.device, non_blocking=self.device.type == "cuda")

    def _exchanging(self, last_pass: bool) -> AbstractContextManager[object]:
        if isinstance(self._wrapped, DistributedDataParallel) and not last_pass:
            return self._wrapped.no_sync()
        return nullcontext()

    def _gradient_norm(self, limit: float | None) -> Tensor:
        gradients = [parameter.grad for parameter in self.model.parameters() if parameter.grad is not None]
        values = [each.coalesce().values() if each.is_sparse else each for each in gradients]
        norm = whole(nn.utils.get_total_norm(values))
        if limit:
            for gradient in gradients:
                gradient.mul_((limit / (norm + 1e-6)).clamp_max(1))
        return norm

    @contextmanager
    def evaluating(self) -> Iterator[Transformer]:
        """The model, for all processes to run together on the same input."""
        if self._sharded:
            self._objective.unshard()  # type: ignore[operator]
        stance = torch.compiler.set_stance("force_eager") if self._compiled else nullcontext()
        with torch.no_grad(), stance, self._objective.autocast(self.device):
            yield self.model.eval()
        self.model.train()
        if self._sharded:
            self._objective.reshard()  # type: ignore[operator]

    def is_finite(self) -> bool:
        return bool(whole(nn.utils.get_total_norm(list(self.model.parameters()))).isfinite())

    def weights(self) -> dict[str, Tensor]:
        """Every process must ask together, and the first gets them."""
        gathered = ((name, whole(parameter.detach())) for name, parameter in self.model.named_parameters())
        return {name: weight.cpu() for name, weight in gathered if self._processes.leads}

    def snapshot(self) -> dict[str, Any]:
        taken = snapshot.take(self.model, self._optimizers, keep=self._processes.leads)
        return taken | {"scaler": self._scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        snapshot.restore(self.model, self._optimizers, state)
        if state.get("scaler"):
            self._scaler.load_state_dict(state["scaler"])
