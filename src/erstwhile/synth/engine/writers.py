"""One request to a model, at an address or on this machine, from any number of threads."""

from typing import Any, NamedTuple, Protocol

from erstwhile.artifacts import Vintage, fingerprint
from erstwhile.inference.client import connect, is_address, reporting
from erstwhile.inference.interface import Prompt, RequestFailed
from erstwhile.inference.opening import open_model
from erstwhile.inference.remote import ServedModel
from erstwhile.inference.settings import Sampling
from erstwhile.synth.engine.settings import CallSettings

TOKENS_AROUND_A_MESSAGE, TOKENS_AROUND_A_PROMPT = 8, 64


class Request(NamedTuple):
    prompt: Prompt
    max_tokens: int
    temperature: float
    seed: int

    @property
    def most_tokens_in(self) -> int:
        """No token is shorter than a byte."""
        texts = [self.prompt] if isinstance(self.prompt, str) else [turn["content"] for turn in self.prompt]
        return TOKENS_AROUND_A_PROMPT + sum(len(text.encode()) + TOKENS_AROUND_A_MESSAGE for text in texts)


class Written(NamedTuple):
    text: str | None
    """None for a malformed reply."""
    cut_off: bool
    tokens_in: int
    tokens_out: int


class RefusedError(Exception):
    """The server will not take this one request, as when it is too long."""


class Writer(Protocol):
    name: str
    identity: str
    vintage: Vintage

    def write(self, request: Request) -> Written: ...


def open_writer(model: str, settings: CallSettings) -> Writer:
    return RemoteWriter(model, settings) if is_address(model) else LocalWriter(model, settings)


class RemoteWriter:
    def __init__(self, address: str, settings: CallSettings) -> None:
        self._endpoint = endpoint = connect(address, retries=settings.retries, timeout=settings.timeout)
        self.name, self.identity = endpoint.model, f"{endpoint.model} at {endpoint.address}"
        self._settings, self.vintage = settings, Vintage()
        if "erstwhile" in endpoint.listing:
            served = ServedModel(endpoint)
            self.vintage, self.identity = served.vintage, f"{self.identity} ({served.fingerprint[:8]})"
        if settings.fields:
            self.identity += f" with fields {fingerprint(settings.fields)[:8]}"

    def write(self, request: Request) -> Written:
        """The client itself waits out rate limits, time-outs and a server's errors."""
        client, is_text = self._endpoint.client, isinstance(request.prompt, str)
        settings = self._settings
        asked: dict[str, Any] = {
            name: getattr(request, name) for name in {"seed", "temperature"} - {*settings.omit}
        }
        asked |= {"model": self._endpoint.model, "prompt" if is_text else "messages": request.prompt}
        asked["extra_body"] = settings.fields | {settings.limit_field: request.max_tokens}
        create: Any = (client.completions if is_text else client.chat.completions).with_raw_response.create
        try:
            with reporting(self._endpoint.address):
                return _parsed(create(**asked).http_response, request)
        except RequestFailed as error:
            if getattr(error.__cause__, "status_code", None) not in (400, 413, 422):
                raise
            raise RefusedError(str(error).partition(" failed ")[2].rpartition(" Mend ")[0]) from None


def _parsed(response: Any, request: Request) -> Written:
    """A reply that does not say what it cost counts as the most that it could have."""
    text, cut_off, usage = None, False, (request.most_tokens_in, request.max_tokens)
    try:
        body = response.json()
        stated: list[Any] = [
            (body.get("usage") or {}).get(f"{side}_tokens") for side in ("prompt", "completion")
        ]
        usage = (stated[0], stated[1]) if all(type(count) is int for count in stated) else usage
        choice = body["choices"][0]
        cut_off = choice.get("finish_reason") == "length"
        text = choice["text"] if isinstance(request.prompt, str) else choice["message"]["content"]
        if text is None and (
            cut_off or choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal")
        ):
            text = ""
        text = text.encode(errors="ignore").decode()
    except (ValueError, LookupError, TypeError, AttributeError):
        text = None
    return Written(text, cut_off, *usage)


class LocalWriter:
    """The model itself gathers the threads' requests into batches."""

    def __init__(self, name: str, settings: CallSettings) -> None:
        self._model = model = open_model(name, settings.device)
        self.name, self.identity, self.vintage = model.name, model.fingerprint, model.vintage

    def write(self, request: Request) -> Written:
        sampling = Sampling(max_tokens=request.max_tokens, temperature=request.temperature, seed=request.seed)
        [reply] = self._model.complete([request.prompt], sampling)
        return Written(reply.text, reply.finish == "length", reply.prompt_tokens, reply.tokens)
