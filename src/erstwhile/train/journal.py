"""A run's log: always `log.jsonl`, and on request Weights & Biases or TensorBoard too."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from erstwhile.artifacts import fingerprint, write_text
from erstwhile.errors import UserError

LOG = "log.jsonl"
Record = dict[str, Any]
Sink = Callable[[int, dict[str, float]], None]


def read_log(run: Path) -> list[Record]:
    records = []
    for line in (run / LOG).read_text("utf-8").splitlines() if (run / LOG).is_file() else ():
        # A kill can cut the last line short.
        with suppress(ValueError):
            records.append(json.loads(line))
    return records


def require_trackers(names: Sequence[str]) -> None:
    for name in names:
        if not find_spec(name):
            raise UserError(
                f'The tracker {name} is not installed. Install the extra: pip install ".[{name}]"'
            )


class Journal:
    def __init__(self, run: Path, sinks: Sequence[Sink]) -> None:
        self._run, self._sinks = run, sinks

    def rewind(self, step: int) -> None:
        """Forget the steps that are about to be taken again."""
        kept = [record for record in read_log(self._run) if record["step"] <= step]
        write_text(self._run / LOG, "".join(json.dumps(record) + "\n" for record in kept))

    def write(self, record: Record) -> None:
        # A full disk is no reason to lose the training since the last checkpoint.
        with suppress(OSError), (self._run / LOG).open("a", encoding="utf-8") as log:
            log.write(json.dumps(record) + "\n")
        numbers = {name: value for name, value in record.items() if isinstance(value, int | float)}
        for sink in self._sinks:
            sink(record["step"], numbers)


@contextmanager
def open_journal(run: Path, trackers: Sequence[str], config: dict[str, Any]) -> Iterator[Journal]:
    sinks: list[Sink] = []
    with ExitStack() as stack:
        if "tensorboard" in trackers:
            from torch.utils.tensorboard import SummaryWriter

            writer = stack.enter_context(SummaryWriter(run / "tensorboard"))

            def to_tensorboard(step: int, numbers: dict[str, float]) -> None:
                for name, value in numbers.items():
                    writer.add_scalar(name, value, step)

            sinks.append(to_tensorboard)
        if "wandb" in trackers:
            import wandb

            identity = fingerprint(str(run.resolve()), config)[:16]
            tracked = wandb.init(
                project="erstwhile", name=run.name, id=identity, resume="allow", dir=run, config=config
            )
            stack.enter_context(tracked).define_metric("*", step_metric="step")
            sinks.append(lambda _, numbers: tracked.log(numbers))
        yield Journal(run, sinks)
