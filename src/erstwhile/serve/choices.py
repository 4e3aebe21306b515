"""One text of an answer, in OpenAI's shapes. A stream is the same, told a part at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from erstwhile.inference.job import Job, Step
from erstwhile.serve.errors import failure

Json = dict[str, Any]


def spelling(piece: bytes) -> str:
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in piece)


class Choice(ABC):
    def __init__(self, index: int, job: Job, pieces: Sequence[bytes], echoed: Sequence[Step] = ()) -> None:
        self.index, self.job, self._pieces, self._echoed = index, job, pieces, echoed
        self._told, self._begun, self.closed = 0, False, False

    def has_news(self) -> bool:
        return not self.closed and (self.job.is_done() or len(self.job.steps) > self._told)

    def news(self, streaming: bool) -> Json:
        """All that has not been told yet."""
        if self.job.error:
            raise failure(self.job.error)
        # Read before the steps, which the worker may be adding to.
        finish = self.job.finish
        steps = self.job.steps[self._told :]
        self._told += len(steps)
        told = self._shape(steps if self._begun else [*self._echoed, *steps], streaming)
        self._begun, self.closed = True, finish is not None
        reason = finish and ("length" if finish == "length" else "stop")
        return {"index": self.index, **told, "finish_reason": reason, "stop_reason": self.job.stopper.found}

    def _piece(self, token: int) -> bytes:
        return self._pieces[token] if token < len(self._pieces) else b""

    @abstractmethod
    def _shape(self, steps: Sequence[Step], streaming: bool) -> Json: ...


class TextChoice(Choice):
    _offset = 0

    def _shape(self, steps: Sequence[Step], streaming: bool) -> Json:
        text = "".join(step.text for step in steps)
        if self.job.alternatives is None:
            return {"text": text, "logprobs": None}
        offsets = []
        for step in steps:
            offsets.append(self._offset)
            # A character is counted at its first byte.
            self._offset += sum(byte & 0xC0 != 0x80 for byte in self._piece(step.token))
        logprobs = {
            "tokens": [spelling(self._piece(step.token)) for step in steps],
            "token_logprobs": [step.logprob for step in steps],
            "top_logprobs": [self._likeliest(step) for step in steps],
            "text_offset": offsets,
        }
        return {"text": text, "logprobs": logprobs}

    def _likeliest(self, step: Step) -> dict[str, float] | None:
        if step.logprob is None:
            return None
        named: dict[str, float] = {}
        for token, logprob in (*step.alternatives, (step.token, step.logprob)):
            named.setdefault(spelling(self._piece(token)), logprob)
        return named


class ChatChoice(Choice):
    def _shape(self, steps: Sequence[Step], streaming: bool) -> Json:
        said = {} if self._begun else {"role": "assistant"}
        said["content"] = "".join(step.text for step in steps)
        logprobs = None
        if self.job.alternatives is not None:
            logprobs = {"content": [self._entry(step) for step in steps if self._piece(step.token)]}
        return {"delta" if streaming else "message": said, "logprobs": logprobs}

    def _entry(self, step: Step) -> Json:
        likeliest = [self._token(*alternative) for alternative in step.alternatives]
        return self._token(step.token, step.logprob) | {"top_logprobs": likeliest}

    def _token(self, token: int, logprob: float | None) -> Json:
        return {"token": spelling(self._piece(token)), "logprob": logprob, "bytes": list(self._piece(token))}
