"""`demo`."""

from pathlib import Path

from erstwhile.pipeline.recipe import load_recipe
from erstwhile.pipeline.stages import Results, run_recipe

RECIPE = Path(__file__).with_name("demo.toml")


def demo(out: Path, minutes: float | None = None) -> Results:
    return run_recipe(load_recipe(RECIPE, [] if minutes is None else [f"train.minutes={minutes}"]), out)
