"""Which conversations each stage reads, and for what share of its tokens."""

import difflib
from typing import NamedTuple

import numpy as np
import xxhash

from erstwhile.errors import UserError
from erstwhile.synth.tuning.conversations import Conversations
from erstwhile.synth.tuning.settings import Lesson
from erstwhile.tokenizer.shards import Ids


class Pool(NamedTuple):
    """Conversations that are read in a shuffled order, each once before any is read again."""

    label: str
    members: Ids
    share: float

    @property
    def key(self) -> str:
        """Stages that read the same conversations go on where the last left off."""
        return xxhash.xxh3_64_hexdigest(self.members.data)


def pools_of(lesson: Lesson, conversations: Conversations) -> list[Pool]:
    """The pools' shares add up to what replay leaves."""
    where, names = f"The stage that starts at {lesson.start:g}", conversations.names
    eligible = ~conversations.heldout & (conversations.grades >= (lesson.min_grade or 0))

    def among(*wanted: str) -> Ids:
        chosen = np.isin(conversations.categories, [at for at, name in enumerate(names) if name in wanted])
        return np.flatnonzero(eligible & chosen)

    shares = {name: share for name, share in lesson.shares.items() if share}
    if unknown := {*lesson.categories, *shares} - {*names}:
        near = difflib.get_close_matches(min(unknown), names, n=1) or sorted(names)[:40]
        raise UserError(
            f"{where} names the category {min(unknown)}, which no row has. Try: {', '.join(near)}."
        )
    pools = [Pool(name, among(name), share) for name, share in shares.items()]
    rest = among(*{*(lesson.categories or names)} - lesson.shares.keys())
    if (left := 1 - sum(shares.values())) > 1e-6 and (len(rest) or not pools):
        pools.append(Pool("the rest" if pools else "conversations", rest, left))
    if empty := [pool.label for pool in pools if not len(pool.members)]:
        raise UserError(
            f"{where} has nothing to read for {empty[0]} at a grade of {lesson.min_grade or 0:g} or more. "
            "Lower min_grade, or change its categories and shares."
        )
    scale = (1 - (lesson.replay or 0)) / sum(pool.share for pool in pools)
    return [pool._replace(share=pool.share * scale) for pool in pools]
