"""One optimizer step: the model, its precision, its parallelism and its optimizers."""

import functools
import gc
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from erstwhile.model.transformer import Transformer
from erstwhile.progress import say
from erstwhile.train import hardware, snapshot
from erstwhile.train.compiling import compile_step
from erstwhile.train.graphs import Graphs, Results
from erstwhile.train.objective import Objective
from erstwhile.train.optimizers import Dials, gradient_norm, make_optimizers
from erstwhile.train.passes import Cutter, Pass
from erstwhile.train.plan import Plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import TrainSettings
from erstwhile.train.sharding import whole
from erstwhile.train.stream import Batch

STEPS_AHEAD = 2
"""Steps that may wait in the GPU's queue: enough to keep it busy, and few enough to keep the clock true."""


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
        if self.device.type == "cuda":
            gc.collect()  # An earlier run of this process may still hold its memory in a cycle.
        self.precision = hardware.precision_for(machine, self.device)
        micro_batch = hardware.fitting_micro_batch(plan.model, plan.batch, machine, processes)
        self._cutter = Cutter(plan, settings.seed, processes, micro_batch)
        self._sharded = processes.count > 1 and machine.parallel == "fsdp"
        with torch.device("cpu") if self._sharded else self.device:
            self.model = Transformer(plan.model, plan.dropout)
        self.model.to(torch.bfloat16 if self.precision == "bf16-pure" else torch.float32)
        self._objective = Objective(self.model, hardware.COMPUTE_TYPES[self.precision])
        self._wrapped = self._spread()
        if machine.activation_checkpointing:
            for block in self.model.blocks:
                recomputed = functools.partial(checkpoint, block.forward, use_reentrant=False)
                block.forward = recomputed  # type: ignore[method-assign]
        self._optimizers = make_optimizers(self.model, plan, settings.optimizer)
        self._dials = Dials(self._optimizers)
        self._scaler = torch.GradScaler(self.device.type, enabled=self.precision == "fp16")
        self._compiled = self._fp8 = False
        self._graphs: Graphs | None = None
        self._queued: deque[torch.cuda.Event] = deque()

    @property
    def micro_batch(self) -> int:
        return self._cutter.micro_batch

    @property
    def fast_paths(self) -> list[str]:
        """Those that warming up has brought into use."""
        paths = {"compiled": self._compiled, "FP8": self._fp8, "CUDA graphs": self._graphs}
        return [name for name, used in paths.items() if used]

    def _spread(self) -> nn.Module:
        if self._sharded:
            from torch.distributed.device_mesh import init_device_mesh
            from torch.distributed.fsdp import fully_shard

            mesh = init_device_mesh(self.device.type, (self._processes.count,))
            for part in (*self.model.blocks, self._objective):
                fully_shard(part, mesh=mesh)
            return self._objective
        if self._processes.count > 1:
            return DistributedDataParallel(self._objective, gradient_as_bucket_view=True)
        if self._plan.model.ngram_rows and self.device.type != "mps" and self._settings.optimizer.is_muon:
            self.model.embedding.ngrams.sparse = True
        return self._objective

    def warm_up(self, batch: Batch) -> None:
        """Compile, and pay whatever else a first step costs. The weights stay; the optimizers are as new."""
        plan, machine, cuda = self._plan, self._settings.machine, self.device.type == "cuda"
        if cuda:
            self._cutter.fix_places(batch)
        trial = functools.partial(self._try_each_phase if cuda else self._gradients, batch)
        if plan.compile and self.device.type != "mps" if machine.compile is None else machine.compile:
            fp8 = hardware.wants_fp8(plan.model, machine, self.device)
            self._compiled = compile_step(self._objective, self._optimizers, cuda, fp8, trial)
            self._fp8 = fp8 and self._compiled
        if not self._compiled:
            trial()
        if hardware.wants_graphs(self._settings, self._processes, self._cutter.count(batch)):
            self._try_graphs(batch)
        self.model.zero_grad()
        for optimizer in self._optimizers:
            optimizer.state.clear()
        if self._graphs:
            self._graphs.forget()
        hardware.synchronize(self.device)

    def _phases(self, batch: Batch) -> list[tuple[Batch, bool]]:
        """A run's shapes of row and softmax, the largest last. A GPU's libraries prepare for each."""
        short = Batch._make(
            None if part is None else part.reshape(-1, self._plan.short_row) for part in batch
        )
        needed = self._plan.short_row < self._plan.model.context, self._plan.negatives, True
        return list(compress([(short, True), (batch, True), (batch, False)], needed))

    def _try_each_phase(self, batch: Batch) -> None:
        # Two passes show whether one fits beside the gradients of another.
        rows = 2 * self.micro_batch * self._processes.count // batch.inputs.shape[1]
        for phase, sampled in self._phases(
            Batch._make(None if part is None else part[:rows] for part in batch)
        ):
            self._gradients(phase, sampled=sampled)
            # Another library's optimizer might move the weights even at a rate of zero.
            if self._settings.optimizer.is_muon:
                self._dials.set(0.0, 0.0)
                self._update(measure_gradient=True)

    def _try_graphs(self, batch: Batch) -> None:
        def whole_step(passes: Sequence[Pass]) -> Results:
            return self._accumulate(passes, len(passes)), self._update(measure_gradient=True)

        self.model.zero_grad()
        self._dials.move_to(self.device)
        self._graphs, phases = Graphs(whole_step, self.device), self._phases(batch)
        try:
            for phase, sampled in (*phases, phases[-1]):
                self.step(phase, Pace(0, 0.0, 0.0, sampled))
        except RuntimeError as error:
            say(f"Training without CUDA graphs, which is slower: {str(error).splitlines()[0]}")
            self._graphs = None

    def step(self, batch: Batch, pace: Pace, measure_gradient: bool = False) -> Results:
        """This process's part of the mean loss and, if asked for, the gradient's norm. Waits for neither."""
        if self._plan.dropout:
            # Seeding each step leaves no random state to save.
            seed = [self._settings.seed, pace.step, self._processes.rank]
            torch.manual_seed(int(np.random.default_rng(seed).integers(2**63)))
        self._dials.set(pace.rate, pace.momentum)
        if self._graphs:
            results = self._graphs.run(list(self._cutter.passes(batch, pace.step, pace.sampled)))
        else:
            results = self._gradients(batch, pace.step, pace.sampled), self._update(measure_gradient)
        if self.device.type == "cuda":
            self._queued.append(torch.cuda.current_stream().record_event())
            if len(self._queued) > STEPS_AHEAD:
                self._queued.popleft().synchronize()
        return results

    def _gradients(self, batch: Batch, step: int = 0, sampled: bool = False) -> Tensor:
        cutter, context = self._cutter, self._plan.model.context
        while True:
            self.model.zero_grad()
            try:
                passes = (part.to(self.device) for part in cutter.passes(batch, step, sampled))
                return self._accumulate(passes, cutter.count(batch))
            except torch.OutOfMemoryError:
                # Among several processes, the others would not know to start again.
                if cutter.micro_batch == context or self._processes.count > 1:
                    raise
            cutter.micro_batch = max(1, cutter.micro_batch // context // 2) * context
            say(f"Out of memory; going on with {cutter.micro_batch:,} tokens at a time.")

    def _accumulate(self, passes: Iterable[Pass], count: int) -> Tensor:
        total = torch.zeros((), device=self.device)
        for number, part in enumerate(passes, 1):
            with self._exchanging(number == count):
                loss = self._wrapped(part)
                # DDP and FSDP average over processes what should be summed.
                self._scaler.scale(loss * self._processes.count).backward()
            total += loss.detach()
        return total

    def _exchanging(self, last_pass: bool) -> AbstractContextManager[object]:
        if isinstance(self._wrapped, DistributedDataParallel) and not last_pass:
            return self._wrapped.no_sync()
        return nullcontext()

    def _update(self, measure_gradient: bool) -> Tensor | None:
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        clip = self._settings.optimizer.clip
        norm = gradient_norm(self.model, clip) if measure_gradient or clip else None
        for optimizer in self._optimizers:
            self._scaler.step(optimizer)
        self._scaler.update()
        self.model.zero_grad()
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
        if self._graphs:
            self._graphs.forget()
        if state.get("scaler"):
            self._scaler.load_state_dict(state["scaler"])
