"""The shipped table of period English: how often each word occurs in public-domain books to 1930."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np

from erstwhile.words import Index, split

TABLES = Path(__file__).parent / "tables"


class PeriodWords:
    def __init__(self, path: Path) -> None:
        with np.load(path) as stored:
            self._spellings = stored["words"].tobytes()
            self.proofread = stored["proofread"]
            """Each word's count in proofread books."""
        self.index = Index(split(self._spellings).hashes)

    @cached_property
    def words(self) -> list[str]:
        return self._spellings.decode().split("\n")


@cache
def period_words() -> PeriodWords:
    return PeriodWords(TABLES / "period.npz")
