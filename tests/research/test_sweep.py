from itertools import product

import numpy as np
import pytest

from erstwhile.errors import UserError
from erstwhile.pipeline.planning import plan_recipe
from erstwhile.research.report import describe_sweep
from erstwhile.research.sweep import sweep_depths
from erstwhile.train import forecast
from erstwhile.train.scaling import Law, Point, advise, fit_curve, read_curve


def test_a_known_law_is_recovered_from_noisy_runs_and_names_the_best_depth():
    law, rng = Law(least=0.9, a=0.4, alpha=0.35, b=1.1, beta=0.3), np.random.default_rng(0)
    sizes = {depth: 50_000 * depth**3 for depth in range(1, 16)}
    points = [
        Point(
            depth=d, length=1, parameters=sizes[d], tokens=t, bpb=law.at(sizes[d], t) + rng.normal(0, 0.002)
        )
        for d, t in product((2, 3, 4, 6), (10**7, 3 * 10**7, 10**8, 3 * 10**8))
    ]
    curve = fit_curve(points)
    assert curve.misfit < 0.004 and abs(curve.check) < 0.01
    choices = {depth: (size, 2e16 / size) for depth, size in sizes.items()}
    advice = advise(curve, 8, choices)
    assert advice["bpb"]["low"] < law.at(*choices[8]) < advice["bpb"]["high"] < advice["bpb"]["low"] + 0.06
    assert abs(advice["best_depth"] - min(choices, key=lambda depth: law.at(*choices[depth]))) <= 1


def test_plan_uses_the_curve_of_a_sweep(plan, tmp_path, monkeypatch):
    asked, out = plan("sweep = { depths = [1, 2, 3], lengths = [0.5, 1, 2] }"), tmp_path / "out"
    facts = sweep_depths(asked, out)
    assert len({(point["parameters"], point["tokens"]) for point in facts["points"]}) == 9
    assert "--scaling" in describe_sweep(facts) and "<svg" in (out / "report.html").read_text()

    monkeypatch.setattr(forecast, "TRIAL_SECONDS", 0)
    planned = plan_recipe(asked, scaling=out)
    [seen] = [point["bpb"] for point in facts["points"] if (point["depth"], point["length"]) == (1, 1)]
    assert planned["scaling"]["bpb"]["low"] < seen < planned["scaling"]["bpb"]["high"]
    assert "Curve" in forecast.describe_forecast(planned)
    with pytest.raises(UserError, match="not a scaling curve"):
        read_curve(out / "erstwhile.json")
