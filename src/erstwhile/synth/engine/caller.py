"""Calling a model many times: a few at once, each paid for only once, and never past the cap."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from erstwhile.artifacts import Vintage, fingerprint
from erstwhile.errors import UserError
from erstwhile.inference.interface import Prompt
from erstwhile.progress import clock, progress, say
from erstwhile.synth.engine.ledger import Ledger, dollars, open_ledger
from erstwhile.synth.engine.settings import CallSettings
from erstwhile.synth.engine.writers import RefusedError, Request, Writer, Written, open_writer

Item = TypeVar("Item")
Result = TypeVar("Result")

AHEAD = 8
"""Items begun for each thread, so that one slow item does not idle the rest."""
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 8.0
REFUSED, MOST_REFUSED_IN_A_ROW = "refused by the server", 32


class RejectedError(Exception):
    """A reply, or a whole item, that does not pass its check."""

    def __init__(self, rule: str, evidence: str = "") -> None:
        super().__init__(rule)
        self.rule, self.evidence = rule, evidence


@dataclass
class Spending:
    calls: int = 0
    cached: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    dollars: float = 0.0


@dataclass(frozen=True)
class Estimate:
    """For all of the items, from a sample of them."""

    items: int
    sampled: int
    kept: int
    rejected: dict[str, int]
    tokens_in: int
    tokens_out: int
    dollars: float
    seconds: float | None

    def describe(self) -> str:
        cost = f" (${self.dollars:,.2f})" if self.dollars else ""
        duration = f", in {clock(self.seconds)}" if self.seconds else ""
        reasons = "".join(f"; {rule}: {count}" for rule, count in self.rejected.items())
        return (
            f"Of a sample of {self.sampled}, {self.kept} passed{reasons}. All {self.items:,} would take "
            f"about {self.tokens_in:,} tokens in and {self.tokens_out:,} out{cost}{duration}."
        )


class Caller:
    def __init__(self, writer: Writer, ledger: Ledger, settings: CallSettings) -> None:
        self._writer, self._ledger, self._settings = writer, ledger, settings
        self.name, self.identity = writer.name, writer.identity
        self.spent = Spending()
        """In this sitting."""
        self._used: Counter[str] = Counter()
        self._refused_in_a_row = 0
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._asking: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    @property
    def vintage(self) -> Vintage:
        """That of what the model writes."""
        own = self._writer.vintage
        cutoff = own.cutoff or self._settings.model_cutoff
        if cutoff is None or own.later_inputs:
            return Vintage(verified=True, modern_model=True, synthetic=True)
        return own.model_copy(update={"cutoff": cutoff, "synthetic": True})

    def ask(
        self,
        prompt: Prompt,
        check: Callable[[str], Result],
        *,
        max_tokens: int = 200,
        temperature: float = 0.0,
        seed: int = 0,
        whole: bool = True,
    ) -> Result:
        """What `check` makes of the first reply that it does not reject. With `whole`, replies must end."""
        for attempt in range(self._settings.attempts):
            # Asked again at no temperature, a model would only repeat itself.
            warmth = temperature or (0.7 if attempt else 0.0)
            written = self._reply(Request(prompt, max_tokens, warmth, (seed + 7919 * attempt) % 2**31))
            text = written.text or ""
            try:
                if whole and written.cut_off:
                    raise RejectedError("cut off")
                return check(text)
            except RejectedError as error:
                rejection = RejectedError(error.rule, error.evidence or text.strip())
        raise rejection

    def _reply(self, request: Request) -> Written:
        prompt = (
            request.prompt if isinstance(request.prompt, str) else [dict(each) for each in request.prompt]
        )
        key = fingerprint(self.identity, prompt, *request[1:])
        with self._lock:
            turn = self._asking.setdefault(key, threading.Semaphore())
        with turn:  # Of two threads with the same request, the second finds it in the cache.
            found = self._ledger.find(key)
            written = found or self._buy(key, request._replace(prompt=prompt))
        with self._lock:
            self.spent.cached += bool(found)
            self._refused_in_a_row = 0
            self._used.update(tokens_in=written.tokens_in, tokens_out=written.tokens_out)
        return written

    def _buy(self, key: str, request: Request) -> Written:
        for tried in range(self._settings.retries + 1):
            if self._stopping.wait(min(LONGEST_PAUSE, FIRST_PAUSE * 2**tried) if tried else 0):
                raise _StoppedError
            with self._ledger.reserving(request):
                try:
                    written = self._writer.write(request)
                except RefusedError as error:
                    raise self._refusal(str(error)) from None
                self._ledger.record(key, written)
            with self._lock:
                spent = self.spent
                spent.calls += 1
                spent.tokens_in += written.tokens_in
                spent.tokens_out += written.tokens_out
                spent.dollars = dollars(self._settings, spent.tokens_in, spent.tokens_out)
            if written.text is not None:
                return written
        raise UserError(
            f"{self.identity} sent {tried + 1} malformed replies in a row. Check that it speaks OpenAI's "
            "API, and run the command again: every good reply so far is cached."
        )

    def _refusal(self, cause: str) -> Exception:
        """One refusal is the item's fault. A run of them is not, as when an account has run out of money."""
        with self._lock:
            self._refused_in_a_row += 1
            many = self._refused_in_a_row >= MOST_REFUSED_IN_A_ROW
        return self._refusing_all(cause) if many else RejectedError(REFUSED, cause)

    def _refusing_all(self, cause: str) -> UserError:
        return UserError(
            f"{self.identity} has refused one request after another: {cause} Check the account, the model's "
            "name, and that its context holds the prompt and the reply. Every reply so far is cached."
        )

    def estimate(self, work: Callable[[Item], Result], sample: Iterable[Item], total: int) -> Estimate:
        """Work the first of `total` items. Their replies are cached, so the whole run pays nothing more."""
        return self._sample(work, iter(sample), total)[0]

    def map(
        self, work: Callable[[Item], Result], items: Iterable[Item], label: str, total: int | None = None
    ) -> Iterator[tuple[Item, Result | RejectedError]]:
        """Each item in order, with its result. Items that have no length need a `total`."""
        total = len(items) if isinstance(items, Sequence) else total or 0
        pending = iter(items)
        estimate, done = self._sample(work, pending, total)
        if total > len(done):
            say(estimate.describe())
        yield from done
        with progress(label, total, len(done)) as bar:
            for outcome in self._work(work, pending):
                bar.advance(note=f"${self.spent.dollars:,.2f}" if self.spent.dollars else None)
                yield outcome

    def _sample(
        self, work: Callable[[Item], Result], pending: Iterator[Item], total: int
    ) -> tuple[Estimate, list[tuple[Item, Result | RejectedError]]]:
        before, cached, began = self._used.copy(), self.spent.cached, time.monotonic()
        done = list(self._work(work, islice(pending, self._settings.sample)))
        rejections = [result for _, result in done if isinstance(result, RejectedError)]
        rules = Counter(rejection.rule for rejection in rejections)
        if done and rules[REFUSED] == len(done):
            raise self._refusing_all(rejections[0].evidence)
        scale = total / max(1, len(done))
        tokens_in, tokens_out = (
            round(scale * (self._used - before)[side]) for side in ("tokens_in", "tokens_out")
        )
        return Estimate(
            items=total,
            sampled=len(done),
            kept=len(done) - len(rejections),
            rejected=dict(rules.most_common()),
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            dollars=dollars(self._settings, tokens_in, tokens_out),
            seconds=scale * (time.monotonic() - began) if self.spent.cached == cached else None,
        ), done

    def _work(
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Result | RejectedError]]:
        failures: list[Exception] = []

        def outcome(item: Item) -> tuple[Item, Result | RejectedError]:
            try:
                return item, work(item)
            except RejectedError as rejection:
                return item, rejection
            except Exception as error:
                # The first failure stops every thread, and is the one that they all report.
                failures.append(error)
                self._stopping.set()
                raise failures[0] from failures[0].__cause__

        begun: deque[Future[tuple[Item, Result | RejectedError]]] = deque()
        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            for item in items:
                begun.append(pool.submit(outcome, item))
                if len(begun) >= AHEAD * self._settings.concurrency:
                    yield begun.popleft().result()
            while begun:
                yield begun.popleft().result()
        finally:
            # Replies under way are paid for, so they are awaited and cached.
            self._stopping.set()
            pool.shutdown(cancel_futures=True)
            self._stopping.clear()


class _StoppedError(Exception):
    pass


@contextmanager
def open_caller(model: str, cache: Path, settings: CallSettings | None = None) -> Iterator[Caller]:
    settings = settings or CallSettings()
    writer = open_writer(model, settings)
    with open_ledger(cache, writer.identity, settings) as ledger:
        yield Caller(writer, ledger, settings)
