"""Puts items to a model, and keeps every answer by the item's content, so that none is paid for twice."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from erstwhile.artifacts import fingerprint
from erstwhile.errors import UserError
from erstwhile.evals.figures import NotApplicableError
from erstwhile.evals.records import Record, Records
from erstwhile.evals.workspace import identity
from erstwhile.inference.interface import Model, Prompt, RequestFailed, Scored
from erstwhile.inference.settings import Sampling

T = TypeVar("T")
LN2 = math.log(2)


class Cost(NamedTuple):
    bits: float
    greedy: bool
    """Whether greedy decoding would have written just this."""


class Written(NamedTuple):
    text: str
    ended: bool
    roles: int
    """How many special tokens it wrote on the way."""


class Examiner:
    def __init__(self, model: Model, records: Records) -> None:
        self.model, self.records, self._identity = model, records, identity(model)

    def costs(self, pairs: Sequence[tuple[Prompt, str]], label: str) -> list[Cost]:
        """Of each continuation, given its context. Neighbours that begin alike share the work."""

        def work(batch: list[tuple[Prompt, str]]) -> list[Record]:
            scores = self.model.score_continuations(batch)
            return [{"bits": self._bits(each), "greedy": all(each.greedy)} for each in scores]

        return [Cost(**record) for record in self._ask("cost", pairs, work, label, 256)]

    def profiles(self, texts: Sequence[str], label: str) -> list[Record]:
        """Each text's `bits`, and its `tokens` and their `band_bits` at positions 1, 2-3, 4-7 and so on."""

        def profile(scored: Scored) -> Record:
            bits = -np.array(scored.logprobs[: self.model.context - 1]) / LN2
            bands = np.log2(np.arange(1, len(bits) + 1)).astype(int)
            return {
                "bits": self._bits(scored),
                "band_bits": np.bincount(bands, bits).round(3).tolist(),
                "tokens": np.bincount(bands).tolist(),
            }

        return self._ask(
            "profile", texts, lambda batch: [*map(profile, self.model.score_tokens(batch))], label, 32
        )

    def write(self, requests: Sequence[tuple[Prompt, Sampling]], label: str) -> list[Written]:
        def work(batch: list[tuple[Prompt, Record]]) -> list[Record]:
            replies = self.model.complete(
                [prompt for prompt, _ in batch], [Sampling(**how) for _, how in batch]
            )
            pieces = getattr(getattr(self.model, "tokenizer", None), "pieces", None)
            return [
                {
                    "reply": reply.text,
                    "ended": reply.finish == "end",
                    "roles": sum(not pieces[index] for index in reply.ids) if pieces else 0,
                }
                for reply in replies
            ]

        spelled = [(prompt, how.model_dump(exclude_unset=True)) for prompt, how in requests]
        records = self._ask("write", spelled, work, label, 128)
        return [Written(record["reply"], record["ended"], record["roles"]) for record in records]

    def once(self, question: object, work: Callable[[], Any]) -> Any:
        """Keep the result of some other slow work."""
        return self.records.once(fingerprint(question), lambda: {"result": work()})["result"]

    def _ask(
        self, kind: str, items: Sequence[T], work: Callable[[list[T]], list[Record]], label: str, at_once: int
    ) -> list[Record]:
        def attempt(batch: list[T]) -> Sequence[Record | Exception]:
            try:
                return work(batch)
            except RequestFailed as failure:
                if kind == "write" and self._takes_only_messages(batch, failure):
                    raise NotApplicableError("the server does not continue plain text") from None
                return [failure] * len(batch)

        keys = [fingerprint(self._identity, kind, item) for item in items]
        # Few at a time from a server, so that a failure takes little with it.
        at_once = at_once if self.model.folder else min(at_once, 32)
        records = self.records.fill(dict(zip(keys, items, strict=True)), attempt, label, at_once)
        return [records[key] for key in keys]

    def _takes_only_messages(self, requests: Sequence[Any], failure: RequestFailed) -> bool:
        is_missing = getattr(failure.__cause__, "status_code", None) in (404, 405, 501)
        return is_missing and isinstance(requests[0][0], str) and self.model.is_chat

    def _bits(self, scored: Scored) -> float:
        if not math.isfinite(scored.nats):
            raise UserError(
                f"{self.model.name} gave a score that is not a number, so nothing can be measured. "
                "Its weights may have diverged: try an earlier checkpoint, or --device cpu."
            )
        return scored.nats / LN2
