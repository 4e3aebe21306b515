"""Where a server listens, and how much it takes on."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from erstwhile.settings import Settings


class ServeSettings(Settings):
    host: str = "127.0.0.1"
    """Any address but loopback needs a key, in ERSTWHILE_API_KEY."""
    port: int = Field(8000, ge=0, le=65535)
    """Zero takes any that is free."""
    name: str | None = None
    """What the model is called. By default, as its folder is."""
    corpus: Path | None = None
    """A corpus for the page to search."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    batch: int | None = Field(None, ge=1)
    """The most texts written at once: by default 64 on a CPU and 256 on a GPU."""
    queue: int = Field(256, ge=0)
    """How many more may wait."""
    max_tokens: int = Field(4096, ge=1, le=1_000_000)
    """The most that a request may ask to have written in one text."""
    max_prompt_tokens: int = Field(8192, ge=1)
    """The longest prompt or text to score. A model's whole context is allowed in any case."""
    max_body_mb: float = Field(2.0, gt=0)
