"""What `core adapt` removes at 1930 with no judge, against what Vintage CORE's makers removed with theirs.

    python benchmarks/core_filter.py ORIGINAL_BUNDLE RESTYLED_BUNDLE [SETTING=VALUE...]

Restyling keeps an item's answers, so its survival is told by those, or by its whole text in a task that
was not restyled. Only tasks in which that is unambiguous are compared.
"""

import sys
from collections import Counter
from pathlib import Path

from erstwhile.evals.core.adapt.screening import anachronisms, whole_text
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.bundle import read_bundle, read_items
from erstwhile.settings import resolve

TASKS = ("bigbench_qa_wikidata", "jeopardy", "arc_easy", "arc_challenge", "piqa", "openbook_qa")


def main(original, restyled, *overrides):
    settings = resolve(AdaptSettings, overrides=["cutoff=1930", *overrides])
    before, after = read_bundle(Path(original)), read_bundle(Path(restyled))
    print("| Task | Items | They removed | Of those, we remove | Of the rest, we remove |")
    for name in TASKS:
        key = whole_text if name == "bigbench_qa_wikidata" else lambda item: tuple(item.answers)
        items, kept = read_items(before[name]), set(map(key, read_items(after[name])))
        uses = Counter(map(key, items))
        items = [item for item in items if uses[key(item)] == 1]
        reasons = anachronisms(before[name], [whole_text(item) for item in items], settings)
        later, fair = (
            [bool(why) for item, why in zip(items, reasons, strict=True) if (key(item) in kept) == side]
            for side in (False, True)
        )
        shares = " | ".join(f"{sum(side) / len(side):.0%}" for side in (later, fair))
        print(f"| {name} | {len(items):,} | {len(later):,} | {shares} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
