"""Ordinary spacing for corpora that were split into tokens."""

import re

_NEEDLESS_SPACE = re.compile(
    r" (?:(?=[,.;:!?)\]”—]|’(?![^\W\d])|(?:['’](?:s|ll|d|re|ve|m|t)|n['’]t)\b|- )|(?<=[(\[‘“—] )|(?<= - ))"
)


def detokenize(text: str) -> str:
    text = re.sub(r'" ([^"\n]{1,2000}) "', r'"\1"', text)
    return _NEEDLESS_SPACE.sub("", text)
