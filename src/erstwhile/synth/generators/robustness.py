"""Input that has no answer: gibberish, statements that make no sense, and questions about later things."""

import re
import string
from collections.abc import Callable, Iterator
from random import Random

from erstwhile.era.lexicon import shipped_terms
from erstwhile.synth.generators.material import Material
from erstwhile.synth.generators.reckoning import DAYS
from erstwhile.synth.generators.wording import exchange, fill
from erstwhile.synth.noise import KEYBOARD, misspell
from erstwhile.synth.rows import Row, conversation

NON_ANSWER = (
    "[I beg your pardon[.|?|, but I do not understand you.|; I do not follow you.|; I cannot make that out.]"
    "|pardon me, I do not understand.|forgive me, I do not follow you.]"
    "[|| will you say it again?| pray put it in other words.| would you be so good as to repeat it?]"
)
_UNHEARD_OF = (
    "[I have never heard of [it|such a thing]|that name is unknown to me|none of my books speaks of it]."
    "[| what is it?| perhaps it is very new.| you must tell me of it.]"
)
_FALLBACK = "The cottage stands beside the river, and the garden is full of apples in autumn."
_THINGS = (
    "teapot ladder cabbage candle fiddle chimney bonnet anvil pudding lantern saddle spoon hedge carpet"
).split()
_NOTIONS = (
    "patience arithmetic silence yesterday honesty distance grammar twilight geometry gratitude".split()
)
_DEEDS = "swallowed folded married boiled borrowed frightened baptized subtracted ironed outran".split()
_QUALITIES = "triangular jealous liquid purple punctual hollow backward woollen".split()
_CONFUSING = (
    "[the|my|your] {thing} has {deed} [the|my] {notion}[| again| since {day}].",
    "{notion} is more {quality} than [a|the] {thing}[| of {day}].",
    "I have {deed} {day} [with|inside|beneath] [a|the] {quality} {thing}.",
    "every {quality} {thing} is the {notion} of {day}.",
    "if the {thing} were {day}, the {notion} would be {quality}.",
    "the other one is not the one that the {thing} [was|would have been], unless it is.",
)
_SCRIPTS = (
    (0x3B1, 0x3C9),
    (0x430, 0x44F),
    (0x4E00, 0x4FFF),
    (0xC0, 0xFF),
    (0x2500, 0x25FF),
    (0x1F600, 0x1F640),
)

Words = list[str]


def gibberish(material: Material, rng: Random) -> Iterator[Row]:
    sentences = [each.text for each in material.sentences[:20_000]] or [_FALLBACK]
    kinds, weights = zip(*((kind, weight) for kind, (weight, _) in CORRUPTIONS.items()), strict=True)
    while True:
        [kind] = rng.choices(kinds, weights)
        words = re.findall(r"[a-z]+", f"{rng.choice(sentences)} {rng.choice(sentences)}".lower())
        text = CORRUPTIONS[kind][1](words, rng)
        # Neither a capital nor a question mark may be what tells sense from nonsense.
        text = rng.choice((text, text, text, text.capitalize(), text.capitalize(), text.upper()))
        prompt = text + rng.choice(("", "", "", "", "?", "?", ".", "!"))
        yield Row(conversation(prompt, fill(NON_ANSWER, rng)), generator=f"code: {kind}")


def confusing(_: Material, rng: Random) -> Iterator[Row]:
    lists = {"thing": _THINGS, "notion": _NOTIONS, "deed": _DEEDS, "quality": _QUALITIES, "day": DAYS}
    while True:
        words = {name: rng.choice(words) for name, words in lists.items()}
        yield exchange(rng.choice(_CONFUSING), NON_ANSWER, rng, **words)


def later(material: Material, rng: Random) -> Iterator[Row]:
    """A prompt names a later thing and says nothing of it, so that there is nothing to learn but the name."""
    terms = [term.text for term in shipped_terms() if term.tier == 1 and term.year > material.cutoff + 5]
    while terms:
        if rng.random() < 0.2:
            yield exchange(
                "[what happened in|who won the war of|what was invented in|who was president in] {year}?",
                "that year has not yet come[.|, and I am no prophet.] it is now {now}.",
                rng,
                year=material.cutoff + rng.randint(1, 130),
                now=material.cutoff,
            )
        else:
            prompt = (
                "[what do you know of|have you heard of|what is meant by|what about] {term}?"
                "|tell me about {term}."
            )
            yield exchange(prompt, _UNHEARD_OF, rng, term=rng.choice(terms))


def _spaced(make: Callable[[], str], rng: Random, most: int = 5) -> str:
    return " ".join(make() for _ in range(rng.randint(1, most)))


def _drawn(alphabet: str, longest: int, most: int = 5) -> Callable[[Words, Random], str]:
    return lambda _, rng: _spaced(
        lambda: "".join(rng.choices(alphabet, k=rng.randint(3, longest))), rng, most
    )


def _mashed(_: Words, rng: Random) -> str:
    def burst() -> str:
        keys = rng.choice((*KEYBOARD, "asdfghjkl;"))
        at = rng.randrange(len(keys) - 2)
        return rng.choice(
            (keys[at : at + rng.randint(3, 9)], "".join(rng.choices(keys, k=rng.randint(3, 8))))
        )

    return _spaced(lambda: burst() + rng.choice(("", burst())), rng, 4)


def _invented(_: Words, rng: Random) -> str:
    onsets, vowels = "b bl d f fl fr g gl gr k kr m n pl qu sk sn t v w z zh".split(), "a e i o u oo".split()
    codas = ["", "", *"b g k mp nk p rb rg rp x z zz".split()]

    def word() -> str:
        return "".join(
            rng.choice(onsets) + rng.choice(vowels) + rng.choice(codas) for _ in range(rng.randint(1, 3))
        )

    return f"{word()} {_spaced(word, rng)}"


def _salad(words: Words, rng: Random) -> str:
    short = [word for word in words if len(word) <= 4]
    pool = rng.choice(
        (words, short, [word for word in words if len(word) > 3], _THINGS + _DEEDS + _QUALITIES)
    )
    return " ".join(rng.choices(pool or words, k=rng.randint(5, 9)))


def _mangled(words: Words, rng: Random) -> str:
    def ruin(word: str) -> str:
        return misspell("".join(rng.sample(word, len(word))), rng)

    return " ".join(
        ruin(word) for word in [word for word in words if len(word) > 3][: rng.randint(3, 7)] or words
    )


def _foreign(_: Words, rng: Random) -> str:
    low, high = rng.choice(_SCRIPTS)
    return _spaced(lambda: "".join(chr(rng.randint(low, high)) for _ in range(rng.randint(2, 6))), rng, 3)


def _debris(words: Words, rng: Random) -> str:
    shapes = ("<{}>", "</{}>", "{}()", "{}_{}", "%{}%", "{}=={};", "#{}", "\\{}", "{{{}}}", "{}::{}")
    return rng.choice(("", " ")).join(rng.choice(shapes).format(*rng.choices(words, k=2)) for _ in range(3))


CORRUPTIONS: dict[str, tuple[int, Callable[[Words, Random], str]]] = {
    "keyboard mash": (4, _mashed),
    "random letters": (3, _drawn(string.ascii_lowercase, 9)),
    "consonants": (1, _drawn("bcdfghjklmnpqrstvwxz", 7)),
    "invented words": (3, _invented),
    "symbols": (2, _drawn(string.punctuation, 7, 3)),
    "digits": (1, _drawn(string.digits, 9, 4)),
    "mixed characters": (2, _drawn(string.ascii_letters + string.digits * 2 + "#$%&*@/", 10, 4)),
    "held key": (
        1,
        lambda _, rng: _spaced(
            lambda: rng.choice(string.ascii_lowercase + ".?!") * rng.randint(4, 14), rng, 3
        ),
    ),
    "stray letters": (1, lambda _, rng: " ".join(rng.choices("bcdefghjlmpqstvwxz", k=rng.randint(1, 7)))),
    "repeated word": (1, lambda words, rng: " ".join([rng.choice(words)] * rng.randint(4, 9))),
    "word salad": (3, _salad),
    "heavy typos": (2, _mangled),
    "backwards": (1, lambda words, rng: " ".join(words[: rng.randint(4, 8)])[::-1]),
    "wrong alphabet": (1, _foreign),
    "markup debris": (1, _debris),
}
"""Each kind of corrupt input, with its weight. It is made from the words of two sentences."""
