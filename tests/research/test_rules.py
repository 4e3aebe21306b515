from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from erstwhile.corpus.texts import open_texts
from erstwhile.errors import UserError
from erstwhile.evals import statistics
from erstwhile.research.changes import Candidate, Variant, listed
from erstwhile.research.exam import HALVES, Exam, Overlap, Without, set_exam
from erstwhile.research.judging import decide, screen
from erstwhile.research.settings import ResearchSettings, load_plan
from erstwhile.research.statistics import student

PLANS = sorted((Path(__file__).parents[2] / "recipes" / "research").glob("*.toml"))


@pytest.mark.parametrize(("freedom", "point"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042)])
def test_students_t_is_as_tabulated(freedom, point):
    assert student(freedom) == pytest.approx(point, abs=1e-3)


class Dice:
    """A lab whose scores are drawn, with a deviation of one. The candidate's true gain may vary by stage."""

    def __init__(self, baseline, rng, gains):
        self.baseline, self.rng, self.gains = baseline, rng, gains
        self.plan = SimpleNamespace(research=ResearchSettings(), score="bpb")
        self.ledger, self.pool = (
            SimpleNamespace(promotions=list, entries=lambda _: []),
            SimpleNamespace(width=1),
        )
        self.noise = self.draw(0, 5)

    def draw(self, gain, count):
        values = self.rng.normal(100 - gain, 1, count)
        return [{"trial": "", "scores": {"bpb": {"value": v}}, "units": {"bpb": [[v], [1]]}} for v in values]

    def baseline_runs(self, ahead=()):
        return self.noise

    def require(self, trials, least):
        return trials

    def run(self, orders, label, ahead=()):
        return [self.draw((each.name != "baseline") * self.gains[each.stage], each.count) for each in orders]


@pytest.mark.parametrize(
    ("gains", "least", "most"),
    [((0, 0, 0), 0, 0), ((9, 0, 0), 0, 2), ((9, 9, -1), 0, 2), ((6, 6, 6), 190, 200)],
    ids=["nothing", "a lucky screen", "a gain that reverses", "a true gain"],
)
def test_how_often_a_change_is_promoted(gains, least, most, plan, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 10)
    baseline, rng = Variant(plan().design), np.random.default_rng(0)
    labs = (
        Dice(baseline, rng, dict(zip(("screen", "fresh", "longer"), gains, strict=True))) for _ in range(200)
    )
    verdicts = [decide(lab, screen(lab, [Candidate("it", {"train.dropout": 0.1})]))[0] for lab in labs]
    assert least <= sum(each["verdict"] == "promoted" for each in verdicts) <= most


@pytest.mark.parametrize(
    ("settings", "proposed", "message"),
    [
        ({"train.minutes": 5}, False, "is the budget"),
        ({"train.allow_later": True}, False, "guards the cutoff"),
        ({"core.limit": 5}, False, "part of the scoring"),
        ({"text": "other.jsonl"}, False, "the input that the study stands on"),
        ({"train.model.vocab": 600}, False, r"tokenizer\.vocab"),
        ({"train.model.depth": 3, "train.optimizer.lr": 0.1}, False, "the model and the optimizer"),
        ({"train.optimizer.lrr": 0.1}, False, r"Did you mean train\.optimizer\.lr"),
        ({"research.seeds": 2}, False, "there is no setting research"),
        ({"train.seed": 3}, True, "only the plan may"),
        (
            {"train.sources.x.path": "exam/sealed.jsonl", "train.stages": [{"start": 0, "shares": {"x": 1}}]},
            True,
            r"only the plan may change train\.sources\.x\.path",
        ),
    ],
)
def test_an_unfair_change_is_refused(settings, proposed, message, plan):
    with pytest.raises(UserError, match=message):
        Variant(plan().design).changed(Candidate("it", settings, proposed=proposed))


def test_a_proposer_may_tighten_the_filters_but_not_let_later_text_in(plan):
    baseline = Variant(plan(text="cutoff = 1899\nsources = ['books']").design)
    assert baseline.changed(Candidate("it", {"corpus.quality.min_ocr": 0.9}, proposed=True)) != baseline
    with pytest.raises(UserError, match="only the plan may"):
        baseline.changed(Candidate("it", {"corpus.anachronisms.rule": "off"}, proposed=True))


@pytest.mark.parametrize("path", PLANS, ids=lambda path: path.stem)
def test_the_plans_that_come_with_it_are_fair(path):
    plan = load_plan(path)
    baseline = Variant(plan.design)
    variants = [baseline.changed(each) for change in plan.research.changes for each in listed(change)]
    assert variants and baseline not in variants


@pytest.mark.parametrize("shape", ["works", "one book", "copies", "lines"])
def test_the_halves_share_nothing_with_each_other_or_with_training(
    shape, plan, messages, write_jsonl, tmp_path
):
    works = [row["text"][:4000] for row in messages[:60]]
    texts = {
        "works": works,
        "one book": ["\n".join(works)],
        "copies": [*works, *(work.upper().replace(",", "") for work in works)],
        "lines": [line for work in works for line in work.split(". ")],
    }[shape]
    source = open_texts(write_jsonl(tmp_path / "text.jsonl", [{"text": text} for text in texts]))
    set_exam(tmp_path / "exam", plan("", "research.heldout_mb=1"), source)
    exam = Exam(tmp_path / "exam")
    deciding, sealed = ([row["text"] for row in exam.rows(half)] for half in HALVES)
    kept = list(Without(source, exam).read())
    assert sum(map(len, kept)) > 0.7 * source.size and min(len(deciding), len(sealed)) > 2
    assert np.mean([*map(Overlap(kept).share, [*deciding, *sealed])]) < 0.01
    assert np.mean([*map(Overlap(deciding).share, sealed)]) < 0.01
