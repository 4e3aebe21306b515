"""The part of a trial that a change to the code can reach. It is not told where the exam is."""

from pathlib import Path

from erstwhile.errors import UserError
from erstwhile.evals.records import Record
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.pretrain import train
from erstwhile.train.settings import TrainSettings
from erstwhile.train.sitting import Outcome

_UNWATCHED = {"watch": {"checks": 0, "prompts": [], "milestones": []}}


def make_model(folder: str, ready: Record) -> Record:
    """Train, tune or both, from what `prepare` made. Returns what each stage spent."""
    model, spent = ready["base"], {}
    if ready["train"]:
        run, settings = Path(folder, "train"), TrainSettings.model_validate(ready["train"] | _UNWATCHED)
        spent["train"] = _spent(run, train(Path(ready["tokens"]), run, settings, overwrite=True))
        model = run / "model"
    if ready["finetune"]:
        from erstwhile.synth.tuning.finetune import finetune
        from erstwhile.synth.tuning.settings import FinetuneSettings

        run, tuning = (
            Path(folder, "finetune"),
            FinetuneSettings.model_validate(ready["finetune"] | _UNWATCHED),
        )
        outcome = finetune(model, [], run, tuning, evaluation=ready["evaluation"], overwrite=True)
        spent["finetune"] = _spent(run, outcome)
    return spent


def _spent(run: Path, outcome: Outcome) -> Record:
    if not outcome.finished:
        raise UserError("It was stopped before the end of its budget.")
    if max(list_checkpoints(run), key=lambda each: each.step).position().rollbacks:
        # A long run is saved by halving its learning rate, but then it is no trial of these settings.
        raise UserError("The loss diverged.")
    return outcome.model_dump(include={"steps", "tokens", "seconds", "parameters"})
