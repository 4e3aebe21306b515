"""The page that a recipe ends with."""

from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.artifacts import find_manifest
from erstwhile.evals.audit.report import headline, rows_of
from erstwhile.evals.card import sections
from erstwhile.evals.curves import draw_curves
from erstwhile.pages.charts import inline
from erstwhile.pages.render import render
from erstwhile.progress import clock

if TYPE_CHECKING:
    from erstwhile.pipeline.recipe import Recipe
    from erstwhile.pipeline.stages import Results


def write_report(recipe: "Recipe", results: "Results") -> Path:
    curves = inline(draw_curves([results.out / "train"], ("loss", "bpb"))) if results.train else None
    made = find_manifest(results.out / "train") or find_manifest(recipe.text or results.out / "corpus")
    vintage = made.vintage if made else None
    parts = {
        "vintage": vintage,
        "curves": curves,
        "card": sections(results.eval or {}),
        "audit": results.audit and (headline(results.audit), rows_of(results.audit)),
    }
    return render("run.html", results.out / "report.html", clock=clock, results=results, **parts)
