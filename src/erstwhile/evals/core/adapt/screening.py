"""Which items need knowledge from after the cutoff, by the anachronism detector."""

from collections.abc import Sequence

from erstwhile.corpus import items as checked
from erstwhile.corpus.check import check_items
from erstwhile.era.reasons import WORDING
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.bundle import Item, Task

OF_COMPUTING = {"bigbench_cs_algorithms": 1960, "bigbench_dyck_languages": 1960}
"""Tasks whose every item presumes computer science, with about the year from which it could be set."""
FORMAL = (
    *("bigbench_operators", "bigbench_repeat_copy_logic", "basic_math", "bigbench_language_identification"),
    *("agi_eval_lsat_ar", *OF_COMPUTING),
)
"""Tasks of symbols, puzzles and foreign words. They hang on their exact wording, and it has no date."""


def anachronisms(task: Task, texts: Sequence[str], settings: AdaptSettings) -> list[str | None]:
    """For each text, why it is too late. A modern style alone is no reason: restyling is for that."""
    era = settings.anachronisms
    era = era.model_copy(update={"statistics": False}) if task.name in FORMAL else era
    rows = [checked.Item("", [("", " ".join(text.split()))], None) for text in texts]
    return [
        next((found.reason for found in findings if found.reason != WORDING), None)
        for _, findings in check_items(rows, settings.cutoff, era)
    ]


def whole_text(item: Item) -> str:
    return " ".join([*item.contexts, *item.answers])
