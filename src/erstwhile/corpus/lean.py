"""Trims Python's own overheads, which are a tenth of a build."""

import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

UNUSED = ("pandas", "awkward")
"""Arrow imports the one and Numba the other, if they can. That takes a second, and a build needs neither."""


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Imports and batches of documents are many objects and few cycles, which Python keeps looking for."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def quick_start() -> Iterator[None]:
    """For a process that only builds: Arrow and Numba remember that the modules were not there."""
    hider = _Hider()
    sys.meta_path.insert(0, hider)
    try:
        with seldom_collecting(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Numba extension module")
            yield
    finally:
        sys.meta_path.remove(hider)


class _Hider:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in UNUSED:
            raise ModuleNotFoundError(name, name=name)
