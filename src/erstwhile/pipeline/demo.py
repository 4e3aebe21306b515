"""`demo`."""

from pathlib import Path

from erstwhile.pipeline.recipe import load_recipe
from erstwhile.pipeline.stages import Results, run_recipe

RECIPE = Path(__file__).with_name("demo.toml")
LEAST_SHARE = 0.1


def demo(out: Path, minutes: float | None = None) -> Results:
    """A shorter training shortens the fine-tuning too, and its data."""
    recipe = load_recipe(RECIPE)
    if minutes is not None:
        full = recipe.model_dump()
        share = min(1.0, max(LEAST_SHARE, minutes / full["train"]["minutes"]))
        tuning, rows = share * full["finetune"]["minutes"], round(share * full["chat"]["generate"]["rows"])
        changes = [f"train.minutes={minutes}", f"finetune.minutes={tuning}", f"chat.generate.rows={rows}"]
        recipe = load_recipe(RECIPE, changes)
    return run_recipe(recipe, out)
