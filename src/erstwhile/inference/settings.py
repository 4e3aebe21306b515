"""How text is sampled."""

from pydantic import Field

from erstwhile.settings import Settings


class Sampling(Settings):
    max_tokens: int = Field(200, ge=1, le=1_000_000)
    """The most tokens to write."""
    temperature: float = Field(0.8, ge=0)
    """Zero always takes the likeliest token."""
    top_k: int = Field(0, ge=0)
    """Choose among this many of the likeliest tokens. Zero sets no limit."""
    top_p: float = Field(0.95, gt=0, le=1)
    """Choose among the likeliest tokens that together have this probability."""
    min_p: float = Field(0.0, ge=0, le=1)
    """Leave out tokens with less than this share of the likeliest one's probability."""
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    """Above one, tokens that the text has already become less likely."""
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    """Taken from the logit of each token that has been written."""
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    """The same, for each time that it has been written."""
    seed: int | None = Field(None, ge=0, lt=2**63)
    """The same seed gives the same text."""
    stop: tuple[str, ...] = ()
    """End before any of these strings."""
