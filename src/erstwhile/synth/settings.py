"""The settings of chat data that is made with no model."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from erstwhile.artifacts import Manifest
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.era.settings import EraSettings
from erstwhile.settings import Settings

Category = Literal[
    "passages", "quotations", "authors", "scripture", "arithmetic", "calendar", "measures",
    "memory", "greeting", "year", "later", "unclear", "gibberish", "confusing",
]  # fmt: skip


class ScreenSettings(Settings):
    anachronisms: EraSettings = EraSettings()
    evaluation: tuple[Path, ...] = ()
    """Files or folders of evaluation items. A row that repeats one is dropped."""

    def screening_of(self, corpus: Manifest) -> "ScreenSettings":
        """The terms that a corpus's build banned or allowed hold for its rows, unless they are set here."""
        built = EraSettings.model_validate(corpus.settings.get("anachronisms", {}))
        terms = {name: getattr(built, name) for name in ("terms", "banned", "allow")}
        own = {name: getattr(self.anachronisms, name) for name in self.anachronisms.model_fields_set}
        return ScreenSettings(anachronisms=EraSettings(**terms | own), evaluation=self.evaluation)


class ExtractSettings(Settings):
    longest_reply: int = Field(3000, ge=1)
    """In characters. A longer reply is dropped, never cut short."""
    most_exchanges: int = Field(6, ge=1)
    """The most exchanges in one conversation."""


class GenerateSettings(Settings):
    rows: int = Field(20_000, ge=1, le=10_000_000)
    """How many rows to make. A category that runs out of new ones gives fewer."""
    seed: int = 0
    """The same seed gives the same rows."""
    weights: dict[Category, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Changes to the categories' shares, which by default add up to 100. 0 leaves one out."""
    robustness: bool = True
    """Make the rows of gibberish and of confusing statements, which earn a non-answer."""
    several_turns: float = Field(0.2, ge=0, le=1)
    """The share of rows that follow an unrelated exchange, so that a model learns to change the subject."""


class MergeSettings(Settings):
    roleplay: bool = False
    """Keep the rows in which the model plays a character."""
    system: bool = True
    """Keep system turns."""
    modern_model: bool = False
    """Record that a modern model wrote some of the rows that come with no manifest."""
    allow_later: bool = False
    """Accept a set that was made for a later cutoff. The model card will say so."""
    read: ReadSettings = ReadSettings()


class ChatSettings(ScreenSettings):
    qa: bool = True
    """Extract the questions and answers of catechisms and school books."""
    dialogue: bool = False
    """Extract the dialogue of plays and novels, whose speakers are characters."""
    imports: tuple[Path, ...] = ()
    """Other sets of chat data to merge in."""
    extract: ExtractSettings = ExtractSettings()
    generate: GenerateSettings | None = GenerateSettings()
    merge: MergeSettings = MergeSettings()
