"""The one set-up of a client for an OpenAI-compatible server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from erstwhile.errors import UserError
from erstwhile.inference.interface import RequestFailed

if TYPE_CHECKING:
    import openai

KEY_VARIABLE = "ERSTWHILE_API_KEY"


class Endpoint(NamedTuple):
    client: "openai.OpenAI"
    model: str
    address: str
    listing: dict[str, Any]
    """What the server says of the model."""


def is_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _key_for(host: str) -> str:
    """OpenAI's key goes only where its own client would send it."""
    theirs = host == urlsplit(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com").netloc
    return os.environ.get(KEY_VARIABLE) or (theirs and os.environ.get("OPENAI_API_KEY")) or "none"


def connect(address: str, *, retries: int = 6, timeout: float = 600.0) -> Endpoint:
    """`address` may end in #name, to choose among a server's models."""
    import openai

    try:
        parts = urlsplit(address)
        if not parts.hostname or parts.port == 0 or parts.username or parts.query:
            raise ValueError
    except ValueError:
        raise UserError(
            f"An address is like http://127.0.0.1:8000/v1, with #name if it has several models. "
            f"A key goes in {KEY_VARIABLE}."
        ) from None
    path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
    base, name = f"{parts.scheme}://{parts.netloc}{path or '/v1'}", parts.fragment
    client = openai.OpenAI(
        base_url=base, api_key=_key_for(parts.netloc), max_retries=retries, timeout=timeout
    )
    with reporting(base):
        try:
            # A mistyped address should not be tried for long.
            answer: Any = client.with_options(max_retries=min(retries, 2)).get("/models", cast_to=object)
            listed = {str(entry["id"]): entry for entry in answer["data"]}
        except (openai.NotFoundError, TypeError, KeyError):
            listed = {}
    if not name and len(listed) != 1:
        offered = f"offers {', '.join(sorted(listed)[:12])}" if listed else "lists no models"
        raise UserError(f"{base} {offered}. Check the address, and name one: {base}#NAME.")
    name = name or next(iter(listed))
    return Endpoint(client, name, base, listed.get(name, {}))


@contextmanager
def reporting(address: str) -> Iterator[None]:
    """What the client's own retries could not mend becomes an error that a user can read."""
    import openai

    try:
        yield
    except (openai.AuthenticationError, openai.PermissionDeniedError):
        raise RequestFailed(f"{address} did not accept the key. Put its key in {KEY_VARIABLE}.") from None
    except openai.APIConnectionError as error:
        cause = str(error.__cause__ or error)
        raise RequestFailed(f"{address} does not answer ({cause}). Check it, and run this again.") from None
    except openai.APIError as error:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        status = f" with status {error.status_code}" if isinstance(error, openai.APIStatusError) else ""
        cause = str(said or error)
        for key in filter(None, map(os.environ.get, (KEY_VARIABLE, "OPENAI_API_KEY"))):
            cause = cause.replace(key, "[the key]")
        cause = cause[:300].rstrip(".")
        raise RequestFailed(f"{address} failed{status}: {cause}. Mend that, and run this again.") from error
