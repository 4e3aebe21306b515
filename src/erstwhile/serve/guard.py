"""What every request passes through: who may ask, how much may be sent, and noticing that a client left."""

import asyncio
import hmac
import ipaddress
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from erstwhile.inference.client import KEY_VARIABLE
from erstwhile.serve.errors import Refusal

BODY_SECONDS = 60
CLEANUP = "erstwhile.cleanup"
"""In a request's scope: an ExitStack that is closed however the request ends."""
_OWN_NAMES = ("localhost", "host.docker.internal")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None, most_bytes: int, host: str) -> None:
        self._app, self._key, self._most_bytes, self._names = app, key, most_bytes, (*_OWN_NAMES, host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            self._check_sender(scope["path"], request.headers)
            body = await self._read(request)
        except Refusal as refusal:
            return await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            return None
        unread: asyncio.Queue[Message] = asyncio.Queue()
        unread.put_nowait({"type": "http.request", "body": body})
        with ExitStack() as scope[CLEANUP]:
            answering = asyncio.ensure_future(self._app(scope, unread.get, send))
            # With the body read, all that can still arrive is word that the client has left.
            leaving = asyncio.ensure_future(receive())
            try:
                await asyncio.wait((answering, leaving), return_when=asyncio.FIRST_COMPLETED)
            finally:
                leaving.cancel()
                answering.cancel()
            with suppress(asyncio.CancelledError):
                await answering
        return None

    def _check_sender(self, path: str, headers: Headers) -> None:
        if not path.startswith("/v1"):
            return
        if self._key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            same = hmac.compare_digest(given.strip().encode("latin-1"), self._key.encode())
            if scheme.lower() != "bearer" or not same:
                message = "This server needs its key, in the header Authorization: Bearer KEY."
                raise Refusal(message, 401, code="invalid_api_key")
            return
        # With no key, any site that the user visits could otherwise reach loopback through the browser.
        host, name = headers.get("host", "localhost"), ""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
        origin = headers.get("origin", "")
        foreign_page = origin == "null" or (origin.startswith("http") and origin.partition("://")[2] != host)
        if foreign_page or not (name in self._names or is_loopback(name)):
            raise Refusal(f"To be reached from elsewhere, the server needs a key in {KEY_VARIABLE}.", 403)

    async def _read(self, request: Request) -> bytes:
        too_large = Refusal(f"A request may have {self._most_bytes:,} bytes. Send less.", 413)
        if int(request.headers.get("content-length", 0)) > self._most_bytes:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > self._most_bytes:
                        raise too_large
        except TimeoutError:
            raise Refusal(f"The request did not arrive within {BODY_SECONDS} s. Try again.", 408) from None
        return bytes(body)
