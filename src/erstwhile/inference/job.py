"""One text being written: its tokens so far, and how they become text that is safe to show."""

import codecs
from collections.abc import Collection, Sequence
from typing import NamedTuple

from erstwhile.inference.interface import Alternatives, Finish, Reply
from erstwhile.inference.sampling import Sampler
from erstwhile.inference.settings import Sampling


class Step(NamedTuple):
    text: str
    """What can now be shown. A character that spans tokens, or what may begin a stop string, waits."""
    token: int
    logprob: float | None
    alternatives: Alternatives


class Stopper:
    """Passes text on as it comes, holding back only what may be the start of a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self.held = [stop for stop in stops if stop], ""
        self.found: str | None = None

    def feed(self, piece: str) -> str:
        if not self._stops:
            return piece
        text = self.held + piece
        if starts := [(text.index(stop), stop) for stop in self._stops if stop in text]:
            self.held, (start, self.found) = "", min(starts)
            return text[:start]
        doubtful = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._stops))
        safe = next(doubtful, len(text))
        self.held = text[safe:]
        return text[:safe]


class Job:
    def __init__(
        self,
        prompt: Sequence[int],
        sampling: Sampling,
        pieces: Sequence[bytes],
        ends: Collection[int],
        skip_space: bool = False,
        alternatives: int | None = None,
    ) -> None:
        """With `alternatives`, each step has its log-probability, and so many of the likeliest ids."""
        self.prompt, self.sampling, self.alternatives = list(prompt), sampling, alternatives
        self.sampler = Sampler(sampling, [token for token in prompt if token < len(pieces) and pieces[token]])
        self.window = list(prompt)
        """The ids that the model has before it."""
        self.steps: list[Step] = []
        self.finish: Finish | None = None
        self.error: BaseException | None = None
        self.cancelled = False
        self._pieces, self._ends, self._skip_space = pieces, ends, skip_space
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.stopper = Stopper(sampling.stop)

    def with_seed(self, seed: int | None) -> "Job":
        """Another text from the same prompt, of a job that has not begun."""
        sampling = self.sampling.model_copy(update={"seed": seed})
        return Job(self.prompt, sampling, self._pieces, self._ends, self._skip_space, self.alternatives)

    def is_done(self) -> bool:
        return self.finish is not None or self.cancelled or self.error is not None

    @property
    def tokens_left(self) -> int:
        return self.sampling.max_tokens - len(self.steps)

    def accept(self, token: int, logprob: float | None, alternatives: Alternatives) -> None:
        finish: Finish | None = "end" if token in self._ends else "length" if self.tokens_left == 1 else None
        text = self._decoder.decode(b"" if finish == "end" else self._pieces[token], final=finish is not None)
        if self._skip_space and text:
            text, self._skip_space = text.removeprefix(" "), False
        text = self.stopper.feed(text) + (self.stopper.held if finish else "")
        self.window.append(token)
        self.sampler.note(token)
        # In this order, so that a thread which sees the finish has all of the steps.
        self.steps.append(Step(text, token, logprob, alternatives))
        self.finish = "stop" if self.stopper.found else finish

    def reply(self) -> Reply:
        if self.error:
            raise self.error
        ids = [step.token for step in self.steps[: -1 if self.finish == "end" else None]]
        text = "".join(step.text for step in self.steps)
        return Reply(text, self.finish or "length", len(ids), len(self.prompt), ids)
