"""What an extractor finds in one text."""

from typing import NamedTuple

from erstwhile.synth.rows import Rejection


class Found(NamedTuple):
    """Turns that alternate from the user's, and the spans of the text that they were taken from."""

    turns: list[str]
    spans: list[tuple[int, int]]
    rejection: Rejection | None = None
