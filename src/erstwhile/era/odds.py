"""Word odds: how much likelier a passage's words are in modern English than in the period's."""

import numpy as np
from erstwhile.era.evidence import ERAS, Flags, Floats, Marks
from erstwhile.era.passages import Passages
from erstwhile.words import Bytes, Words


class Odds:
    def score(
        self, data: Bytes, words: Words, passages: Passages, allowed: Flags
    ) -> tuple[Floats, Floats, Marks | None]:
        return (
            np.full((len(passages.roles), len(ERAS)), -3, np.float32),
            np.full((len(passages.firsts) - 1, len(ERAS)), -1, np.float32),
            None,
        )
