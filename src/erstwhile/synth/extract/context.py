"""Whether a question stands alone, leans on the one before it, or needs the page in view."""

import re

_ELSEWHERE = re.compile(
    r"\b(?:fig(?:ure)?s?\.? ?\d|pages? \d|pp?\. \d|plate [\dIVX]+\b"
    r"|(?:question|answer(?= no| to)|ques\.|lesson|chapter)s? (?:no\. |to )?\d)"
    r"|\b(?:accompanying|annexed|adjoining) (?:figure|cut|diagram|map|table|engraving|illustration)"
    r"|\b(?:last|preceding|previous|next|foregoing|above)"
    r" (?:question|answer|example|lesson|chapter|problem|table)\b"
    r"|\bthis (?:book|volume|lesson|chapter)\b",
    re.IGNORECASE,
)
_REFERRAL = re.compile(r"\(?(?:For [^.]{1,60} see|See|Vide|Consult|Same as|Ibid|Answered)\b")
_BY_NUMBER = re.compile(r"(?:Give|Repeat|State|What is) [Rr]ule \w{1,4}\.?\??$")
_PRONOUN = re.compile(
    r"\b(?:he|him|his|she|her|they|them|their|theirs|its|it"
    r"|there(?<!is there)(?<!are there)(?<!were there)(?<!was there)"
    r"(?! (?:is|are|was|were|be|been|an?|any|no|not)\b))\b",
    re.IGNORECASE,
)
_EMPTY_IT = re.compile(
    r"\b(?:is|was|does|would|will) it (?:\w+ ){0,2}(?:that|to)\b|\bit (?:is|was) \w+ (?:that|to)\b"
    r"|\bit (?:rain|snow|hail|thunder|freeze)",
    re.IGNORECASE,
)
_POINTING = re.compile(
    r"\b(?:this|these|those(?! (?:\w+ )?(?:who|which|that|of|in)\b)|such(?! as)"
    r"|the (?:former|latter|same(?! \w+ as)|others?)"
    r"|(?:what|any|some) (?:other|else|further)|another|thus|here|now(?<!is now)(?<!are now)"
    r"|\w+[- ](?:mentioned|named)(?<!following-named)|already|next|above|each(?=[.?]| of these)|both(?=[.?])"
    r"|so(?=\?)"
    r"|that(?=[.?]| (?:time|day|year|place|country|city|battle|war|purpose|case|name)\b))\b"
    r"|^what (?:is|are) the \w+ called\?|,? then[,?]",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"(?:And|But|Then|Also|If (?:so|not|this|that))\b")
_FUNCTION = frozenset(
    "a an the of in on at to for by from with into upon and or not is are was were be been do does did has "
    "have "
    "had can may must will would should what which who whom whose when where why how many much name give "
    "define "
    "describe explain state tell mention illustrate some few one two three said meant called you your we our "
    "there about any all most first second third last".split()
)
_GENERIC = frozenset(
    "example examples illustration instance reason reasons result results effect effects cause causes "
    "consequence "
    "rule exception exceptions use uses used kinds classes divided classified formed made found obtained "
    "done "
    "principal chief important climate soil surface products productions inhabitants people capital "
    "population "
    "cities towns size area exports government religion meaning purpose object remedy difference advantage "
    "advantages occurred "
    "happened followed situated located noted character history long large far".split()
)
_PAST = re.compile(r"\b(?:was|were|did|had|became|took|won|[Ww]h(?:o|at) \w+ed)\b")
_UNTOLD = re.compile(r" [A-Z]|\d|\b(?:first|ancient|discover|invent|introduc|origin|wrote)")


def refers_elsewhere(question: str, answer: str) -> str | None:
    """The words by which a pair points to a figure, a page or another answer."""
    found = _ELSEWHERE.search(question) or _ELSEWHERE.search(answer) or _BY_NUMBER.match(question)
    found = found or (_REFERRAL.match(answer) if len(answer) < 150 else None)
    return found[0] if found else None


def is_dependent(question: str) -> bool:
    """Only its first sentence counts, and a pronoun only if nothing before it could be what it stands for."""
    first = re.split(r"(?<=[a-z]{3}[.?]) |\?", question, maxsplit=1)[0] + "?"
    unquoted = re.sub(r"\"[^\"]*\"|“[^”]*”", "Quoted", first)
    if not _subjects(unquoted) or _GOES_ON.match(unquoted):
        return True
    if len(_subjects(unquoted)) > 9:
        return False
    pointing = _POINTING.search(unquoted)
    if (
        pointing
        and "," not in unquoted[20 : pointing.start()]
        and len(_subjects(unquoted[: pointing.start()])) < 4
    ):
        return True
    pronoun = _PRONOUN.search(_EMPTY_IT.sub("", unquoted))
    if pronoun and not _has_antecedent(unquoted[: pronoun.start()]):
        return True
    # A question of history that names nobody and no date goes on with the story.
    return bool(_PAST.search(first)) and len(first) < 80 and not _UNTOLD.search(unquoted)


def _subjects(words: str) -> list[str]:
    found = re.findall(r"\w+", words)
    return [w for n, w in enumerate(found) if (n and w[0].isupper()) or w.lower() not in _FUNCTION | _GENERIC]


def _has_antecedent(before: str) -> bool:
    subjects = _subjects(before)
    has_clause = re.search(r",| (?:and|when|if|before|after|while|that|because) ", before)
    return len(subjects) >= 3 or (
        bool(subjects) and bool(has_clause or any(w[0].isupper() for w in subjects))
    )
