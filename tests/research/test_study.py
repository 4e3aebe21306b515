import json
import subprocess
import sys
import time

import psutil
import pytest
from typer.testing import CliRunner

from erstwhile.cli import app
from erstwhile.errors import UserError
from erstwhile.pipeline.recipe import load_recipe
from erstwhile.research.exam import Exam, Overlap
from erstwhile.research.ledger import Ledger
from erstwhile.research.noise import measure_noise
from erstwhile.research.report import describe_study, report
from erstwhile.research.settings import load_plan
from erstwhile.research.study import run_study
from erstwhile.synth.rows import conversation

SLOW = ("train.optimizer.name=adamw", "train.optimizer.lr=0.0005")
CHANGES = """
changes = [
    { name = "<b>$broken", set.train.optimizer.options.nonsense = 1 },
    { values.train.optimizer.lr = [0.0005, 0.00001, 0.006, 0.01] },
    { set.train.seed = 5 },
]
"""


def verdicts(facts):
    return [verdict["verdict"] for verdict in facts["verdicts"]]


def test_a_study_promotes_a_true_gain_outlives_a_crash_and_ends_on_sealed_text(plan, tmp_path):
    out, asked = tmp_path / "out", plan(CHANGES, *SLOW, "train.watch.price_per_hour=3600")
    facts = run_study(asked, out)
    assert verdicts(facts)[:5] == ["crashed", "no change", "worse", "outdone", "promoted"]
    assert facts["promoted"] == ["optimizer.lr = 0.01"]
    assert "refuses its settings" in facts["verdicts"][0]["error"]
    assert facts["final"]["bpb"]["gain"]["value"] > 0.1
    assert facts["cost"] == pytest.approx(facts["seconds"])
    assert load_recipe(out / "best.json").train.optimizer.lr == 0.01
    page = (out / "report.html").read_text()
    assert page.count("<svg") == 2 and "&lt;b&gt;$broken" in page and "<b>$broken" not in page

    trials = [trial for trial in Ledger(out).entries("trial") if "error" not in trial]
    stages_of_seed = {}
    for trial in trials:
        stages_of_seed.setdefault(trial["seed"], set()).add(trial["stage"].replace("screen", "noise"))
        assert trial["spent"]["train"]["tokens"] == (1536 if trial["stage"] == "longer" else 1024)
        assert (trial["half"] == "sealed") == (trial["stage"] == "final")
    assert all(len(stages) == 1 for stages in stages_of_seed.values())
    assert len(facts["noise"]) == 2  # The new baseline has a floor of its own.

    assert run_study(asked, out) == facts == report(out)
    assert "On the sealed text" in describe_study(facts)
    with pytest.raises(UserError, match="has opened its sealed text"):
        run_study(
            plan("changes = [{ set.train.dropout = 0.1 }]", *SLOW, "train.watch.price_per_hour=3600"), out
        )
    with pytest.raises(UserError, match=r"research\.fresh_seeds was 2, now 9"):
        run_study(plan(CHANGES, *SLOW, "train.watch.price_per_hour=3600", "research.fresh_seeds=9"), out)


def test_an_exam_that_was_tampered_with_stops_the_study_and_blames_no_candidate(plan, tmp_path):
    out = tmp_path / "out"
    run_study(plan("", "research.seeds=2"), out, keep_open=True)
    (out / "exam" / "deciding.jsonl").write_text('{"unit": 0, "text": "the the the"}\n')
    with pytest.raises(UserError, match=r"held-out text in .* has been changed"):
        run_study(plan("changes = [{ set.train.dropout = 0.1 }]", "research.seeds=2"), out)
    assert not Ledger(out).verdicts()


def test_a_killed_search_leaves_no_worker_and_goes_on_where_it_was(write_plan, tmp_path):
    search = "[[research.changes]]\nranges.train.optimizer.lr = [0.0001, 0.02]\ntrials = 5"
    path, out = write_plan(tmp_path, search), tmp_path / "out"
    command = [sys.executable, "-m", "erstwhile", "research", "run", path, "--out", out]
    process = psutil.Popen([*command, *(f"--set={each}" for each in SLOW)], stderr=subprocess.DEVNULL)
    while len(Ledger(out).entries("trial")) < 4:
        assert process.poll() is None
        time.sleep(0.02)
    workers = process.children()
    process.kill()
    process.wait()
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers):
        time.sleep(0.02)
    before = Ledger(out).entries("trial")
    with (out / "ledger.jsonl").open("a") as ledger:
        ledger.write('{"key": "trial 12')

    facts = run_study(load_plan(path, SLOW), out)
    trials = Ledger(out).entries("trial")
    assert trials[: len(before)] == before and not facts["crashed"]
    assert len(facts["verdicts"]) == sum(trial["stage"] == "screen" for trial in trials) == 5
    assert all(0.0001 <= each["candidate"]["set"]["train.optimizer.lr"] <= 0.02 for each in facts["verdicts"])


def test_other_filters_tokenizers_and_mixtures_sit_the_same_exam_and_never_read_it(
    plan, small_text, tmp_path
):
    from erstwhile.evals.training_text import RunTexts

    changes = """changes = [
        { set.corpus.earliest = 1810 },
        { set.tokenizer.vocab = 600 },
        { set.train = { sources.raw.path = "raw.jsonl", stages = [{ start = 0, shares = { raw = 1 } }] } },
    ]"""
    (tmp_path / "raw.jsonl").write_bytes(small_text.read_bytes())
    out, text = tmp_path / "out", f"cutoff = 1840\nsources = ['{small_text}']"
    facts = run_study(plan(changes, "research.seeds=2", text=text), out, keep_open=True)
    assert len(facts["verdicts"]) == 3 and not facts["crashed"] and not facts["final"]
    assert len({tuple(trial["units"]["bpb"][1]) for trial in Ledger(out).entries("trial")}) == 1
    exam, stores = Exam(out / "exam"), sorted((out / "data").glob("tokens-*"))
    assert len(stores) >= 4
    for store in stores:
        trained_on = Overlap(list(RunTexts(store, [store]).read()))
        assert max(trained_on.share(row["text"]) for row in exam.rows("works")) < 0.05


def test_a_curriculum_is_judged_by_replies_that_were_not_trained_on(plan, trained, write_jsonl, tmp_path):
    rows = [
        {"messages": conversation(f"What of ship {n}?", f"Ship {n} is in port."), "category": "ab"[n % 2]}
        for n in range(40)
    ]
    write_jsonl(tmp_path / "chat.jsonl", rows)
    write_jsonl(tmp_path / "held.jsonl", rows[:8])
    more = """conversations = "held.jsonl"
    changes = [{ set.finetune.stages = [{ start = 0.5, categories = ["a"] }] }]
    [finetune]
    data = ["chat.jsonl"]
    tokens = 512
    batch = 128
    allow_later = true
    """
    overrides = ("train=none", "tokenizer=none", "research.seeds=2", "research.keep_models=true")
    facts = run_study(plan(more, *overrides, text=f"base = '{trained}'"), tmp_path / "out", keep_open=True)
    assert facts["score"] == "replies" and facts["verdicts"][0]["gates"] and not facts["crashed"]
    dropped = next((tmp_path / "out" / "trials").glob("*/finetune/conversations.dropped"))
    assert len(dropped.read_text().splitlines()) == 8


def test_the_noise_command_gives_a_score_for_each_seed_and_a_floor(tiny, small_text, tmp_path):
    options = [f"--set={each}" for each in (*tiny, "research.heldout_mb=0.005")]
    arguments = ["research", "noise", small_text, "--steps", 4, "--seeds", 3, "--out", tmp_path, "--json"]
    facts = json.loads(CliRunner().invoke(app, [*map(str, arguments), *options]).stdout)
    assert len(set(facts["bpb"])) == 3
    assert max(facts["bpb"]) - min(facts["bpb"]) < facts["floor"] < 0.5
    assert {trial["spent"]["train"]["steps"] for trial in Ledger(tmp_path).entries("trial")} == {4}


def test_core_has_a_floor_and_more_seeds_reuse_the_first(plan, write_jsonl, tmp_path):
    from erstwhile.evals.core.scoring import score_core

    (tmp_path / "bundle" / "eval_data").mkdir(parents=True)
    for name, count in (("copa", 40), ("piqa", 15)):
        rows = [{"query": f"No. {n} is", "choices": [f"x{n}", f"{n}q"], "gold": n % 2} for n in range(count)]
        write_jsonl(tmp_path / "bundle" / "eval_data" / f"{name}.jsonl", rows)
    kind = {"num_fewshot": [0], "icl_task_type": "multiple_choice"}
    tasks = [{"label": name, "dataset_uri": f"{name}.jsonl"} | kind for name in ("copa", "piqa")]
    (tmp_path / "bundle" / "core.yaml").write_text(json.dumps({"icl_tasks": tasks}))
    (tmp_path / "bundle" / "eval_meta_data.csv").write_text("Eval Task,Random baseline\ncopa,50\npiqa,25\n")
    more, out = "keep_models = true\n[core]\nbundle = 'bundle'", tmp_path / "out"
    two, three = (measure_noise(plan(more, f"research.seeds={count}"), out) for count in (2, 3))
    trials = Ledger(out).entries("trial")
    assert three["core"][:2] == two["core"] and len(trials) == 3
    assert three["scores"]["core"]["floor"] > 0
    model = out / "trials" / trials[0]["trial"] / "train"
    assert score_core(model, plan(more).core)["core"] == pytest.approx(two["core"][0])


def test_changed_text_is_refused_and_a_plan_that_never_began_may_be_mended(plan, small_text, tmp_path):
    own, out = tmp_path / "own.jsonl", tmp_path / "out"
    own.write_bytes(small_text.read_bytes())
    with pytest.raises(UserError, match="may hold later text"):
        measure_noise(plan("", text="cutoff = 1800\ntext = 'own.jsonl'"), out)
    asked = plan("", "research.seeds=2", text="text = 'own.jsonl'")
    first = measure_noise(asked, out)
    own.write_bytes(b"".join(small_text.read_bytes().splitlines(keepends=True)[5:]))
    with pytest.raises(UserError, match="The text has changed"):
        measure_noise(asked, out)
    assert measure_noise(asked, out, overwrite=True)["bpb"] != first["bpb"]
