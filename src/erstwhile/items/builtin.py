"""The items that come with the package. A model wrote them, and no model may be trained on them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from erstwhile.artifacts import fingerprint, fingerprint_file

FOLDER = Path(__file__).with_name("data")


class Item(NamedTuple):
    section: str
    group: int
    """Counts the sections, since two may have one name."""
    year: int
    """Zero for an item that has none."""
    fields: list[str]


def read_items(name: str, section: str | None = None) -> list[Item]:
    return [item for item in _parse(FOLDER / f"{name}.items") if section in (None, item.section)]


def _parse(path: Path) -> Iterator[Item]:
    section, group = "", 0
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section, group = line[1:-1], group + 1
        elif line and not line.startswith("# "):
            dated = re.match(r"(\d{4}) ", line)
            yield Item(section, group, int(dated[1]) if dated else 0, line[5 if dated else 0 :].split(" | "))


def items_fingerprint() -> str:
    return fingerprint(*map(fingerprint_file, sorted(FOLDER.glob("*.items"))))


def unpunctuated(text: str) -> str:
    return re.sub(r"[^\w ]", "", text.lower())


def evaluation_texts() -> list[str]:
    """Every item in every wording, for removal from training data."""
    asked = {"question": 3, "turns": 2}
    texts = [text for item in read_items("probes") for text in item.fields[: asked.get(item.section, 1)]]
    texts += [unpunctuated(item.fields[0]) for item in read_items("probes", "question")]
    texts += [item.fields[0] for item in read_items("prompts", "later")]
    texts += [text for name in ("replies", "period") for item in read_items(name) for text in item.fields]
    texts += [" ".join(item.fields[at : at + 2]) for item in read_items("logic") for at in (0, 2)]
    texts += [" ".join(item.fields[:2]) for item in read_items("traps")]
    return texts + [
        f"{item.section.format(item.fields[0])} {item.fields[1]}" for item in read_items("events")
    ]
