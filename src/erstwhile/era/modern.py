"""Today's word frequencies, from Robyn Speer's wordfreq package, whose data is under CC BY-SA 4.0."""

import gzip
from importlib.util import find_spec
from pathlib import Path

import msgpack
import numpy as np
from numpy.typing import NDArray

from erstwhile.words import NUMBER, Hashes, split

RAREST = 1.5e-8
FOREIGN = ("small_fr", "small_de", "small_it", "small_es")


def modern_frequencies(wordlist: str = "large_en") -> tuple[Hashes, NDArray[np.float64]]:
    """Word hashes and their frequencies. "Don't" counts as "don" and "t", as it does in our own split."""
    # Its files are read directly, since importing the package takes longer than all the rest.
    package = find_spec("wordfreq")
    assert package and package.origin
    packed = (Path(package.origin).parent / "data" / f"{wordlist}.msgpack.gz").read_bytes()
    _header, *bands = msgpack.unpackb(gzip.decompress(packed), raw=True)
    frequencies = 10 ** (-np.arange(len(bands)) / 100)  # Band n has the words of n centibels below 1.
    lines = [b" ".join(band) + b"\n" for band in bands[: np.count_nonzero(frequencies >= RAREST)]]
    words = split(b"".join(lines))
    letters = words.shapes != NUMBER
    owners = np.searchsorted(np.cumsum([len(line) for line in lines]), words.starts[letters])
    hashes, rows = np.unique(words.hashes[letters], return_inverse=True)
    return hashes, np.bincount(rows, frequencies[owners]).astype(np.float64)
