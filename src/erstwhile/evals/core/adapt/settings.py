"""The settings of `core adapt`."""

from pydantic import Field

from erstwhile.era.settings import EraSettings
from erstwhile.evals.core.settings import BundleSettings
from erstwhile.synth.engine.settings import CallSettings


class AdaptSettings(BundleSettings):
    cutoff: int = Field(ge=1, le=2200)
    """Items that need knowledge from after this year are removed."""
    judge: str | None = None
    """A model that reads each item which the detector passed, and answers new items to check them."""
    writer: str | None = None
    """A model that writes replacements and restyles the prose."""
    refill_below: int = Field(1300, ge=0)
    """A task with fewer items than this is refilled to its first size."""
    least_items: int = Field(20, ge=1)
    """A task that is left with fewer is dropped."""
    least_share: float = Field(0.1, ge=0, le=1)
    """So is one that keeps less than this share of its own items."""
    anachronisms: EraSettings = EraSettings()
    calls: CallSettings = CallSettings()
