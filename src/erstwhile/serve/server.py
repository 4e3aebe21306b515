"""`serve`."""

import asyncio
import os
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn

from erstwhile.errors import UserError
from erstwhile.inference.client import KEY_VARIABLE
from erstwhile.inference.opening import for_conversation
from erstwhile.progress import say
from erstwhile.serve.guard import is_loopback
from erstwhile.serve.settings import ServeSettings

MOST_CONNECTIONS = 1024
PARTING_SECONDS, IDLE_CONNECTION_SECONDS = 3, 75


class _Uvicorn(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Replies get a moment to finish. The rest end as if their clients had left."""
        asyncio.get_running_loop().call_later(PARTING_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class Server:
    """It has its port and its model once made. `run` answers until Ctrl-C or `stop`."""

    def __init__(self, model: str | Path, settings: ServeSettings, key: str | None = None) -> None:
        key = (key or os.environ.get(KEY_VARIABLE, "")).strip() or None
        # First, so that a mistake shows at once, and an early client waits rather than fails.
        self._socket = _listen(settings, key)
        try:
            self._server = _Uvicorn(self._configure(model, settings, key))
        except BaseException:
            self._socket.close()
            raise
        host, port = self._socket.getsockname()[:2]
        self.address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def _configure(self, model: str | Path, settings: ServeSettings, key: str | None) -> uvicorn.Config:
        from erstwhile.inference.loading import load
        from erstwhile.serve.app import build_app

        search = None
        if settings.corpus:
            from erstwhile.corpus.explore.search import Search

            search = Search(settings.corpus)
        self.model = load(for_conversation(model), settings.device)
        return uvicorn.Config(
            build_app(self.model, settings, key, search),
            log_level="error",
            access_log=False,
            ws="none",
            lifespan="on",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_keep_alive=IDLE_CONNECTION_SECONDS,
        )

    def run(self) -> None:
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def serve(model: str | Path, settings: ServeSettings | None = None, key: str | None = None) -> None:
    server = Server(model, settings or ServeSettings(), key)
    say(f"Serving {server.model.name} ({server.model.vintage.describe()}).")
    say(f"The page is at {server.address} and the API at {server.address}/v1. Ctrl-C stops it.")
    server.run()


def _listen(settings: ServeSettings, key: str | None) -> socket.socket:
    host = "127.0.0.1" if settings.host == "localhost" else settings.host
    if not key and not is_loopback(host):
        raise UserError(
            f"Others could reach {host or 'every address'}, so it needs a key. "
            f"Put a long random one in {KEY_VARIABLE}, or leave out --host."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, settings.port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {settings.port} of {host}: {str(error).partition(' (')[0]}. "
            "Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening
