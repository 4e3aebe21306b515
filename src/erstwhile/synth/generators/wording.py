"""Variety from little text: templates with alternatives, and numbers in words."""

import re
from collections.abc import Callable, Iterator
from random import Random

from erstwhile.synth.generators.material import Material
from erstwhile.synth.rows import Row, conversation

Generator = Callable[[Material, Random], Iterator[Row]]
"""Yields rows at random, with repeats, for as long as it is asked or has matter."""

_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_SENTENCE_START = re.compile(r"(?:^|(?<=[.?!] ))[a-z]")
_UNITS = (
    "nought one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()


def fill(template: str, rng: Random, **values: object) -> str:
    """Choose one of each `[a|b]`, innermost first, then put in the `{values}`, which stay as they are."""
    template = f"[{template}]"
    while "[" in template:
        template = _CHOICE.sub(lambda found: rng.choice(found[1].split("|")), template)
    text = _SENTENCE_START.sub(lambda found: found[0].upper(), template).format(**values)
    return text[:1].upper() + text[1:]


def exchange(prompt: str, reply: str, rng: Random, **values: object) -> Row:
    return Row(conversation(fill(prompt, rng, **values), fill(reply, rng, **values)))


def in_words(number: int) -> str:
    if number < 20:
        return _UNITS[number]
    if number < 100:
        return _TENS[number // 10 - 2] + (f"-{_UNITS[number % 10]}" if number % 10 else "")
    if number < 1000:
        return f"{_UNITS[number // 100]} hundred" + (f" and {in_words(number % 100)}" if number % 100 else "")
    return f"{number:,}"


def numerals(rng: Random, **numbers: int) -> dict[str, str]:
    """All in words or all in figures."""
    spelled = rng.random() < 0.5
    return {name: in_words(number) if spelled else f"{number:,}" for name, number in numbers.items()}


def ordinal(number: int) -> str:
    if number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    words = in_words(number)
    if number > 20 and number % 10:
        return f"{words.rpartition('-')[0]}-{_ORDINALS[number % 10 - 1]}"
    return f"{words[:-1]}ieth" if words.endswith("y") else f"{words}th"
