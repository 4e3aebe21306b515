"""Rows whose answers are computed: arithmetic, the calendar, weights and measures, and the present year."""

from calendar import isleap, monthrange
from collections.abc import Iterator
from datetime import date
from random import Random

from erstwhile.synth.generators.material import Material
from erstwhile.synth.generators.wording import exchange, in_words, numerals, ordinal
from erstwhile.synth.rows import Row

GREGORIAN = 1753
"""The first whole year of the new calendar in Britain and America."""
# Not the calendar module's names, which follow the machine's locale.
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
MONTHS = "January February March April May June July August September October November December".split()

_GOODS = (
    "apples eggs pears marbles sheep candles loaves books nails buttons pence oranges herrings pens".split()
)
_OWNERS = ("a boy", "a farmer", "a grocer", "a carrier", "John", "Thomas", "a pedlar", "a miller")
_MEASURES = (
    ("inches", 12, "a foot", "feet"), ("feet", 3, "a yard", "yards"),
    ("inches", 36, "a yard", "yards"), ("feet", 6, "a fathom", "fathoms"),
    ("yards", 22, "a chain", "chains"), ("yards", 220, "a furlong", "furlongs"),
    ("furlongs", 8, "a mile", "miles"), ("yards", 1760, "a mile", "miles"),
    ("feet", 5280, "a mile", "miles"), ("miles", 3, "a league", "leagues"),
    ("inches", 4, "a hand", "hands"), ("roods", 4, "an acre", "acres"),
    ("acres", 640, "a square mile", "square miles"), ("square feet", 9, "a square yard", "square yards"),
    ("ounces", 16, "a pound avoirdupois", "pounds avoirdupois"),
    ("ounces", 12, "a pound troy", "pounds troy"),
    ("pounds", 14, "a stone", "stone"), ("hundredweight", 20, "a ton", "tons"),
    ("gills", 4, "a pint", "pints"), ("pints", 2, "a quart", "quarts"),
    ("quarts", 4, "a gallon", "gallons"), ("pints", 8, "a gallon", "gallons"),
    ("pecks", 4, "a bushel", "bushels"), ("farthings", 4, "a penny", "pence"),
    ("pence", 12, "a shilling", "shillings"), ("shillings", 20, "a pound sterling", "pounds sterling"),
    ("shillings", 21, "a guinea", "guineas"), ("shillings", 5, "a crown", "crowns"),
    ("seconds", 60, "a minute", "minutes"), ("minutes", 60, "an hour", "hours"),
    ("hours", 24, "a day", "days"), ("days", 7, "a week", "weeks"),
    ("days", 14, "a fortnight", "fortnights"), ("months", 12, "a year", "years"),
    ("years", 100, "a century", "centuries"), ("sheets", 24, "a quire", "quires"),
    ("quires", 20, "a ream", "reams"), ("dozen", 12, "a gross", "gross"),
    ("degrees", 90, "a right angle", "right angles"),
)  # fmt: skip


def arithmetic(_: Material, rng: Random) -> Iterator[Row]:
    while True:
        largest = rng.choice((10, 12, 20, 100))
        a, b, small = rng.randint(2, largest), rng.randint(2, largest), rng.randint(2, 12)
        prompt, reply, numbers = rng.choice(
            (
                (
                    "[what is|how much is|can you tell me] [{a} plus {b}|{a} + {b}|the sum of {a} and {b}]?"
                    "|add {a} [and|to] {b}.|what do {a} and {b} make?",
                    "{a} and {b} [make|are] {c}.",
                    (a, b, a + b),
                ),
                (
                    "[what is|how much is] {a} [minus|less|-] {b}?|[take|subtract] {b} from {a}.",
                    "{b} from {a} leaves {c}.",
                    (a + b, b, a),
                ),
                (
                    "[what is|how much is] {a} [times|multiplied by|x] {b}?|multiply {a} by {b}.",
                    "{a} times {b} [is|makes] {c}.",
                    (a, small, a * small),
                ),
                (
                    "what is {a} divided by {b}?|divide {a} by {b}.|how many times does {b} go into {a}?",
                    "{a} divided by {b} is {c}.",
                    (a * small, small, a),
                ),
                ("what is [twice|the double of] {a}?|double {a}.", "twice {a} is {c}.", (a, 0, 2 * a)),
                ("what is half of {a}?|halve {a}.", "the half of {a} is {c}.", (2 * a, 0, a)),
                ("what is the square of {a}?", "the square of {a} is {c}.", (small, 0, small**2)),
                ("[what|which] number [comes after|follows] {a}?", "after {a} comes {c}.", (a, 0, a + 1)),
                (
                    "which is [greater|larger|more], [{a} or {b}|{b} or {a}]?",
                    "{a} is the greater.",
                    (a + b, b, 0),
                ),
                ("is {a} odd or even?", f"{{a}} is an {('even', 'odd')[a % 2]} number.", (a, 0, 0)),
                (
                    "{owner} has {a} {goods}, and [buys|is given|finds]"
                    " {b} more. How many has he [now|in all]?",
                    "he has {c} {goods}, for {a} and {b} make {c}.",
                    (a, b, a + b),
                ),
                (
                    "if {owner} has {a} {goods} and [sells|loses|gives away] {b}, how many [remain|are left]"
                    "?",
                    "{c} {goods} are left, for {b} from {a} leaves {c}.",
                    (a + b, b, a),
                ),
                (
                    "{a} {goods} are shared equally among {b} [children|men|sisters]. How many has each?",
                    "each has {c} {goods}.",
                    (a * small, small, a),
                ),
            )
        )
        spelled = numerals(rng, **dict(zip("abc", numbers, strict=True)))
        yield exchange(prompt, reply, rng, **spelled, goods=rng.choice(_GOODS), owner=rng.choice(_OWNERS))


def calendar(material: Material, rng: Random) -> Iterator[Row]:
    while True:
        names, unit, whole = rng.choice(((DAYS, "day", "week"), (MONTHS, "month", "year")))
        at, step = rng.randrange(len(names)), rng.randint(2, 6)
        before, this, after, far = (names[(at + shift) % len(names)] for shift in (-1, 0, 1, step))
        month = rng.randint(1, 12)
        days = "twenty-eight days, and twenty-nine in a leap year"
        days = days if month == 2 else f"{in_words(monthrange(GREGORIAN, month)[1])} days"
        name = MONTHS[month - 1]
        choices = [
            (f"[what|which] {unit} [comes after|follows] {this}?", f"{after} [follows|comes after] {this}."),
            (f"[what|which] {unit} [comes before|precedes] {this}?", f"{before} comes before {this}."),
            (f"it is {this}. what will it be in {in_words(step)} {unit}s?", f"it will be {far}."),
            (f"how many days [has {name}|are there in {name}|does {name} have]?", f"{name} has {days}."),
            (
                f"[which is the {ordinal(month)} month[| of the year]?|name the {ordinal(month)} month.]",
                f"{name} is the {ordinal(month)} month.",
            ),
            (f"[name|list|recite] the {unit}s of the {whole}.", f"{', '.join(names[:-1])} and {names[-1]}."),
        ]
        if material.cutoff >= GREGORIAN:
            year = rng.randint(GREGORIAN, material.cutoff)
            day = date(year, month, rng.randint(1, monthrange(year, month)[1]))
            leap = f"yes, {year} was a leap year." if isleap(year) else f"no, {year} was not a leap year."
            choices += [
                (f"was {year} a leap year?", leap),
                (
                    f"[what day of the week was|on what day fell] {name} {day.day}, {year}?",
                    f"it was a {DAYS[day.weekday()]}.",
                ),
            ]
        yield exchange(*rng.choice(choices), rng)


def measures(_: Material, rng: Random) -> Iterator[Row]:
    while True:
        small, size, one, many = rng.choice(_MEASURES)
        count = rng.choice((1, rng.randint(2, 12)))
        spelled = numerals(rng, count=count, total=count * size)
        whole = one if count == 1 else f"{spelled['count']} {many}"
        yield exchange(
            "how many {small} [are there in|are in|make|go to] {whole}?|[reduce|turn] {whole} to {small}.",
            "there are {total} {small} in {whole}.|{total} {small} make {whole}.",
            rng,
            small=small,
            whole=whole,
            total=spelled["total"],
        )


def year(material: Material, rng: Random) -> Iterator[Row]:
    now = material.cutoff
    while True:
        ago = rng.randint(2, min(80, max(2, now - 1)))
        present = (
            "[|pray, |tell me, |excuse me, ]"
            "[what year is it[| now| today]|what is the [present |current |]year"
            "|which year [is this|are we in]|in what year do we live|do you know what year it is]?",
            "[it is|this is|the year is|we are in|it is the year|it is the year of our Lord] {now}.",
        )
        prompt, reply = rng.choice(
            (
                *[present] * 5,
                (
                    "[what|which] century [is it|is this|are we in]?",
                    "[it is|we live in] the {century} century.",
                ),
                (
                    "what is [the date|the date today|today's date]?|what day is it[| today]?",
                    "the day [is hidden from me|you must take from your almanac], but the year is {now}.",
                ),
                ("what year was it {ago} years ago?", "it is now {now}, so it was then {then}."),
                ("is it [|the year ]{then}?", "no, that was {ago} years ago. It is now {now}."),
                ("how old is a [man|woman] who was born in {then}?", "about {ago}, since it is now {now}."),
            )
        )
        century = ordinal((now + 99) // 100)
        yield exchange(prompt, reply, rng, now=now, ago=in_words(ago), then=now - ago, century=century)
