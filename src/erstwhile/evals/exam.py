"""All that a measure is handed."""

from dataclasses import dataclass

from erstwhile.corpus.texts import Texts
from erstwhile.evals.examiner import Examiner
from erstwhile.evals.settings import EvalSettings
from erstwhile.inference.interface import Model


@dataclass(frozen=True)
class Exam:
    examiner: Examiner
    settings: EvalSettings
    cutoff: int
    heldout: Texts | None
    training: Texts | None
    control: Model | None
