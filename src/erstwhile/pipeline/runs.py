"""Keeping a recipe's training runs safe when the recipe changes."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from erstwhile.artifacts import OutOfDateError, find_manifest, remove, share
from erstwhile.errors import UserError
from erstwhile.progress import say
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.sitting import Outcome


def is_paused(run: Path) -> bool:
    found = find_manifest(run) if run.is_dir() else None
    return bool(found and not found.fingerprint and any(each.step for each in list_checkpoints(run)))


@contextmanager
def explaining(run: Path) -> Iterator[None]:
    try:
        yield
    except OutOfDateError as error:
        raise UserError(
            f"The run in {run} is unfinished, and since it began, {'; '.join(error.changes)}. Undo that, "
            f"finish it as it was with `erstwhile resume {run}`, or choose another --out."
        ) from None


def bring_up_to_date(run: Path, train: Callable[[], Outcome], model: str, stale: Sequence[str]) -> Outcome:
    """Train into `run`, and put its model beside it as `model`. `stale` is what else an old run made."""
    try:
        outcome = train()
    except OutOfDateError as error:
        if is_paused(run):
            raise
        # Training may have cost days, so a run that is out of date is moved, never deleted.
        names = (run.with_name(f"{run.name}-{number}") for number in itertools.count(1))
        aside = next(path for path in names if not path.exists())
        say(f"The run is out of date: {'; '.join(error.changes)}. It is kept as {aside}.")
        for part in (model, *stale, "report.html"):
            remove(run.with_name(part))
        run.rename(aside)
        outcome = train()
    if outcome.model and find_manifest(run.with_name(model)) != find_manifest(outcome.model):
        share(outcome.model, run.with_name(model))
    return outcome
