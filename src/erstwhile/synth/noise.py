"""Seeded noise: an ordinary question as people really type it. Its meaning and its numbers survive."""

import re
from collections.abc import Callable
from dataclasses import replace
from random import Random

from erstwhile.synth.rows import GIBBERISH, Row

KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_WORD = re.compile(r"[A-Za-z]{3,}")
# A mark inside a number, as in 1,000.5, or an operator between two, is part of the question.
_PUNCTUATION = re.compile(r"[?!\"“”'’;]|(?<!\d)[.,:]|[.,:](?!\d)")
_SMALL_WORD = re.compile(r"\b(?:the|an?|is|are|do|does|did|of|please) (?=[A-Za-z])", re.IGNORECASE)
_CASUAL = {
    "what is": ("whats", "what's", "wats", "wat is"),
    "who is": ("whos", "who's"),
    "where is": ("wheres", "where's"),
    "how is": ("hows", "how's"),
    "it is": ("its", "it's"),
    "i am": ("im", "i'm"),
    "do not": ("dont", "don't"),
    "cannot": ("cant", "can't"),
    "want to": ("wanna",),
    "going to": ("gonna",),
    "give me": ("gimme",),
    "because": ("cos", "cuz"),
    "please": ("pls", "plz"),
    "thank you": ("thx", "thanks", "ty"),
    "about": ("bout", "abt"),
    "what": ("wat", "wut", "wot"),
    "why": ("y", "how come"),
    "your": ("ur", "yr"),
    "you": ("u", "ya"),
    "are": ("r",),
    "and": ("n", "&"),
    "the": ("teh", "da"),
}
_CASUAL_PHRASE = re.compile(rf"\b(?:{'|'.join(_CASUAL)})\b", re.IGNORECASE | re.ASCII)
_OPENERS = (
    *("hey", "hey,", "hi,", "so", "so,", "ok", "ok so", "okay", "um", "uh", "hmm", "yo", "well", "oh and"),
    *("quick question,", "just wondering", "i was wondering", "btw", "sorry but", "right so", "like"),
    *("dude", "mate,", "any idea", "do u know", "can u tell me", "i wanna know", "listen", "alright"),
)
_CLOSERS = ("pls", "please", "thx", "thanks", "lol", "then", "anyway", "again", "mate", "btw", "tho", ":)")
_ONLY_PLAIN = 0.3
"""The share that only lose capitals and marks. Most gibberish has none, and that must not be its sign."""
_ENDINGS = ("", "", "", "", "", ".", "??", "???", "!", "?!", "...", " ?")


def noisy(row: Row, seed: int, rate: float) -> Row:
    """The row with noise in about `rate` of the user's turns. The same row and seed give the same noise."""
    if row.category == GIBBERISH or not rate:
        return row
    rng = Random(f"{seed} {row.prompts}")
    messages = [
        message | {"content": add_noise(message["content"], rng)}
        if message["role"] == "user" and rng.random() < rate
        else message
        for message in row.messages
    ]
    return replace(row, messages=messages)


def add_noise(text: str, rng: Random) -> str:
    """Faults come together as they do in life: whoever drops the capitals mostly drops the marks too."""
    changed = text
    for fault, chance in _FAULTS if rng.random() > _ONLY_PLAIN else ():
        if rng.random() < chance:
            changed = fault(changed, rng)
    if changed == text:
        changed = _unpunctuated(text, rng).lower()
    return changed if changed.strip() else text


def misspell(word: str, rng: Random) -> str:
    """One slip of the fingers, past the first letter."""
    if len(word) < 3:
        return word
    at = rng.randrange(1, len(word))
    swap = min(at, len(word) - 2)
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    return rng.choice(
        [
            word[:swap] + word[swap + 1] + word[swap] + word[swap + 2 :],
            head + tail,
            head + letter * 2 + tail,
            head + (rng.choice("aeiou") if letter in "aeiou" else _neighbour(letter, rng)) + tail,
            head + _neighbour(letter, rng) + tail,
        ]
    )


def _neighbour(letter: str, rng: Random) -> str:
    for keys in KEYBOARD:
        if (at := keys.find(letter.lower())) >= 0:
            return rng.choice(keys[max(0, at - 1) : at] + keys[at + 1 : at + 2])
    return letter


def _at_some(
    pattern: re.Pattern[str], change: Callable[[str], str], text: str, count: int, rng: Random
) -> str:
    found = list(pattern.finditer(text))
    for match in sorted(rng.sample(found, min(count, len(found))), key=lambda match: -match.start()):
        text = text[: match.start()] + change(match[0]) + text[match.end() :]
    return text


def _typos(text: str, rng: Random) -> str:
    most = min(4, 1 + text.count(" ") // 2)
    return _at_some(_WORD, lambda word: misspell(word, rng), text, rng.randint(1, most), rng)


def _casual(text: str, rng: Random) -> str:
    return _at_some(_CASUAL_PHRASE, lambda phrase: rng.choice(_CASUAL[phrase.lower()]), text, 3, rng)


def _word_dropped(text: str, rng: Random) -> str:
    return _at_some(_SMALL_WORD, lambda _: "", text, 1, rng)


def _spacing(text: str, rng: Random) -> str:
    return _at_some(re.compile(r"(?<=[a-z]) (?=[a-z])"), lambda _: rng.choice(("", "  ")), text, 1, rng)


def _opener(text: str, rng: Random) -> str:
    return f"{rng.choice(_OPENERS)} {text[:1].lower()}{text[1:]}"


def _closer(text: str, rng: Random) -> str:
    return f"{text.rstrip('.?! ')} {rng.choice(_CLOSERS)}"


def _ending(text: str, rng: Random) -> str:
    return text.rstrip(".?! ") + rng.choice(_ENDINGS)


def _unpunctuated(text: str, _rng: Random) -> str:
    return _PUNCTUATION.sub("", text)


def _case(text: str, rng: Random) -> str:
    return rng.choices((text.lower(), text.upper(), text.title()), (18, 1, 1))[0]


_FAULTS: tuple[tuple[Callable[[str, Random], str], float], ...] = (
    (_casual, 0.3),
    (_word_dropped, 0.15),
    (_typos, 0.4),
    (_spacing, 0.1),
    (_opener, 0.2),
    (_closer, 0.1),
    (_unpunctuated, 0.35),
    (_ending, 0.4),
    (_case, 0.6),
)
