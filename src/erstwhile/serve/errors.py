"""Refusals, in the shape that OpenAI's clients read."""

from typing import Any

import orjson
from starlette.responses import Response

_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 500: "server_error"}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400, param: str | None = None, code: str | None = None):
        super().__init__(message)
        self.status = status
        kind = _KINDS.get(status, "invalid_request_error")
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> Response:
        return json_response(self.body, self.status)


def failure(error: BaseException) -> Refusal:
    return Refusal(f"The model failed ({type(error).__name__}). The server's log says more.", 500)


def json_response(body: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(body), status, _HEADERS.get(status), "application/json")
