"""Batches of packed conversations, in an order that depends on the seed and on nothing else."""

from bisect import bisect_left, insort
from collections.abc import Sequence

import numpy as np
import xxhash

from erstwhile.model.config import ModelConfig
from erstwhile.model.embedding import NGRAM_ORDERS
from erstwhile.model.loss import IGNORED
from erstwhile.synth.noise import noisy
from erstwhile.synth.tuning.conversations import Conversations
from erstwhile.synth.tuning.curriculum import pools_of
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.tokenizer.chat import ChatTemplate, Rendered
from erstwhile.tokenizer.shards import Tokens
from erstwhile.train.order import Blocks, shuffled
from erstwhile.train.plan import Plan
from erstwhile.train.stream import Batch, Place

REPLAY = "replay"
Ticket = tuple[str, int]
"""A pool's key, and how many it had given before."""


def gap_for(config: ModelConfig) -> int:
    """The blank tokens between conversations, for a model whose embedding looks back past the mask."""
    return max(NGRAM_ORDERS) if config.ngram_rows or config.smear_gate else 0


def pack(texts: Sequence[Rendered], rows: int, length: int, gap: int) -> tuple[Batch, list[int]]:
    """Each text in turn goes whole into the fullest row with room for it. Also returns those left over."""
    inputs, documents = np.zeros((2, rows, length), np.int64)
    targets = np.full((rows, length), IGNORED, np.int64)
    rooms, left = [(length, row) for row in range(rows)], []
    for number, (ids, replies) in enumerate(texts):
        size = len(ids) - 1
        if (best := bisect_left(rooms, (size, 0))) == rows:
            left.append(number)
            continue
        room, row = rooms.pop(best)
        start = length - room
        inputs[row, start : start + size] = ids[:-1]
        targets[row, start : start + size] = np.where(replies[1:], ids[1:], IGNORED)
        documents[row, start:] = documents[row, -1] + bool(start)
        insort(rooms, (room - size - gap, row))
    return Batch(inputs, targets, documents), left


class ChatStream:
    spent = 0.0

    def __init__(
        self,
        conversations: Conversations,
        replay: Tokens | None,
        template: ChatTemplate,
        plan: Plan,
        settings: FinetuneSettings,
    ) -> None:
        self._conversations, self._template, self._settings = conversations, template, settings
        self._length, self._batch, self._gap = plan.model.context, plan.batch, gap_for(plan.model)
        self._replay = Blocks(replay, self._length, f"{settings.seed} {REPLAY}") if replay else None
        stages = [(lesson, pools_of(lesson, conversations)) for lesson in settings.lessons]
        self._starts = [lesson.start for lesson, _ in stages]
        self._members = {pool.key: pool.members for _, pools in stages for pool in pools}
        self._shares = [
            {pool.key: pool.share for pool in pools} | ({REPLAY: lesson.replay} if lesson.replay else {})
            for lesson, pools in stages
        ]
        self.seek(Place(row_length=self._length))

    def seek(self, place: Place) -> None:
        self.place = place.model_copy(update={"row_length": self._length}, deep=True)

    def next_batch(self, progress: float, steps_left: int | None = None) -> Batch:
        place = self.place
        stage = max(index for index, start in enumerate(self._starts) if start <= progress)
        if stage != place.stage:
            place.stage, place.owed = stage, {}
        fresh, room = [], self._batch - sum(self._size(ticket) + self._gap for ticket in place.waiting)
        while room > 0:
            ticket, size = self._draw()
            fresh.append((size, ticket))
            room -= size + self._gap
        # The longest go first, which packs tightly; but before them those that have waited, so none starves.
        tickets = [*place.waiting, *(ticket for _, ticket in sorted(fresh, reverse=True))]
        batch, left = pack(self._render(tickets), self._batch // self._length, self._length, self._gap)
        place.waiting = [tickets[number] for number in left]
        return batch

    def _draw(self) -> tuple[Ticket, int]:
        """From the pool that is furthest behind its share of the tokens."""
        place, shares = self.place, self._shares[self.place.stage]
        key = max(shares, key=lambda key: place.owed.get(key, 0.0))
        ticket = key, place.drawn.get(key, 0)
        size = self._size(ticket)
        place.drawn[key] = ticket[1] + 1
        for other, share in shares.items():
            place.owed[other] = place.owed.get(other, 0.0) + size * (share - (other == key))
        if key == REPLAY:
            place.blocks[REPLAY] = place.drawn[key]
        return ticket, size

    def _locate(self, ticket: Ticket) -> tuple[int, int]:
        """The conversation, and a seed that is its epoch's own."""
        members = self._members[ticket[0]]
        epoch, at = divmod(ticket[1], len(members))
        seed = xxhash.xxh3_64_intdigest(f"{self._settings.seed} {ticket[0]} {epoch}".encode())
        return int(members[shuffled(at, len(members), seed)]), seed

    def _size(self, ticket: Ticket) -> int:
        return (
            self._length if ticket[0] == REPLAY else int(self._conversations.tokens[self._locate(ticket)[0]])
        )

    def _render(self, tickets: Sequence[Ticket]) -> list[Rendered]:
        located = {ticket: self._locate(ticket) for ticket in tickets if ticket[0] != REPLAY}
        rows = [noisy(self._conversations[at], seed, self._settings.noise) for at, seed in located.values()]
        texts = dict(zip(located, self._template.render([row.messages for row in rows]), strict=True))
        for ticket, (at, _) in located.items():
            if len(texts[ticket].ids) - 1 > self._length:  # Noise has made it too long.
                [texts[ticket]] = self._template.render([self._conversations[at].messages])
        return [self._replayed(ticket[1]) if ticket[0] == REPLAY else texts[ticket] for ticket in tickets]

    def _replayed(self, number: int) -> Rendered:
        assert self._replay
        block = self._replay[number]
        ids = block[block != IGNORED].tolist()
        return Rendered([self._template.tokenizer.start, *ids], [False] + [True] * len(ids))

    def readings(self) -> np.ndarray:
        """How often each conversation has been drawn, on average over its pools."""
        counts = np.zeros(len(self._conversations))
        for key, members in self._members.items():
            counts[members] += self.place.drawn.get(key, 0) / len(members)
        return counts
