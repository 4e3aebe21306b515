"""Rows that the corpus answers: its sentences, its authors and the scripture that it quotes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import TypeVar

from erstwhile.synth.generators.material import Material, Sentence, Work
from erstwhile.synth.generators.scripture import Verse
from erstwhile.synth.generators.wording import exchange
from erstwhile.synth.rows import Row

T = TypeVar("T")

_VERB = "is|are|was|were|has|have|had|will|must|may|can|should|would"
_NOUNS = (
    rf"(?:(?!(?:{_VERB}|that|which|who|when|if|as|to|and|or|it|we|they|i|not|more|most|only|very|first|last)"
    r"\b)[A-Za-z-]+ )"
)
_STATEMENT = re.compile(
    r"(?!(?:There|What|When|Where|How|Why|If|As|In|On|At|By|To|With|From|Of|We|No|None|Not|Nothing|Neither"
    r"|All|Some"
    r"|Many|Much|Both|Each|One|After|Before|While|Since|Though|Although|Under|Upon|During|Let|Perhaps|Hence"
    r"|\w+ly) )"
    rf"(?P<subject>{_NOUNS}{{1,7}}?)(?P<verb>{_VERB}) (?P<rest>.+)\."
)
_PHRASE = re.compile(
    rf"\b(?:the|an?) {_NOUNS}{{1,2}}[A-Za-z]{{4,}}(?<!ly)(?<!ed)(?=[,.;]| (?:{_VERB}|which) )"
)
_CIRCUMSTANCES = (
    ("why", re.compile(r",? (?:because|in order (?:to|that)|on account of|in consequence of|owing to) ")),
    (
        "when",
        re.compile(r" (?:in|on) (?:the year |the \d+\w\w of |[A-Z][a-z]+,? (?:\d+, )?)?\d{4}$|,? when "),
    ),
    ("how", re.compile(r" by (?:means of|[a-z]+ing) ")),
    (
        "where",
        re.compile(
            r"(?:(?<=ed)|(?<=found)|(?<=held)|(?<=made)) (?:at|in|near)"
            r" (?![A-Z]\w+(?:ary|ber|ly|ne|ay|il|ch|st)\b)[A-Z]"
        ),
    ),
)
_ABOUT = (
    "what [can you tell me|do you know|have you read|have you heard|is known|is said|should I know]"
    " [about|of] {topic}?"
    "|[|please |pray ][tell me|tell me something|say something|say a word|give me a fact] about {topic}."
    "|[can|could|will|would] you [tell me about|speak of|say something of|tell me anything about] {topic}?"
    "|[what do you think of|what is your opinion of|how would you describe|what about] {topic}?"
    "|I [wish|want|should like|would like] to [know|hear|learn] about {topic}."
    "|[describe|speak of|write a sentence about|give some account of] {topic}."
    "|[do you know anything|is there anything to be said|have you anything to say] about {topic}?"
    "|[my [father|sister|friend|neighbour] asked me|I have been reading|we were talking]"
    " about {topic}. what do you say?"
)
_MAXIM = re.compile(r"[A-Z][a-z ,;'’-]*\b(?:is|are|must|never|always|cannot)\b[a-z ,;'’-]*\.")
_PARTICULAR = re.compile(r"\b(?:was|were|had|been|did|would|\w+ed)\b")


def passages(material: Material, rng: Random) -> Iterator[Row]:
    """A sentence of the corpus answers a question that is made from its own words."""
    plain = [each for each in material.sentences if not each.is_fiction]
    for sentence in _rounds(plain if 10 * len(plain) > len(material.sentences) else material.sentences, rng):
        statement = _STATEMENT.fullmatch(sentence.text)
        topics = _PHRASE.findall(sentence.text)
        if statement:
            subject = _uncapitalised(statement["subject"].strip(), material)
            if row := _questioned(sentence, subject, statement["verb"], statement["rest"], rng):
                yield _from(sentence, row)
                continue
            topics = [subject]
        if topics:
            yield _from(
                sentence, exchange(_ABOUT, "{text}", rng, topic=rng.choice(topics), text=sentence.text)
            )


def _questioned(sentence: Sentence, subject: str, verb: str, rest: str, rng: Random) -> Row | None:
    """A statement turned round: "Why is the sea salt?" from "The sea is salt because..."."""
    owns = verb in ("has", "have", "had") and not re.match(r"(?:\w+ )?(?:been|\w+ed) ", rest)
    if owns or re.search(r"\b(?:not|no|never|nothing|but)\b", rest):
        return None
    values = {"subject": subject, "verb": verb, "text": sentence.text}
    for word, pattern in _CIRCUMSTANCES:
        if (found := pattern.search(rest)) and not re.search(r"[,;]", claim := rest[: found.start()]):
            return exchange(f"{word} {{verb}} {{subject}} {{claim}}?", "{text}", rng, claim=claim, **values)
    if verb in ("is", "are", "was", "were") and re.match(r"(?:an?|the) ", rest):
        return exchange(
            "what {verb} {subject}?|[do you know|can you say] what {subject} {verb}?", "{text}", rng, **values
        )
    claim = re.split(r"[,;]", rest)[0]
    if 1 <= claim.count(" ") <= 9 and rng.random() < 0.5:
        if rng.random() < 0.5:
            return exchange(
                "{verb} {subject} {claim}?", "[yes.|it is so.|certainly.] {text}", rng, claim=claim, **values
            )
        return (
            exchange("what {verb} {claim}?", "{text}", rng, claim=claim, **values)
            if verb[-1] != "e"
            else None
        )
    return None


def quotations(material: Material, rng: Random) -> Iterator[Row]:
    maxims = [
        each
        for each in material.sentences
        if each.author and each.title and _MAXIM.fullmatch(each.text) and not _PARTICULAR.search(each.text)
    ]
    for maxim in _rounds(maxims, rng):
        prompt, reply = rng.choice(
            (
                (
                    "[who wrote|whose words are these|who is the author of this]: “{text}”",
                    "those words are [found in|from] “{title}”, by {author}.",
                ),
                (
                    "[give me|repeat|I should like] [a saying|a line|a quotation|some words] [of|from]"
                    " {author}."
                    "|[can|will] you quote {author}?",
                    "{author} [writes|says]: “{text}”",
                ),
                ("[quote|recite] [something|a sentence] from “{title}”.", "“{text}”"),
            )
        )
        yield _from(
            maxim, exchange(prompt, reply, rng, text=maxim.text, title=maxim.title, author=maxim.author)
        )


def authors(material: Material, rng: Random) -> Iterator[Row]:
    writers = defaultdict(set)
    for work in material.works:
        writers[work.title.casefold()].add(work.author)
    works = [work for work in material.works if len(writers[work.title.casefold()]) == 1]
    for work in _rounds(works, rng):
        other = rng.choice(works).author
        choices = [
            (
                "[who wrote|who is the author of|do you know who wrote] “{title}”?"
                "|name the author of “{title}”.",
                "“{title}” was written by {author}.|{author} wrote “{title}”.",
            ),
            (
                "name a work by {author}.|what [did {author} write|has {author} written]?",
                "{author} wrote “{title}”.",
            ),
            ("did {author} write “{title}”?", "yes, {author} wrote it."),
        ]
        if other.split()[-1] not in work.author:
            choices.append(("did {other} write “{title}”?", "no, it was written by {author}."))
        yield _from(
            work, exchange(*rng.choice(choices), rng, title=work.title, author=work.author, other=other)
        )


def scripture(material: Material, rng: Random) -> Iterator[Row]:
    for verse in _rounds(material.verses, rng):
        place = f"{verse.book.replace('Psalms', 'Psalm')} {verse.chapter}"
        place += f":{verse.verse}" if verse.verse else ""
        prompt, reply = rng.choice(
            (
                ("where [in the Bible |in Scripture |]is it written, “{text}”", "it is written in {place}."),
                ("[which book of the Bible|what part of Scripture] says, “{text}”", "it is in {book}."),
                ("[give me|recite|quote] a [verse|text] from {book}.", "“{text}” ({place})"),
                ("[what is written in {place}?|[quote|recite] from {place}.]", "“{text}”"),
            )
        )
        yield _from(verse, exchange(prompt, reply, rng, text=verse.text, book=verse.book, place=place))


def _rounds(items: Sequence[T], rng: Random, count: int = 4) -> Iterator[T]:
    """Each item is used once before any is used again."""
    for _ in range(count):
        yield from rng.sample(items, len(items))


def _from(origin: Sentence | Work | Verse, row: Row) -> Row:
    return replace(row, year=origin.year, source=origin.source)


def _uncapitalised(subject: str, material: Material) -> str:
    first, _, rest = subject.partition(" ")
    is_name = material.words[first] >= material.words[first.lower()]
    is_name |= rest[:1].isupper() and first not in ("The", "A", "An", "Our")
    return subject if is_name else subject[0].lower() + subject[1:]
