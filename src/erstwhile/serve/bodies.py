"""What clients send. Unknown fields are ignored, and those that ask for the impossible are refused."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)
from starlette.requests import Request

from erstwhile.inference.interface import Message
from erstwhile.inference.settings import Sampling
from erstwhile.serve.errors import Refusal

MOST_TEXTS, MOST_ITEMS, MOST_MESSAGES = 128, 256, 4096
MOST_ALTERNATIVES, MOST_STOPS, LONGEST_STOP = 20, 16, 256
LONGEST_SURPRISE = 10_000

Ids = Annotated[list[StrictInt], Field(min_length=1, fail_fast=True)]


class Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


B = TypeVar("B", bound=Body)


async def parse(request: Request, kind: type[B]) -> B:
    try:
        return kind.model_validate_json(await request.body())
    except ValidationError as invalid:
        raise _refusal(invalid) from None


def _refusal(invalid: ValidationError) -> Refusal:
    error = invalid.errors(include_input=False)[0]
    where = ".".join(map(str, error["loc"]))
    return Refusal(
        f"{where or 'The body'}: {error['msg'].removeprefix('Value error, ')}.", param=where or None
    )


class Turn(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: str

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise ValueError("this model reads only text")
        return "\n".join(part["text"] for part in content)


Turns = Annotated[list[Turn], Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True)]


def as_messages(turns: Turns) -> list[Message]:
    return [{"role": turn.role, "content": turn.content} for turn in turns]


class StreamOptions(Body):
    include_usage: bool = False


class Writing(Body):
    max_tokens: int | None = Field(None, ge=0)
    temperature: float | None = None
    top_p: float | None = None
    top_k: int = Field(0, ge=-1)
    min_p: float | None = None
    repetition_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    stop: list[Annotated[str, Field(max_length=LONGEST_STOP)]] = Field([], max_length=MOST_STOPS)
    n: int = Field(1, ge=1, le=MOST_TEXTS)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    logit_bias: Any = None

    @field_validator("stop", mode="before")
    @classmethod
    def _listed(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @field_validator("logit_bias", "suffix", mode="before", check_fields=False)
    @classmethod
    def _unsupported(cls, value: Any) -> None:
        if value:
            raise ValueError("this server does not offer it")

    def sampling(self, max_tokens: int, copy: int) -> Sampling:
        """Each of the `n` copies of a prompt takes the next seed."""
        given = self.model_dump(include=set(Sampling.model_fields), exclude_none=True)
        given |= {"max_tokens": max_tokens, "top_k": max(0, self.top_k)}
        if self.top_p == 0:
            given |= {"top_p": 1, "top_k": 1}
        if self.seed is not None:
            given["seed"] = (self.seed + copy) % 2**63
        try:
            return Sampling.model_validate(given)
        except ValidationError as invalid:
            raise _refusal(invalid) from None


class Completion(Writing):
    prompt: list[str | Ids] = Field(min_length=1, max_length=MOST_TEXTS, fail_fast=True)
    echo: bool = False
    logprobs: int | None = Field(None, ge=0, le=MOST_ALTERNATIVES)
    suffix: Any = None
    best_of: int = 1

    @field_validator("prompt", mode="before")
    @classmethod
    def _batched(cls, prompt: Any) -> Any:
        several = isinstance(prompt, list) and not (prompt and isinstance(prompt[0], int))
        return prompt if several else [prompt]

    @model_validator(mode="after")
    def _within_reach(self) -> Self:
        if self.best_of > self.n:
            raise ValueError("this server does not offer best_of")
        if len(self.prompt) * self.n > MOST_TEXTS:
            raise ValueError(f"a request may ask for {MOST_TEXTS} texts in all")
        return self


class ResponseFormat(Body):
    type: Literal["text"] = "text"


class ChatCompletion(Writing):
    messages: Turns
    max_completion_tokens: int | None = Field(None, ge=0)
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MOST_ALTERNATIVES)
    response_format: ResponseFormat = ResponseFormat()
    tool_choice: Literal["none", "auto"] = "none"


class Tokenizing(Body):
    texts: list[str] = Field([], max_length=MOST_ITEMS, fail_fast=True)
    messages: Turns | None = None


class GivenSpan(Body):
    ids: Ids
    first: int = 1


class Scoring(Body):
    spans: list[GivenSpan] = Field(max_length=MOST_ITEMS, fail_fast=True)


class Surprise(Body):
    text: str = Field(max_length=LONGEST_SURPRISE)


class Searching(Body):
    query: str = Field(max_length=2000)
    any_word: bool = False
    limit: int = Field(10, ge=1, le=50)
