"""How a model is called, and what a task is asked to make."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from erstwhile.settings import Settings
from erstwhile.synth.settings import ScreenSettings


class CallSettings(Settings):
    concurrency: int = Field(16, ge=1, le=1024)
    """The most requests under way at once."""
    retries: int = Field(6, ge=0, le=100)
    """How often a request is sent again after a rate limit, a time-out or a malformed reply."""
    timeout: float = Field(300, gt=0)
    """Seconds to wait for a reply."""
    attempts: int = Field(2, ge=1, le=100)
    """How many replies to try before an item counts as rejected."""
    price_in: float = Field(0, ge=0)
    """Dollars for a million tokens of prompt."""
    price_out: float = Field(0, ge=0)
    """Dollars for a million tokens of reply."""
    max_dollars: float | None = Field(None, gt=0)
    """Stop before the cache's replies from this model would cost more than this in all."""
    max_spent_tokens: int | None = Field(None, ge=1)
    """The same cap, in tokens of prompt and reply together."""
    sample: int = Field(16, ge=1)
    """This many items are done first, to estimate the rest."""
    model_cutoff: int | None = Field(None, ge=1, le=2200)
    """Declare that a model with no manifest knows nothing after this year. Otherwise it counts as modern."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where a local model runs."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """More fields for each request to a server, such as { reasoning_effort = "low" }."""
    omit: tuple[Literal["seed", "temperature"], ...] = ()
    """Fields that the server does not take."""
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """What the server calls the limit on a reply's length."""

    @model_validator(mode="after")
    def _cap_has_prices(self) -> Self:
        if self.max_dollars and not (self.price_in or self.price_out):
            raise ValueError(
                "a cap in dollars needs the model's prices. Give price_in and price_out, each in dollars "
                "for a million tokens, or cap max_spent_tokens instead."
            )
        return self


class SynthSettings(ScreenSettings):
    count: int | None = Field(None, ge=1, le=100_000_000)
    """How many items to try. By default 1,000 passages or new questions, or every row or document."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the passages, and the model's sampling."""
    cutoff: int | None = Field(None, ge=1, le=2200)
    """The year that the output is held to. By default, the input's."""
    categories: tuple[str, ...] = ()
    """Only these of the task's categories."""
    passage_words: int | None = Field(None, ge=5, le=20_000)
    """The length of a passage, instead of the task's."""
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply, instead of the task's."""
    min_grade: float = Field(0, ge=0, le=100)
    """In grading, drop the rows and documents that score less."""
    calls: CallSettings = CallSettings()
