"""Measures recall on the user's own corpus, by planting later passages in copies of its documents."""

import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from erstwhile import era
from erstwhile.era.detector import detector_for
from erstwhile.era.settings import EraSettings
from erstwhile.era.verdicts import select
from erstwhile.intervals import wilson

HOST_CHARACTERS = 200_000
HOSTS = 200
MISSES_SHOWN = 10


class Plant(NamedTuple):
    kind: str
    year: int
    text: str


def plants_after(cutoff: int) -> list[Plant]:
    plants, kind = [], ""
    for line in (Path(era.__file__).parent / "plants.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif not line.startswith("#"):
            year, _, text = line.partition(" ")
            plants.append(Plant(kind, int(year), text))
    return [plant for plant in plants if plant.year > cutoff]


def planted_recall(texts: Iterable[str], cutoff: int, settings: EraSettings) -> dict[str, Any]:
    """Plant `settings.plant` passages, one at a time, and count those that would be removed."""
    rng = random.Random(0)
    hosts, plants = _sample(texts, rng), plants_after(cutoff)
    if not hosts or not plants or not settings.plant:
        return {"planted": 0}
    rng.shuffle(plants)
    chosen = [plants[number % len(plants)] for number in range(settings.plant)]
    caught = [is_caught(plant.text, rng.choice(hosts), cutoff, settings, rng) for plant in chosen]
    planted = Counter(plant.kind for plant in chosen)
    found = Counter(plant.kind for plant, hit in zip(chosen, caught, strict=True) if hit)
    recall = sum(caught) / len(chosen)
    # A passage that is planted again is no new trial.
    low, high = wilson(recall, min(len(chosen), len(plants)))
    return {
        "planted": len(chosen),
        "caught": sum(caught),
        "recall": recall,
        "low": low,
        "high": high,
        "kinds": {kind: {"planted": count, "caught": found[kind]} for kind, count in sorted(planted.items())},
        "missed": [*{plant.text: 0 for plant, hit in zip(chosen, caught, strict=True) if not hit}][
            :MISSES_SHOWN
        ],
    }


def _sample(texts: Iterable[str], rng: random.Random) -> list[str]:
    hosts: list[str] = []
    for seen, text in enumerate(texts):
        slot = seen if seen < HOSTS else rng.randrange(seen + 1)
        if slot < HOSTS:
            start = rng.randrange(max(len(text) - HOST_CHARACTERS, 0) + 1)
            hosts[slot : slot + 1] = [text[start : start + HOST_CHARACTERS]]
    return hosts


def is_caught(plant: str, host: str, cutoff: int, settings: EraSettings, rng: random.Random) -> bool:
    """Whether a passage is removed when it is put between two paragraphs of a host."""
    paragraphs = host.split("\n\n")
    place = rng.randrange(len(paragraphs) + 1)
    before = "".join(f"{paragraph}\n\n" for paragraph in paragraphs[:place])
    text = before + "\n\n".join([plant, *paragraphs[place:]])
    verdicts = select(detector_for(settings).scan_texts([text]), cutoff, settings)
    at = len(before.encode())
    return bool(np.any(verdicts.dropped)) or any(cut.start <= at < cut.end for cut in verdicts.cuts)
