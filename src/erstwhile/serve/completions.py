"""/v1/completions and /v1/chat/completions."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Sequence

import orjson
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from erstwhile.inference.interface import Scored, Span
from erstwhile.inference.job import Job, Step
from erstwhile.serve.bodies import ChatCompletion, Completion, Writing, as_messages, parse
from erstwhile.serve.choices import ChatChoice, Choice, Json, TextChoice
from erstwhile.serve.errors import Refusal, json_response
from erstwhile.serve.guard import CLEANUP
from erstwhile.serve.settings import ServeSettings
from erstwhile.serve.worker import Worker

COMPLETION_TOKENS, REPLY_TOKENS = 16, 1024
"""For a request that names no number. The first is OpenAI's."""
MOST_LOGPROBS = 500_000


class Completions:
    def __init__(self, worker: Worker, settings: ServeSettings) -> None:
        self._worker, self._model, self._settings = worker, worker.model, settings
        self._pieces = self._model.tokenizer.pieces
        self.longest_prompt = max(settings.max_prompt_tokens, self._model.context + 1)

    def check_length(self, ids: Sequence[int]) -> None:
        if len(ids) > self.longest_prompt:
            message = (
                f"A prompt may have {self.longest_prompt:,} tokens, and one has {len(ids):,}. Shorten it."
            )
            raise Refusal(message, param="prompt", code="context_length_exceeded")

    async def text(self, request: Request) -> Response:
        body = await parse(request, Completion)
        tokens = self._tokens(body.max_tokens, COMPLETION_TOKENS)
        request.scope[CLEANUP].enter_context(self._worker.places(len(body.prompt) * body.n))
        jobs = await asyncio.to_thread(self._text_jobs, body, tokens)
        _check_logprobs(jobs, body.echo)
        firsts, echoes = jobs[:: body.n], list[list[Step]]([] for _ in body.prompt)
        if body.echo:
            scores: Sequence[Scored | None] = [None] * len(firsts)
            if body.logprobs is not None:
                spans, count = [Span(job.prompt, 1) for job in firsts], body.logprobs
                scores = await self._worker.scoring(lambda: self._model.score_ids(spans, count))
            echoes = [self._echo(*each) for each in zip(body.prompt, firsts, scores, strict=True)]
        choices = [TextChoice(n, job, self._pieces, echoes[n // body.n]) for n, job in enumerate(jobs)]
        return await self._answer(request, body, choices, "cmpl", "text_completion")

    async def chat(self, request: Request) -> Response:
        body = await parse(request, ChatCompletion)
        asked = body.max_tokens if body.max_completion_tokens is None else body.max_completion_tokens
        tokens = self._tokens(asked, min(REPLY_TOKENS, self._model.context))
        request.scope[CLEANUP].enter_context(self._worker.places(body.n))
        alternatives = body.top_logprobs if body.logprobs else None
        sampling, messages = body.sampling(max(1, tokens), 0), as_messages(body.messages)
        first = await asyncio.to_thread(self._model.job, messages, sampling, alternatives)
        jobs = _copies(first, body, tokens)
        _check_logprobs(jobs, False)
        choices = [ChatChoice(index, job, self._pieces) for index, job in enumerate(jobs)]
        kind = "chat.completion.chunk" if body.stream else "chat.completion"
        return await self._answer(request, body, choices, "chatcmpl", kind)

    def _tokens(self, asked: int | None, default: int) -> int:
        most = self._settings.max_tokens
        if asked is not None and asked > most:
            raise Refusal(f"max_tokens may be {most:,} at most on this server.", param="max_tokens")
        return min(default, most) if asked is None else asked

    def _text_jobs(self, body: Completion, tokens: int) -> list[Job]:
        model, sampling, jobs = self._model, body.sampling(max(1, tokens), 0), []
        for prompt in body.prompt:
            if not isinstance(prompt, str):
                job = model.job_of_ids(prompt, sampling, body.logprobs)
            elif body.echo and body.logprobs is not None:
                # It is being scored, so even a last space stays as it is.
                job = model.job_of_ids([model.start, *model.encode([prompt])[0]], sampling, body.logprobs)
            else:
                job = model.job(prompt, sampling, body.logprobs)
            self.check_length(job.prompt)
            jobs += _copies(job, body, tokens)
        return jobs

    def _echo(self, prompt: str | list[int], job: Job, scored: Scored | None) -> list[Step]:
        """The first token has the whole text, and no probability."""
        if not isinstance(prompt, str):
            known = (self._pieces[token] for token in prompt if token < len(self._pieces))
            prompt = b"".join(known).decode(errors="replace")
        steps = [Step(prompt, job.prompt[0], None, [])]
        for at, logprob in enumerate(scored.logprobs if scored else ()):
            likeliest = scored.alternatives[at] if scored and scored.alternatives else []
            steps.append(Step("", job.prompt[at + 1], logprob, likeliest))
        return steps

    async def _answer(
        self, request: Request, body: Writing, choices: Sequence[Choice], prefix: str, kind: str
    ) -> Response:
        jobs = [choice.job for choice in choices]
        request.scope[CLEANUP].enter_context(self._worker.writing(jobs))
        name, now = f"{prefix}-{uuid.uuid4().hex}", int(time.time())
        head = {"id": name, "object": kind, "created": now, "model": self._model.name}
        if body.stream:
            headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
            return StreamingResponse(self._events(body, choices, head), 200, headers, "text/event-stream")
        await self._worker.until(lambda: all(job.is_done() for job in jobs))
        told = [choice.news(streaming=False) for choice in choices]
        return json_response(head | {"choices": told, "usage": _usage(choices, body.n)})

    async def _events(self, body: Writing, choices: Sequence[Choice], head: Json) -> AsyncIterator[bytes]:
        try:
            while not all(choice.closed for choice in choices):
                await self._worker.until(lambda: any(choice.has_news() for choice in choices))
                told = (choice.news(streaming=True) for choice in choices if choice.has_news())
                yield b"".join(_event(head | {"choices": [news]}) for news in told)
            if body.stream_options.include_usage:
                yield _event(head | {"choices": [], "usage": _usage(choices, body.n)})
        except Refusal as refusal:
            yield _event(refusal.body)
        yield b"data: [DONE]\n\n"


def _copies(first: Job, body: Writing, tokens: int) -> list[Job]:
    jobs = [first, *(first.with_seed(body.sampling(1, copy).seed) for copy in range(1, body.n))]
    for job in jobs if tokens == 0 else ():
        job.finish = "length"
    return jobs


def _check_logprobs(jobs: Sequence[Job], echo: bool) -> None:
    if (each := jobs[0].alternatives) is not None:
        tokens = sum(job.tokens_left + echo * len(job.prompt) for job in jobs)
        if tokens * (each + 1) > MOST_LOGPROBS:
            message = f"An answer may have {MOST_LOGPROBS:,} log-probabilities. Ask for fewer at a time."
            raise Refusal(message, param="logprobs")


def _usage(choices: Sequence[Choice], copies: int) -> Json:
    read = sum(len(choice.job.prompt) for choice in choices[::copies])
    written = sum(len(choice.job.steps) for choice in choices)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _event(data: Json) -> bytes:
    return b"data: " + orjson.dumps(data) + b"\n\n"
