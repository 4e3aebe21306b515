"""Which items need knowledge from after the cutoff, by the anachronism detector."""

from collections.abc import Sequence

from erstwhile.era.detector import detector_for
from erstwhile.era.verdicts import select
from erstwhile.evals.core.adapt.prose import unlabelled
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.bundle import Item, Task

OF_COMPUTING = {"bigbench_cs_algorithms": 1960, "bigbench_dyck_languages": 1960}
"""Tasks whose every item presumes computer science, with about the year from which it could be set."""
FORMAL = (
    *("bigbench_operators", "bigbench_repeat_copy_logic", "basic_math", "bigbench_language_identification"),
    *("agi_eval_lsat_ar", *OF_COMPUTING),
)
"""Tasks of symbols, puzzles and foreign words. They hang on their exact wording, and it has no date."""
ANY_TERM, PLAINLY_LATER_WORDS = 12, -6
"""Changes to the detector's strictness, which is set for books. An item is too short for terms and years to
add up, so one is enough. But every item is in modern English, so its words must be newer than usual."""


def anachronisms(task: Task, texts: Sequence[str], settings: AdaptSettings) -> list[str | None]:
    """For each text, why it is too late. Word odds are a rough judge, and give way to a model."""
    era, is_formal = settings.anachronisms, task.name in FORMAL
    readings = [(False, 0 if is_formal else ANY_TERM)]
    if era.statistics and not is_formal and not settings.judge:
        readings.append((True, PLAINLY_LATER_WORDS))
    evidence = detector_for(era).scan_texts([" ".join(unlabelled(text).split()) for text in texts])
    reasons: dict[int, str] = {}
    for statistics, change in readings:
        reading = era.model_copy(update={"statistics": statistics, "strictness": era.strictness + change})
        verdicts = select(evidence, settings.cutoff, reading, in_dropped=True)
        # A modern style alone is no reason: restyling is for that.
        found = {cut.document: cut.reason for cut in verdicts.cuts if cut.marks}
        reasons = (found if era.rule == "evidence" else verdicts.reasons) | reasons
    return [reasons.get(place) for place in range(len(texts))]


def whole_text(item: Item) -> str:
    return "\n".join([*item.contexts, *item.answers])
