"""The routes of the server."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from erstwhile.errors import UserError
from erstwhile.inference.interface import Span
from erstwhile.inference.local import LocalModel
from erstwhile.serve.bodies import Scoring, Searching, Surprise, Tokenizing, as_messages, parse
from erstwhile.serve.choices import Json
from erstwhile.serve.completions import Completions
from erstwhile.serve.errors import Refusal, failure, json_response
from erstwhile.serve.guard import Guard
from erstwhile.serve.settings import ServeSettings
from erstwhile.serve.surprise import surprise_by_word
from erstwhile.serve.worker import Worker

if TYPE_CHECKING:
    from erstwhile.corpus.explore.search import Search

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; style-src-attr 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


class Routes:
    """All but the completions. Each gives what to answer, as JSON."""

    def __init__(self, worker: Worker, settings: ServeSettings, search: "Search | None") -> None:
        self._worker, self._model, self._settings, self._search = worker, worker.model, settings, search
        self.completions, self._started = Completions(worker, settings), int(time.time())

    async def health(self, _: Request) -> Json:
        writing = sum(not job.is_done() for job in list(self._worker.engine.running))
        return {"status": "ok", "writing": writing, "waiting": max(0, self._worker.held - writing)}

    async def models(self, request: Request) -> Json:
        return {"object": "list", "data": [await self.model(request)]}

    async def model(self, _: Request) -> Json:
        model = self._model
        facts = {
            "vintage": model.vintage.model_dump(),
            "is_chat": model.is_chat,
            "start": model.start,
            "limit": model.limit,
            "fingerprint": await asyncio.to_thread(lambda: model.fingerprint),
        }
        entry = {"id": model.name, "object": "model", "created": self._started, "owned_by": "erstwhile"}
        return entry | {"max_model_len": model.context, "erstwhile": facts}

    async def about(self, _: Request) -> Json:
        from markdown_it import MarkdownIt

        model, card = self._model, ""
        if model.folder and (file := model.folder / "README.md").is_file():
            card = _FRONT_MATTER.sub("", file.read_text("utf-8", "replace"))
        return {
            "name": model.name,
            "is_chat": model.is_chat,
            "vintage": model.vintage.model_dump() | {"described": model.vintage.describe()},
            # With html off, any markup in a stranger's card is escaped.
            "card": MarkdownIt("js-default", {"html": False}).disable("image").render(card),
            "has_corpus": self._search is not None,
            "max_tokens": self._settings.max_tokens,
        }

    async def tokenize(self, request: Request) -> Json:
        body, model = await parse(request, Tokenizing), self._model

        def encode() -> Json:
            rows = (
                [model.encode_chat(as_messages(body.messages))] if body.messages else model.encode(body.texts)
            )
            return {"data": [{"ids": ids, "sizes": model.sizes(ids)} for ids in rows]}

        with self._worker.places(1):
            return await asyncio.to_thread(encode)

    async def score(self, request: Request) -> Json:
        spans = [Span(span.ids, span.first) for span in (await parse(request, Scoring)).spans]
        for span in spans:
            self.completions.check_length(span.ids)
        with self._worker.places(1):
            scores = await self._worker.scoring(lambda: self._model.score_ids(spans))
        return {"data": [{"logprobs": scored.logprobs, "greedy": scored.greedy} for scored in scores]}

    async def surprise(self, request: Request) -> Json:
        text = (await parse(request, Surprise)).text
        with self._worker.places(1):
            words = await self._worker.scoring(lambda: surprise_by_word(self._model, text))
        return {"words": [word._asdict() for word in words]}

    async def search(self, request: Request) -> Json:
        body = await parse(request, Searching)
        if self._search is None:
            raise Refusal("This server has no sources to search. Start it with --corpus.", 404)
        with self._worker.places(1):
            found = await asyncio.to_thread(
                self._search.find, body.query, limit=body.limit, any_word=body.any_word
            )
        # Where the files lie on this machine is not for visitors.
        hits = [{k: v for k, v in asdict(hit).items() if k not in ("source", "id")} for hit in found.hits]
        return {"total": found.total, "hits": hits}


async def _as_json(answer: Callable[[Request], Awaitable[Json]], request: Request) -> Response:
    return json_response(await answer(request))


async def _page(request: Request) -> Response:
    name, kind = _PAGE[request.scope["path"]]
    return Response((files("erstwhile.serve") / "page" / name).read_bytes(), 200, _PAGE_HEADERS, kind)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(f"{error.detail}: {request.method} {request.scope['path']}.", error.status_code)
    elif isinstance(error, UserError):
        error = Refusal(str(error))
    return (error if isinstance(error, Refusal) else failure(error)).response()


def build_app(
    model: LocalModel, settings: ServeSettings, key: str | None, search: "Search | None"
) -> ASGIApp:
    model.name, model.engine.batch = settings.name or model.name, settings.batch or model.engine.batch
    worker = Worker(model, settings.queue)
    own = Routes(worker, settings, search)
    gets = {"/health": own.health, "/v1/models": own.models, "/v1/models/{name:path}": own.model}
    posts = {"tokenize": own.tokenize, "score": own.score, "surprise": own.surprise, "search": own.search}
    routes = [
        Route("/v1/completions", own.completions.text, methods=["POST"]),
        Route("/v1/chat/completions", own.completions.chat, methods=["POST"]),
        *(Route(f"/v1/{name}", partial(_as_json, post), methods=["POST"]) for name, post in posts.items()),
        *(Route(path, partial(_as_json, get)) for path, get in (gets | {"/v1/about": own.about}).items()),
        *(Route(path, _page) for path in _PAGE),
    ]
    handlers = dict.fromkeys((Refusal, UserError, HTTPException, Exception), _refuse)
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=worker.running)
    return Guard(app, key, int(settings.max_body_mb * 1e6), settings.host)
