"""The settings of `export`."""

from typing import Literal

from pydantic import Field

from erstwhile.settings import Settings

Format = Literal["gguf", "ollama", "hub"]
Precision = Literal["f16", "q8_0", "f32"]


class ExportSettings(Settings):
    formats: tuple[Format, ...] = Field(("gguf",), min_length=1)
    """What a recipe writes: "gguf" (a file), "ollama" or "hub" (a folder for the Hugging Face hub)."""
    precision: Precision = "f16"
    """Of a GGUF file's matrices. q8_0 is 8 bits a weight."""
    name: str | None = Field(None, min_length=1, max_length=96)
    """What other programs call the model. By default "erstwhile" and its cutoff."""
    license: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9.-]*$")
    """As the hub spells it, such as "mit" or "cc-by-4.0"."""
