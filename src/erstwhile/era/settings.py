"""The settings of the anachronism detector."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from erstwhile.settings import Settings


class EraSettings(Settings):
    rule: Literal["evidence", "tiers", "banned", "off"] = "evidence"
    """`evidence` weighs terms, years and word odds, and cuts passages. `tiers` drops a document for one
    tier 1 term, two of tier 2, or one of tier 2 beside one of tier 3. `banned` drops it for a tier 1 term."""
    strictness: float = Field(0, ge=-20, le=20)
    """Higher catches more later text and loses more period text; docs/anachronisms.md has the curve."""
    statistics: bool = True
    """Weigh how modern each passage's words are, beside the terms and years in it."""
    lexicon: bool = True
    """Use the shipped dated lexicon. Without it, only your own terms count."""
    terms: dict[str, Annotated[int, Field(ge=1, le=9999)]] = Field(default_factory=dict)
    """Your own terms, each with the first year in which it could be written."""
    banned: tuple[str, ...] = ()
    """Your own terms that are too late for any cutoff."""
    term_files: tuple[Path, ...] = ()
    """Files of your own terms: a plain banned list, or a table with columns term, year and tier."""
    allow: tuple[str | int, ...] = ()
    """Words, phrases and years that are never evidence."""
    census: Path | None = None
    """A file from `corpus census`. Words that your own corpus often uses are not held against a passage."""
    plant: int = Field(0, ge=0, le=10_000)
    """Plant this many later passages in a sample of the kept text, and report how many are caught."""
