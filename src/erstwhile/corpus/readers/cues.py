"""The wording that surrounds years at the front of a work."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTH = rf"(?:{_MONTHS}|(?:jan|feb|mar|apr|aug|sept?|oct|nov|dec)\.)"
_DAY = r"(?:\d\d? ?(?:st|nd|rd|th|d)?)"
_FILLER = rf"(?:\W|\d{{4}}|{_DAY}(?!\d)|{_MONTH}|in|the|year|of|our|lord|and|for|a\.? ?d|c)"
YEAR = re.compile(
    r"[12M](?<![^\W_].|[$£#/].)(?:(?<=1)[4-9]\d\d|(?<=2)0[0-3]\d|(?<=M)[., ]{0,2}[DCM][MDCLXVIJ., ]{1,22})"
    r"(?![^\W_]|%|[,.]\d{3}\b)"
)
CLAIM = re.compile(
    r"(?:(?<![a-z])(?:[co][o0][pf]y ?r\w{3,6}|copr\.|published|reprinted|printed|printing|impression"
    r"|edition|issued|reissued"
    rf"|revised|imprinted|act of (?:the )?(?:congress|parliament of canada))|©|\(c\)){_FILLER}{{0,40}}+$",
    re.IGNORECASE,
)
CLAIM_CUES = ("py", "fy", "copr", "publi", "print", "impre", "editi", "issue", "revis", "act of", "©", "(c)")
SOURCE_EDITION = re.compile(
    r"(?:transcribed|scanned|taken|produced|prepared|reprinted|^\W*)\s*from (?:the|an?) "
    r"(?:[^.\d]{0,40}edition\W+(?:of )?$|$)"
    r"|e-?(?:text|book) was produced from (?!images|scans|page)[^.]{0,80}$",
    re.IGNORECASE,
)
OLD_IMPRINT = re.compile(r"(?:[A-Z]{4}|London)[,:] *Printed (?:for|by) [^\n]{0,250}$")
DATE_BEFORE = re.compile(
    rf"(?:{_MONTH}|spring|summer|autumn|christmas|easter)[\W_]{{0,3}}(?:{_DAY}[\W_]{{1,3}})?$", re.I
)
PUBLISHER = _words(
    r"co\.|& ?co|company|sons?|brothers|bros|press|printed|printers?|publishe(?:d|rs?)|publishing"
    r"|booksellers?|sold by|ltd"
    r"|limited|street|row|square|broadway|avenue|printing office|verlag|libraire|librairie|[ée]diteurs?"
)
CITY = _words(
    "london|new[ -]york|boston|philadelphia|chicago|edinburgh|glasgow|dublin|oxford|cambridge|paris"
    "|washington|cincinnati|baltimore|toronto|leipzig|berlin|calcutta|melbourne|sydney|san francisco"
    "|hartford|albany|indianapolis"
)
STAMP = _words(
    r"librar(?:y|ies)|gift|bequest|bequeathed|presented|donated|class of|fund|foundations?|received|rec'd"
    r"|accession\w*|purchased?|bought|due|deposited|withdrawn|transferred|libris|born|died|founded"
    r"|established|incorporated|memory|medal|exposition|exhibition"
)
DIGITAL = _words(
    r"transcriber\W?s?|e-?texts?|e-?books?|gutenberg|digiti[sz]\w+|electronic|scanned|proofread\w*|html|https?|www"
    r"|microfilm\w*|jstor|google|internet|online|posted|release date|not copied|cover (?:art|image)"
)
PLACE = re.compile(r" ?(?:[A-Z][A-Za-z.']+,? ){0,3}[A-Z][A-Za-z.]+, ")
PERIODICAL = _words(r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|vol(?:ume)?\.? ?[\divxlc]+\W+no\.? ?\d+")
PREFACE = re.compile(
    r"^[^\w\n]*+_?(?:[\w'’]++ ){0,3}"
    r"(?:preface|foreword|introduction|note|dedication|advertisement|postscript)\b[^\n]{0,50}$",
    re.I | re.M,
)
CHAPTER = re.compile(r"^[^\w\n]*+_?(?:chapter|letter) \w+", re.IGNORECASE | re.MULTILINE)
WORD = re.compile(r"\w\w")
PROSE = re.compile(r"(?: [a-z]+,?){5}")
GOOGLE_NOTICE_END = re.compile(r"books ?\. *google *\. *com")
