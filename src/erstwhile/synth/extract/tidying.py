"""Turns a book's type into plain text: no italics, no footnote marks, no hyphens from the ends of lines."""

import re
from collections import Counter
from functools import cached_property

_EMPHASIS = re.compile(r"(?<![\w*=])(\*{1,2}|=)(?=[^\s*=])([^*=]{1,900}?)(?<=\S)\1(?![\w*=])")
_UNDERSCORE = re.compile(r"(?<!_)_(?![_{\d])|_(?<![A-Za-z]_)(?<!__)(?=\d)")
_STRAY = re.compile(r"(?<=[a-z.,;?])[*†‡]+(?=[\s.,;]|$)|\[(?:\d{1,3}|[A-Z*])\]|^[*=]+(?=\w)|(?<=[.?])=+$")
_SEE = r"\((?:[Ss]ee|Vide) (?:pp?\.|page|question) [\d, .-]+\)"
_PAGE = re.compile(rf"^\((?:Pg|p|pp|Page|Art)\.? ?[\d, -]+\)\.? |(?<=\.) {_SEE}\.?| {_SEE}")
_LOOSE = re.compile(r"(?<=[\w)\"”]) (?=[?!;:,](?:\s|$|\"|”))")
_WRAPPED = re.compile(
    r"(?<=[a-z,]) ?\n+(?=[a-z])|(?:(?<= the)|(?<= and)|(?<= of)|(?<= in)|(?<= to)|(?<= by))\n+"
)
_HYPHENATED = re.compile(r"\b([A-Za-z]+)-\s?([a-z]{2,})\b")
_COMMON = 3.0
"""On the Zipf scale, on which "thrice" is about 3."""


class Tidier:
    """A book's own spelling tells "sur-render" from "to-day"."""

    def __init__(self, book: str) -> None:
        self._book = book

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(re.findall(r"[a-z]+(?:-[a-z]+)?", self._book.lower()))

    def __call__(self, text: str) -> str:
        text = _STRAY.sub("", _EMPHASIS.sub(r"\2", _UNDERSCORE.sub("", text)))
        text = _LOOSE.sub("", _PAGE.sub("", re.sub(r"[^\S\n]+", " ", text)).replace("\n ", "\n"))
        return _WRAPPED.sub(" ", _HYPHENATED.sub(self._mended, text) if "-" in text else text).strip()

    def _mended(self, found: re.Match[str]) -> str:
        from wordfreq import zipf_frequency

        head, tail = found[1].lower(), found[2]
        if self._counts[head + tail] >= max(1, self._counts[f"{head}-{tail}"]):
            return found[1] + tail
        compound = all(len(part) > 2 and zipf_frequency(part, "en") > _COMMON + 0.7 for part in (head, tail))
        if (
            not compound
            and head != "to"
            and self._counts[f"{head}-{tail}"] < 3
            and zipf_frequency(head + tail, "en")
        ):
            return found[1] + tail
        return found[0] if tail in ("and", "or") else f"{found[1]}-{tail}"
