"""Batches from a mixture of sources, in an order that depends on the seed and on nothing else."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel

from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Ids, Tokens
from erstwhile.train.order import Blocks
from erstwhile.train.plan import LONG_ROWS_FROM, Plan
from erstwhile.train.settings import TrainSettings

ROUND_BLOCKS = 64
"""Blocks are drawn this many at a time and their rows dealt out, so that a small batch is varied too."""


class Batch(NamedTuple):
    inputs: Ids
    targets: Ids
    documents: Ids | None = None


class Place(BaseModel):
    """Where the stream stands. It is the same size however far that is."""

    stage: int = 0
    blocks: dict[str, int] = {}
    """How many each source has given, this round's included."""
    owed: dict[str, float] = {}
    """How far each source is behind its share of the stage."""
    round: dict[str, int] = {}
    row_length: int = 0
    batches_left: int = 0
    drawn: dict[str, int] = {}
    """In fine-tuning, how many conversations each pool has given."""
    waiting: list[tuple[str, int]] = []
    """Those among them for which no batch has had room yet."""


class Batches(Protocol):
    """What the loop reads from."""

    place: Place

    @property
    def spent(self) -> float: ...

    def seek(self, place: Place) -> None: ...

    def next_batch(self, progress: float, steps_left: int | None = None) -> Batch: ...


def as_batch(targets: Ids, tokenizer: Tokenizer, document_mask: bool = False) -> Batch:
    """Every row opens with the start token, as every prompt will, so each token is a target exactly once."""
    inputs = np.concatenate((np.full((len(targets), 1), tokenizer.start), targets[:, :-1].clip(0)), axis=1)
    return Batch(inputs, targets, (inputs == tokenizer.end).cumsum(1) if document_mask else None)


class Stream:
    def __init__(
        self, sources: Mapping[str, Tokens], tokenizer: Tokenizer, plan: Plan, settings: TrainSettings
    ) -> None:
        self._tokenizer, self._document_mask = tokenizer, settings.document_mask
        self._plan, self._seed, self._stages = plan, settings.seed, settings.mixture
        self._blocks = {
            name: Blocks(tokens, plan.model.context, f"{settings.seed} {name}")
            for name, tokens in sources.items()
        }
        self._caps = {
            name: int(epochs * blocks.per_epoch)
            for name, blocks in self._blocks.items()
            if (epochs := settings.source(name).max_epochs)
        }
        self._batch_blocks = plan.batch // plan.model.context
        self._round_batches = max(
            -(-ROUND_BLOCKS // self._batch_blocks), plan.model.context // plan.short_row
        )
        self.seek(Place())

    def seek(self, place: Place) -> None:
        self.place = place.model_copy(deep=True)
        self._dealt = self._deal() if place.batches_left else []

    @property
    def spent(self) -> float:
        """The share that has been read of all that the caps allow; zero if any source has no cap."""
        if len(self._caps) < len(self._blocks):
            return 0.0
        drawn = sum(self.place.blocks.values()) - self.place.batches_left * self._batch_blocks
        return drawn / max(1, sum(self._caps.values()) // self._batch_blocks * self._batch_blocks)

    def next_batch(self, progress: float, steps_left: int | None = None) -> Batch:
        if not self.place.batches_left:
            self._draw(progress, min(self._round_batches, steps_left or self._round_batches))
            self._dealt = self._deal()
        self.place.batches_left -= 1
        return as_batch(self._dealt[self.place.batches_left], self._tokenizer, self._document_mask)

    def _draw(self, progress: float, batches: int) -> None:
        place, plan = self.place, self._plan
        stage = max(index for index, stage in enumerate(self._stages) if stage.start <= progress)
        if stage != place.stage:
            place.stage, place.owed = stage, {}
        if plan.steps:
            # A round ends where the stage or the row length changes.
            changes = [
                at for at in (LONG_ROWS_FROM, *(stage.start for stage in self._stages)) if at > progress
            ]
            batches = min([batches, *(max(1, round((at - progress) * plan.steps)) for at in changes)])
        if len(self._caps) == len(self._blocks):
            batches = max(
                1, min(batches, (sum(self._caps.values()) - sum(place.blocks.values())) // self._batch_blocks)
            )
        place.round, place.batches_left = {}, batches
        place.row_length = plan.short_row if progress < LONG_ROWS_FROM else plan.model.context
        for _ in range(batches * self._batch_blocks):
            name = self._most_owed()
            place.round[name] = place.round.get(name, 0) + 1
            place.blocks[name] = place.blocks.get(name, 0) + 1

    def _most_owed(self) -> str:
        """A source that has reached its cap leaves its share to the others."""
        place, wanted = self.place, self._stages[self.place.stage].shares
        left = [name for name in self._blocks if place.blocks.get(name, 0) < self._caps.get(name, np.inf)]
        shares = (
            {name: wanted[name] for name in left if name in wanted} or dict.fromkeys(left[:1], 1.0) or wanted
        )
        for name, share in shares.items():
            place.owed[name] = place.owed.get(name, 0.0) + share / sum(shares.values())
        name = max(shares, key=place.owed.__getitem__)
        place.owed[name] -= 1
        return name

    def _deal(self) -> list[Ids]:
        place = self.place
        blocks = [
            self._blocks[name][index]
            for name, count in sorted(place.round.items())
            for index in range(place.blocks[name] - count, place.blocks[name])
        ]
        rng = np.random.default_rng([self._seed, sum(place.blocks.values())])
        rows = rng.permutation(np.stack(blocks).reshape(-1, place.row_length))
        return np.split(rows, len(blocks) // self._batch_blocks)
