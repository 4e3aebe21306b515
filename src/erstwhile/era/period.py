"""The shipped table of English words: how often public-domain books of each era use them."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.words import Index, split

PATH = Path(__file__).parent / "tables" / "period.npz"
LOG_UNIT = 0.1
"""The table's logarithms are whole numbers of this."""


class PeriodWords:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._spellings = self.column("words").tobytes()
        self.index = Index(split(self._spellings).hashes)
        self.proofread: NDArray[np.uint32] = self.column("proofread")
        """Each word's count in proofread books to 1930; 0 where that is under two."""

    @cached_property
    def words(self) -> list[str]:
        return self._spellings.decode().split("\n")

    def column(self, name: str) -> NDArray[Any]:
        """One of the arrays that benchmarks/era_tables.py writes."""
        with np.load(self._path) as stored:
            found: NDArray[Any] = stored[name]
        return found


@cache
def period_words() -> PeriodWords:
    return PeriodWords(PATH)
