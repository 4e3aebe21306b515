"""Generating through an OpenAI-compatible server, and scoring through one of ours."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from erstwhile.artifacts import Vintage, fingerprint
from erstwhile.inference.client import Endpoint, reporting
from erstwhile.inference.interface import (
    Finish,
    Message,
    Model,
    Prompt,
    Reply,
    RequestFailed,
    Scored,
    Span,
    one_each,
)
from erstwhile.inference.settings import Sampling

T = TypeVar("T")
R = TypeVar("R")

CONCURRENCY, ATTEMPTS = 16, 3
UNSTATED_CONTEXT = 2048
REQUEST_ITEMS, REQUEST_SIZE = 256, 32_768
_ALWAYS_SENT = {"max_tokens", "temperature", "top_p"}


def in_parallel(work: Callable[[T], R], items: Sequence[T], threads: int = CONCURRENCY) -> list[R]:
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class RemoteModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.name, self.vintage = endpoint, endpoint.model, Vintage()
        # As vLLM states it, and as llama.cpp does.
        stated = endpoint.listing.get("max_model_len") or (endpoint.listing.get("meta") or {}).get("n_ctx")
        self.context = int(stated or UNSTATED_CONTEXT)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.endpoint.address, self.name)

    def post(self, path: str, body: dict[str, Any], read: Callable[[Any], T]) -> T:
        """An answer that `read` cannot make sense of is asked for again."""
        for _ in range(ATTEMPTS):
            try:
                with reporting(self.endpoint.address):
                    sent = {"model": self.name, **body}
                    return read(self.endpoint.client.post(path, body=sent, cast_to=object))
            except (KeyError, IndexError, TypeError, ValueError, AttributeError):
                continue
        raise RequestFailed(
            f"{self.endpoint.address}{path} keeps giving malformed answers. Check it, and run this again."
        )

    def complete(self, prompts: Sequence[Prompt], sampling: Sampling | Sequence[Sampling]) -> list[Reply]:
        requests = [_request(*each) for each in zip(prompts, one_each(sampling, len(prompts)), strict=True)]
        return in_parallel(lambda request: self.post(request[0], request[1], _read_reply), requests)

    def generate(self, prompt: Prompt, sampling: Sampling | None = None) -> Iterator[str]:
        import openai

        path, body = _request(prompt, sampling or Sampling())
        body |= {"model": self.name, "stream": True}
        finished, post = False, self.endpoint.client.post
        with (
            reporting(self.endpoint.address),
            post(path, body=body, cast_to=object, stream=True, stream_cls=openai.Stream[Any]) as chunks,
        ):
            for choice in (choice for chunk in chunks for choice in chunk.get("choices") or ()):
                finished |= bool(choice.get("finish_reason"))
                if text := choice.get("text") or choice.get("delta", {}).get("content"):
                    yield text
        if not finished:
            raise RequestFailed(f"{self.endpoint.address} broke off its reply. Check it, and try again.")


def _request(prompt: Prompt, sampling: Sampling) -> tuple[str, dict[str, Any]]:
    # Strict servers refuse settings that they do not know, even at values that change nothing.
    body = sampling.model_dump(exclude_defaults=True) | sampling.model_dump(include=_ALWAYS_SENT)
    if isinstance(prompt, str):
        return "/completions", body | {"prompt": prompt}
    return "/chat/completions", body | {"messages": [dict(message) for message in prompt]}


def _read_reply(answer: Any) -> Reply:
    [choice], usage = answer["choices"], answer.get("usage") or {}
    text = choice["message"]["content"] if "message" in choice else choice["text"]
    finishes: dict[str, Finish] = {"stop": "end", "eos": "end", "eos_token": "end", "length": "length"}
    finish = "stop" if isinstance(choice.get("stop_reason"), str) else finishes[choice["finish_reason"]]
    if not isinstance(text, str):
        raise TypeError
    # Servers count the token that ended the text.
    tokens = max(0, usage.get("completion_tokens", 0) - (finish == "end"))
    return Reply(text, finish, tokens, usage.get("prompt_tokens", 0))


class ServedModel(RemoteModel):
    """One that `erstwhile serve` runs. It tokenizes and scores exactly as it would on this machine."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._facts = endpoint.listing["erstwhile"]
        self.vintage, self.limit = Vintage.model_validate(self._facts["vintage"]), self._facts["limit"]
        self._sizes: dict[int, int] = {self.start: 0}

    @property
    def start(self) -> int:
        return int(self._facts["start"])

    @property
    def is_chat(self) -> bool:
        return bool(self._facts["is_chat"])

    @property
    def fingerprint(self) -> str:
        return fingerprint(super().fingerprint, self._facts["fingerprint"])

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self._in_parts("/tokenize", "texts", texts, len, self._read_tokens)

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        body = {"messages": [dict(message) for message in messages]}
        return self.post("/tokenize", body, lambda answer: self._read_tokens(None, answer["data"][0]))

    def _read_tokens(self, _: object, found: Any) -> list[int]:
        self._sizes.update(zip(found["ids"], found["sizes"], strict=True))
        return list(found["ids"])

    def sizes(self, ids: Sequence[int]) -> list[int]:
        return [self._sizes[token] for token in ids]

    def score_ids(self, spans: Sequence[Span]) -> list[Scored]:
        def read(span: dict[str, Any], found: Any) -> Scored:
            if len(found["logprobs"]) != len(span["ids"]) - span["first"]:
                raise ValueError
            return Scored([float(logprob) for logprob in found["logprobs"]], found["greedy"])

        # Equal spans are sent once, so that they score equally. Alike ones are sent together.
        keys = [(tuple(map(int, ids)), first) for ids, first in spans]
        distinct = sorted(set(keys))
        sent: list[dict[str, Any]] = [{"ids": ids, "first": first} for ids, first in distinct]
        scores = self._in_parts("/score", "spans", sent, lambda span: len(span["ids"]), read)
        return list(map(dict(zip(distinct, scores, strict=True)).__getitem__, keys))

    def _in_parts(
        self, path: str, key: str, items: Sequence[T], size: Callable[[T], int], read: Callable[[T, Any], R]
    ) -> list[R]:
        parts: list[list[T]] = []
        held = 0
        for item in items:
            held += size(item)
            if not parts or held > REQUEST_SIZE or len(parts[-1]) == REQUEST_ITEMS:
                parts.append([])
                held = size(item)
            parts[-1].append(item)

        def ask(part: list[T]) -> list[R]:
            return self.post(
                path, {key: part}, lambda a: [read(*p) for p in zip(part, a["data"], strict=True)]
            )

        return [result for results in in_parallel(ask, parts, 2) for result in results]
