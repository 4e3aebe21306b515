"""`research sweep`: several depths at several budgets, and the scaling curve through them."""

from pathlib import Path

from erstwhile.artifacts import write_text
from erstwhile.errors import UserError
from erstwhile.evals.records import Record
from erstwhile.research.changes import Candidate
from erstwhile.research.lab import Order, open_lab, survivors
from erstwhile.research.ledger import SWEEP
from erstwhile.research.report import write_report
from erstwhile.research.settings import Plan
from erstwhile.train.scaling import FILE, Point, fit_curve


def sweep_depths(plan: Plan, out: Path, *, overwrite: bool = False) -> Record:
    """Called again with more depths or lengths, it trains only those."""
    if plan.finetune:
        raise UserError("A sweep is of pretraining. Leave [finetune] out: --set finetune=none.")
    asked = plan.research.sweep
    grid = [(depth, length) for depth in sorted({*asked.depths}) for length in sorted({*asked.lengths})]
    with open_lab(plan, out, SWEEP, overwrite) as lab:
        orders = []
        for depth, length in grid:
            variant = lab.first.changed(Candidate(f"depth {depth}", {"train.model.depth": depth}))
            # Each has its own seed, so that the misfit shows the noise.
            name, count = f"depth {depth}, {length:g} x the budget", plan.research.screen_seeds
            orders.append(Order(name, "sweep", variant, name, count, length))
        points = [
            Point(
                depth=depth,
                length=length,
                parameters=trial["body_parameters"],
                tokens=trial["spent"]["train"]["tokens"],
                bpb=trial["scores"]["bpb"]["value"],
            )
            for (depth, length), trials in zip(grid, lab.run(orders, "Sweeping"), strict=True)
            for trial in survivors(trials)
        ]
        if len({p.depth for p in points}) < 3 or len({(p.depth, p.length) for p in points}) < 7:
            raise UserError(f"Too many runs crashed for a curve to be fitted. See {out / 'logs'}.")
        curve = fit_curve(points)
        write_text(out / FILE, curve.model_dump_json(indent=1) + "\n")
        lab.output.finish({})
        facts = curve.model_dump(exclude={"resampled"})
        return facts | {"curve": str(out / FILE), "report": str(write_report(lab.ledger))}
