import json
import re
from pathlib import Path

import pytest

from erstwhile.errors import UserError
from erstwhile.model.transformer import count_parameters
from erstwhile.pipeline.planning import plan_recipe
from erstwhile.pipeline.recipe import load_recipe
from erstwhile.pipeline.stages import run_recipe
from erstwhile.pipeline.template import write_recipe
from erstwhile.train.engine import Engine
from erstwhile.train.journal import read_log
from erstwhile.train.plan import Hardware
from erstwhile.train.pretrain import estimate_plan, train

RECIPES = Path(__file__).parents[2] / "recipes"
PUBLISHED = {
    "bart": 2.82e9,
    "sprocket-and-say": 77e6,
    "piston-and-prose-sm": 75e6,
    "piston-and-prose-lg": 141e6,
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_has_its_parameter_count(name):
    recipe = load_recipe(RECIPES / f"{name}.toml")
    sizes = dict.fromkeys(("main", "science"), 10**11)
    plan = estimate_plan(recipe.train, Hardware(True, 0), sizes, recipe.tokenizer.vocab)
    assert count_parameters(plan.model) == pytest.approx(PUBLISHED[name], rel=0.004)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_trains_scaled_down(name, old_corpus, old_tokens, tiny, tmp_path):
    smaller = [*tiny, "steps=40", "watch.checks=4", "model.mlp_width=64"]
    smaller += ["sources.science.subjects=[]", "sources.science.years=[1790, 1810]"] * (name == "bart")
    settings = load_recipe(RECIPES / f"{name}.toml", [f"train.{each}" for each in smaller]).train
    train(old_corpus, tmp_path, settings, tokenizer=old_tokens / "tokenizer")
    scores = [record["bpb"] for record in read_log(tmp_path) if "bpb" in record]
    assert scores[-1] < scores[0] - 0.02


def test_the_written_recipe_loads_and_its_comments_show_true_defaults(tmp_path):
    path = write_recipe(tmp_path / "recipe.toml", 1850, ['old "books"'], 2)
    recipe = load_recipe(path)
    assert (recipe.corpus.cutoff, recipe.train.minutes, recipe.sources) == (
        1850,
        2,
        (str(tmp_path / 'old "books"'),),
    )
    settings, _, mixture = path.read_text().partition("# Midtraining")
    path.write_text(re.sub(r"(?m)^# (\w+ = \S.*|\[[\w.]+\])$", r"\1", settings))
    whole, optional = load_recipe(path), {"tokenizer", "core", "chat", "finetune", "export"}
    assert whole.model_dump(exclude=optional) == recipe.model_dump(exclude=optional)
    assert (recipe.finetune, whole.finetune.cutoff, whole.chat.qa) == (None, 1850, True)
    path.write_text(settings + mixture.partition("\n")[2].replace("# ", ""))
    assert load_recipe(path).train.stages[0].shares == {"main": 0.8, "science": 0.2}
    with pytest.raises(UserError, match="there already"):
        write_recipe(path)


@pytest.fixture
def recipe(old_text, tiny, tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text(
        f'cutoff = 1810\nsources = "{old_text}"\n[train]\nsteps = 10\n[eval]\nonly = ["bpb"]\n'
        "[samples]\nmax_tokens = 5\n"
    )
    return lambda *changes: load_recipe(path, [*(f"train.{each}" for each in tiny), *changes])


def test_only_what_is_out_of_date_runs_and_no_model_is_lost(recipe, tmp_path):
    def stamps():
        return [(out / stage / "erstwhile.json").stat().st_mtime_ns for stage in ("corpus", "train", "eval")]

    out = tmp_path / "out"
    first = run_recipe(recipe(), out, workers=1)
    made, weights = stamps(), (out / "model" / "model.safetensors").read_bytes()
    assert run_recipe(recipe(), out, workers=1).eval == first.eval
    assert stamps() == made
    assert run_recipe(recipe("train.steps=12"), out, workers=1).eval != first.eval
    assert [now == then for now, then in zip(stamps(), made, strict=True)] == [True, False, False]
    assert (out / "train-1" / "model" / "model.safetensors").read_bytes() == weights


def test_users_text_stays_text_in_the_report(recipe, tmp_path):
    results = run_recipe(recipe("samples.prompts=['<script>alert(1)</script>']"), tmp_path / "out", workers=1)
    assert "&lt;script&gt;" in results.report.read_text()
    assert "<script>" not in results.report.read_text()


def test_the_plan_gives_shares_epochs_time_and_cost_and_objects(recipe, old_corpus, monkeypatch):
    monkeypatch.setattr("erstwhile.train.forecast.TRIAL_SECONDS", 0.05)
    mixture = ["train.sources.early={years=[1790, 1795], max_epochs=3}", "train.steps=100000"]
    mixture += ["train.stages=[{start=0.5, shares={main=0.8, early=0.2}}]", "train.watch.price_per_hour=2"]
    facts = plan_recipe(recipe("cutoff=1830", *mixture), old_corpus.parent, hours=0.001)
    early = facts["stages"][1]["sources"]["early"]
    assert (facts["tokens"], early["share"], early["tokens"]) == (25_600_000, 0.2, 2_560_000)
    assert early["epochs"] > 100
    assert facts["seconds"] == pytest.approx(facts["tokens"] / facts["tokens_per_second"])
    assert facts["cost"] == pytest.approx(facts["seconds"] / 1800)
    assert "past its max_epochs of 3" in facts["objections"][0]
    assert "would not have come down" in facts["objections"][1]


def test_the_demo_goes_from_nothing_to_a_model_and_a_report(erstwhile, tmp_path):
    results = json.loads(erstwhile("demo", "--out", "demo", "--minutes", 0.03, "--json", cwd=tmp_path).stdout)
    assert results["eval"]["bpb"]["low"] < results["eval"]["bpb"]["high"] < 3
    assert len(results["samples"]) == 4
    assert (results["replies"][-1]["prompt"], results["replies"][-1]["ended"]) == ("hello", True)
    assert "cutoff 1899" in (tmp_path / results["chat_model"] / "README.md").read_text()
    assert results["audit"]["verdict"] == "inconclusive"
    report = (tmp_path / "demo" / "report.html").read_text()
    for part in (
        "A model of 1899",
        "Dropped: after the cutoff",
        "<svg",
        "bits per byte",
        "Logic",
        "Leak audit",
    ):
        assert part in report
    assert erstwhile("generate", tmp_path / "demo", "The", "--max-tokens", 5).stdout.startswith("The")
    assert "Finished at step" in erstwhile("status", tmp_path / "demo").stdout


def test_a_recipe_never_takes_over_a_model_that_it_did_not_make(recipe, trained):
    with pytest.raises(UserError, match="already holds a run, which no recipe put there"):
        run_recipe(recipe(), trained)


def test_a_lower_cutoff_leaves_no_later_model_behind_and_spares_a_paused_run(recipe, tmp_path, monkeypatch):
    def run(cutoff):
        return run_recipe(recipe(f"cutoff={cutoff}", "tokenizer.vocab=600"), out, workers=1).train

    out, step = tmp_path / "out", Engine.step
    run(1850)
    monkeypatch.setattr(Engine, "step", lambda *given: ((out / "train" / "STOP").touch(), step(*given))[1])
    assert not run(1840)["finished"]  # It keeps the same books.
    assert not (out / "model").exists()
    with pytest.raises(UserError, match="is unfinished, and since it began, cutoff was 1840, now 1800"):
        run(1800)
    assert run(1840)["resumed_from"] == 1
