"""Lets the jobs that gpu.py starts compile side by side, and then be timed one at a time."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock

MARKER = "ERSTWHILE_BENCHMARK_MARKER"
"""Names a file that stands for as long as this job is getting ready."""


@contextmanager
def turn():
    if MARKER not in os.environ:
        yield
        return
    marker = Path(os.environ[MARKER])
    torch.cuda.empty_cache()
    marker.unlink(missing_ok=True)
    while any(marker.parent.glob("*.preparing")):
        time.sleep(0.1)
    with FileLock(marker.with_name("turn.lock")):
        yield
        torch.cuda.empty_cache()
