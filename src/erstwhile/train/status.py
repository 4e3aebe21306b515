"""`status`: where a run stands."""

from pathlib import Path
from typing import Any

from erstwhile.artifacts import is_in_use
from erstwhile.progress import clock
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.folder import Run
from erstwhile.train.journal import read_log


def run_status(path: Path) -> dict[str, Any]:
    run = Run.open(path)
    latest: dict[str, Any] = {"step": 0, "tokens": 0, "seconds": 0.0, "progress": 0.0}
    for record in read_log(run.path):
        latest |= {name: value for name, value in record.items() if value is not None}
    spent = latest["progress"]
    return latest | {
        "state": "finished" if run.manifest.fingerprint else "running" if is_in_use(run.path) else "stopped",
        "vintage": run.manifest.vintage.describe(),
        "seconds_left": latest["seconds"] * (1 - spent) / spent if spent else None,
        "checkpoints": [{"step": each.step, "mark": each.mark} for each in list_checkpoints(run.path)],
    }


def describe_status(status: dict[str, Any]) -> str:
    left = f", {clock(status['seconds_left'])} left" if status["seconds_left"] else ""
    formats = {
        "loss": "loss {:.3f}",
        "bpb": "{:.3f} bits per byte held out",
        "tokens_per_second": "{:,} tokens/s",
        "mfu": "{:.0%} MFU",
        "memory_gb": "{:.1f} GB",
        "cost": "cost {:.2f}",
    }
    saved = (
        f"{each['step']} ({each['mark']})" if each["mark"] else str(each["step"])
        for each in status["checkpoints"]
    )
    lines = [
        f"{status['state'].capitalize()} at step {status['step']:,}: {status['progress']:.0%} of the budget, "
        f"{status['tokens']:,} tokens in {clock(status['seconds'])}{left}",
        ", ".join(spelled.format(status[name]) for name, spelled in formats.items() if name in status),
        status["vintage"],
        f"Checkpoints: {', '.join(saved) or 'none yet'}",
        *(f"Sample: {' '.join(sample.split())}" for sample in status.get("samples", ())),
    ]
    return "\n".join(filter(None, lines))
