"""Reads years in their context, and finds web and mail addresses."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erstwhile.era.evidence import APPARATUS, YEAR, Flags, Marks, excerpts, matches
from erstwhile.era.passages import Passages
from erstwhile.words import LOWER, NUMBER, Bytes, Words

FIRST_YEAR, LAST_YEAR = 1500, 2045
ADDRESSES_FROM = 1985
CONTEXT = 56

_DASH = r"(-{1,2}|\xe2\x80[\x93\x94])"
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)"
)
_DATED_BEFORE = (
    rf"(?i)(\b{_MONTH}\.?,?( of| \d\d?(st|nd|rd|th|d)?,?)?|\b(year|anno|a\. ?d\.?)"
    r"|\b(spring|summer|autumn|fall|winter|beginning|end|census|election|edition|war|class) of"
    r"|\b(copyright(ed)?|(re)?printed|(re)?published|reissued|revised|renewed|edition|impression|printing"
    r"|born|died|eds?\.|editor|press|inc\.|ltd\.)[,:]?( \(c\))?|\xc2\xa9|\b(early|late|mid))[\s-]*$"
)
_TIMED_BEFORE = r"(?i)\b(in|since|until|till|during|before|after|circa|throughout)\s+$"
_RATIO_BEFORE = r"(?i)\b(1|parts?) in $"
_SPAN_BEFORE = rf"\b(1[5-9]|20)\d\d ?{_DASH} ?$|(?i:\b(from|between)) (1[5-9]|20)\d\d (to|and) $"
_LABEL_BEFORE = (
    r"(?i)(\b(nos?|numbers?|pp?|pages?|par|paras?|paragraphs?|secs?|sect|sections?|arts?|articles?|lines?|ll?|vv?"
    r"|verses?|figs?|figures?|chap|chapters?|items?|rooms?|box|forms?|rules?|notes?|cols?|ms|mss|code|stat"
    r"|b\. ?c|a\. ?m|mundi)\.?|\xc2[\xa3\xa7\xb6]\.?|[$#=+*/^])"
    rf"\s*(\d+\.?(,| and| to|{_DASH}) ?)*$|\d[.,]$|[a-z]$"
)
_UNITS = (
    "men|feet|foot|ft|yards|yds|miles|inches|fathoms|toises|leagues|paces|met(re|er)s|kilo[a-z]+|acres|square"
    "|cubic|pounds|lbs?|tons|grains|grammes|grams|ounces|gallons|bushels|barrels|dollars|francs|livres"
    "|guineas|crowns|degrees|deg|years|days|hours|minutes|seconds|times|parts|cases|instances|persons|souls"
    "|inhabitants|horses?|head|copies|volumes|pages|species|revolutions|volts|units|of|before christ"
)
_COUNT_AFTER = rf"^([.,/]\d|\s?(%|\xc2\xb0|[=+*]|B\. ?C|BC\b|A\. ?M\b|[lL]\.)|[\s-]+(?i:{_UNITS})\b)"
_PLURAL_AFTER = r"^\s+([a-z]+ )?([a-z]{2,}[^aisu\W]s|women|children|people|infantry|cavalry|killed|wounded)\b"
_FORESEEN_BEFORE = r"(?i)\b(will|shall|payable|redeemable|due|expires?|matur(e|es|ing)|next)\b[^.;]*$"
_FORESEEN_AFTER = r"(?i)^[^.;]*\b(will|shall)\b"
_ADDRESS_BEFORE = r"(?i)(\b(https?|ftp)://|\bwww\.|[a-z0-9]@)[a-z0-9][a-z0-9.-]+\.$"
_DOMAIN = r"[a-z0-9]{3}\.(com|org|edu|gov)$"


def find_years(data: Bytes, words: Words, passages: Passages, allowed: Flags) -> Marks:
    """Tier 1 is plainly a year gone by. Tier 2 may be a count, or a year that the writer foresaw."""
    numbers = np.flatnonzero(words.shapes == NUMBER)
    numbers = numbers[(words.ends[numbers] - words.starts[numbers] == 4) & ~allowed[numbers]]
    digits = data[words.starts[numbers, None] + np.arange(4)].astype(np.int32) - ord("0")
    values = digits @ np.array([1000, 100, 10, 1], np.int32)
    plausible = (values >= FIRST_YEAR) & (values <= LAST_YEAR)
    starts, values = words.starts[numbers[plausible]], values[plausible]
    before, after = _context(data, passages, starts, starts + 4)

    counted = matches(after, _COUNT_AFTER)
    dated = matches(before, _DATED_BEFORE) & ~matches(after, r"^([.,]\d{3}|\s?(B\. ?C|BC\b|of the world))")
    labelled = matches(before, f"{_LABEL_BEFORE}|{_RATIO_BEFORE}") & ~dated
    plain = (
        matches(before, f"{_TIMED_BEFORE}|{_SPAN_BEFORE}")
        | (matches(before, r"[^\d\s]\s*\((?:[bcd]\. ?)?$|\([A-Z][^()\d]+, $") & matches(after, r"^\)"))
        | (matches(before, r"(?i)\bthe $") & matches(after, r"^('|\xe2\x80\x99)?s\b"))
    )
    # 2000 is far more often a round number than a year.
    certain = dated | (plain & ~counted & (values != 2000))
    in_prose = matches(before, r"[A-Za-z]{2}[,:]? $|^$") & ~matches(
        after, rf"{_PLURAL_AFTER}|^\.?\s*\d|^[A-Za-z]"
    )
    foreseen = matches(before, _FORESEEN_BEFORE) | matches(after, _FORESEEN_AFTER)
    numbered = matches(before, r"^$") & matches(after, r"^\.")

    found = ~labelled & (certain | (in_prose & ~counted & ~numbered))
    starts, values, tiers = starts[found], values[found], np.where(certain & ~foreseen, 1, 2)[found]
    return Marks(
        starts, starts + 4, np.full_like(starts, YEAR), values, tiers, pa.array(values).cast(pa.string())
    )


def find_addresses(data: Bytes, words: Words, passages: Passages, allowed: Flags) -> Marks:
    """An address is known by its last part. A lone "www" is common in the OCR of tables."""
    dotted = np.flatnonzero(data[words.starts - 1] == ord("."))
    sizes = words.ends[dotted] - words.starts[dotted]
    dotted = dotted[(sizes >= 2) & (sizes <= 4) & (words.shapes[dotted] == LOWER) & ~allowed[dotted]]
    starts, ends = words.starts[dotted], words.ends[dotted]
    before, after = _context(data, passages, starts, ends)
    domains = excerpts(data, np.maximum(starts - 4, 0), ends)
    found = matches(before, _ADDRESS_BEFORE) | (
        matches(domains, _DOMAIN) & ~matches(after, r"^(-|\xc2\xac| [a-z]*[^\s\w])")
    )
    starts, ends = starts[found], ends[found]
    lengths = [len(text.rsplit(None, 1)[-1]) for text in before.filter(found).to_pylist()]
    columns = (np.full_like(starts, value) for value in (APPARATUS, ADDRESSES_FROM, 1))
    kinds, years, tiers = columns
    names = pa.array(["a web or mail address"] * len(starts), pa.string())
    return Marks(starts - np.array(lengths, np.int32), ends, kinds, years, tiers, names)


def _context(
    data: Bytes, passages: Passages, starts: NDArray[np.int32], ends: NDArray[np.int32]
) -> tuple[pa.Array, pa.Array]:
    first, last = passages.around(starts)
    before = excerpts(data, np.maximum(starts - CONTEXT, first), starts)
    return before, excerpts(data, ends, np.clip(ends + CONTEXT, None, np.maximum(last, ends)))
