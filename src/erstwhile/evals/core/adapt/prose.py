"""An item's text as a frame, which never changes, and the prose within it."""

import re

_LABEL = re.compile(
    r"^(?:(?P<fixed>[A-Z](?:\.\)?|\)) |(?:Answer|A|Choices|Options):)"
    r"|(?:[A-Z][A-Z ,&'.-]{2,40}|Q|[A-Z][a-z]{2,15}(?: [a-z]{2,15})?):[ \t\n])",
    re.MULTILINE,
)


def labels(text: str) -> list[str]:
    """Such as "Passage:", "Question:" and "B.", in order. A heading in capitals is one, whatever it says."""
    found = (match[0].strip() for match in _LABEL.finditer(text))
    return ["HEADING:" if len(label) > 3 and label.isupper() else label for label in found]


def unlabelled(text: str) -> str:
    """A heading in capitals stays, since it names the subject."""
    return _LABEL.sub(lambda label: label[0] if len(label[0]) > 4 and label[0].isupper() else " ", text)


def prose_spans(text: str) -> list[tuple[int, int]]:
    """Where the prose lies: not in a label, a listed option, or an answer that is given."""
    marks = list(_LABEL.finditer(text))
    starts = [(0, False), *((mark.end(), bool(mark["fixed"])) for mark in marks)]
    spans = []
    for (start, is_fixed), end in zip(starts, [*(mark.start() for mark in marks), len(text)], strict=True):
        stretch = text[start:end]
        if stretch.strip() and not is_fixed:
            spans.append((end - len(stretch.lstrip()), start + len(stretch.rstrip())))
    return spans
