"""What a line or a sentence of a school book is doing: asking, heading a section, or making an aside."""

import re

EMPHASIS = "_*="
CLOSERS = f"{EMPHASIS}\"'”’)] "
ASKING = (
    "what which who whom whose when where whence whither wherein whereby why how is are was were do does did "
    "can could may might must shall should will would has have had"
).replace(" ", "|")
_BIDDING = (
    "name give define describe explain state tell mention locate bound write repeat recite say relate show "
    "shew "
    "illustrate compare contrast distinguish classify enumerate trace find analyze analyse parse decline "
    "conjugate spell correct discuss outline sketch specify prove demonstrate quote list account translate "
    "reduce multiply divide subtract add solve express rehearse narrate point designate arrange formulate "
    "infer draw"
).replace(" ", "|")
# "State banks were..." and "Name and address" open statements.
_BIDS = re.compile(
    rf"[\W_]*(?:\(\w\) )?(?:(?:Briefly|Please|Now|Also),? (?i:{_BIDDING})|(?=[A-Z])(?i:{_BIDDING}))"
    r"[ ,](?!of\b|is\b|\w+ (?:is|are|was|were)\b(?<!what is)(?<!what are)(?<!what was)(?<!who was))"
)
_OPENS_QUESTION = re.compile(
    rf"[\W_]*(?:(?:and|but|then|in|of|to|for|by|from|with|on|at|into|upon|under) )?(?:{ASKING})\b",
    re.IGNORECASE,
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Za-z]|Mrs?|Messrs|Dr|St|Mt|Ft|Gen|Col|Capt|Com|Lieut|Gov|Rev|Prof|Pres|No|viz|vs|Fig|ch"
    r"|cts?|lbs?"
    r"|oz|ft|yds?|Wm|Geo|Jas|Chas|Thos)|per cent)\.$"
)
_SENTENCE_END = re.compile(
    r"[.?!][_*=\"'”’)]*(?=\s+[_*=\"'“‘(]*[A-Z0-9$]|[^\S\n]*(?:\n|$))|\?[_*=]*(?=\s|—|--)"
)
_ASIDE = re.compile(
    r"[_*=(\[]*(?:(?:Notes?|NOTES?|Quer(?:y|ies)|QUERY|Remarks?|REMARKS?|Rem|Obs|Observation|N\. ?B)[_*=]"
    r"*[.:—-]"
    r"|[*†‡]+ )"
)
_SIDE_HEAD = re.compile(r"[_*=]{1,2}[A-Z][^\n_*=?]{1,60}(?:[_*=]{1,2}(?:,|\.?(?:--|—))|\.(?:--|—)[_*=])")
_TITLE = re.compile(
    r"(?i:chapter|lesson|section|part|book|questions|answers|exercises?)\b.{0,50}|1\d{3}\.?"
    r"|[IVX]+\. [A-Z][\w ]{3,40}|[A-Z][\w ,.]{2,40}\.?(?:—|--)"
)
_LONGEST_HEADING = 90


def sentence_ends(text: str) -> list[int]:
    return [
        found.end()
        for found in _SENTENCE_END.finditer(text)
        if not _ABBREVIATION.search(text, max(0, found.start() - 9), found.start() + 1)
        or text[found.end() : found.end() + 1] in "\n"
    ]


def asks(sentence: str) -> bool:
    """Whether a sentence is a question, or an order such as "Name the mutes."."""
    return sentence.rstrip(CLOSERS).endswith("?") or bids(sentence)


def bids(sentence: str) -> bool:
    return _BIDS.match(sentence) is not None


def opens_question(sentence: str) -> bool:
    return _OPENS_QUESTION.match(sentence) is not None


def is_finished(text: str) -> bool:
    return text.rstrip(CLOSERS).endswith((".", "?", "!"))


def introduces(text: str) -> bool:
    """Whether a list or an example must follow."""
    return text.rstrip(f"{CLOSERS}\n").endswith((":", ":—", ":--", ":-", ",", ";", "viz.", ",—", ",--"))


def is_heading(line: str) -> bool:
    bare = line.strip(f"{EMPHASIS}# ")
    if len(bare) > _LONGEST_HEADING:
        return False
    if line.startswith("#") or not bare.strip("*-—. "):
        return True
    capitals = sum(map(str.isupper, bare))
    if capitals > 2 * sum(map(str.islower, bare)) and re.search("[A-Z]{4}", bare):
        return True
    return bool(_TITLE.fullmatch(bare)) and bare[0] < "a" and (len(bare) < 20 or not is_finished(bare))


def is_aside(line: str) -> bool:
    """A note, a footnote, or a paragraph under a heading of its own."""
    return bool(_ASIDE.match(line) or _SIDE_HEAD.match(line))


def is_title(paragraph: str) -> bool:
    """A few words with capitals, which head the next question if they stand just above it."""
    words = [word for word in paragraph.strip(EMPHASIS).split() if len(word) > 3]
    titled = bool(words) and all(word.lstrip('"“(')[:1].isupper() for word in words)
    emphasised = paragraph[0] in EMPHASIS and paragraph.rstrip(".")[-1:] in EMPHASIS
    short = len(paragraph) <= _LONGEST_HEADING and "\n" not in paragraph
    return short and (titled or emphasised or paragraph[-1].isalpha())
