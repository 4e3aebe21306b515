"""Whole evaluations give the same scores through the API as from the weights."""

import json

import pytest

from erstwhile.evals.core.scoring import score_core
from erstwhile.evals.core.settings import CoreSettings
from erstwhile.evals.evaluate import evaluate
from erstwhile.evals.settings import EvalSettings

THINGS = ["Treasury", "United States", "Army", "public debt", "Government", "people", "Indian tribes"]


def figures(scores):
    """Every number in a nest of results."""
    if isinstance(scores, dict | list):
        parts = scores.values() if isinstance(scores, dict) else scores
        return [figure for part in parts for figure in figures(part)]
    return [scores] if isinstance(scores, int | float) else []


def test_core(server, talker, write_jsonl, tmp_path):
    rows = {
        "multiple_choice": [
            {"query": f"The {one} of the", "choices": THINGS[:4], "gold": 1} for one in THINGS
        ],
        "schema": [{"context_options": [one, "The"], "continuation": "of the", "gold": 0} for one in THINGS],
        "language_modeling": [{"context": f"The {one} of", "continuation": "the"} for one in THINGS],
    }
    (tmp_path / "eval_data").mkdir()
    tasks = []
    for kind, items in rows.items():
        write_jsonl(tmp_path / "eval_data" / kind, items)
        tasks.append({"label": kind, "icl_task_type": kind, "dataset_uri": kind, "num_fewshot": [6]})
    (tmp_path / "core.yaml").write_text(json.dumps({"icl_tasks": tasks}))
    (tmp_path / "eval_meta_data.csv").write_text("Eval Task,Random baseline\n" + ",25\n".join([*rows, ""]))
    here, there = (
        score_core(model, CoreSettings(bundle=tmp_path), tmp_path / name)
        for name, model in (("here", talker), ("there", server.address))
    )
    assert there["tasks"].keys() == rows.keys()
    assert (there["core"], there["tasks"]) == (here["core"], here["tasks"])


def test_eval(server, talker, messages, write_jsonl, tmp_path):
    heldout = write_jsonl(
        tmp_path / "heldout.jsonl", [{"text": row["text"][:900]} for row in messages[60:64]]
    )
    settings = EvalSettings(only=("bpb", "logic", "replies"), heldout=heldout)
    here, there = (
        evaluate(model, settings, tmp_path / name)
        for name, model in (("here", talker), ("there", server.address))
    )
    for measure in settings.only:
        assert figures(there[measure]) == pytest.approx(figures(here[measure]), abs=1e-3)


def test_lm_evals_local_completions(server, talker):
    """It needs the extra `harness`."""
    pytest.importorskip("lm_eval")
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM
    from lm_eval.models.openai_completions import LocalCompletionsAPI

    url, alike = (
        f"{server.address}/v1/completions",
        {"batch_size": 4, "add_bos_token": True, "max_length": 64},
    )
    models = HFLM(str(talker), device="cpu", **alike), LocalCompletionsAPI(url, model=str(talker), **alike)
    pairs = [(f"The {one} of the", f" {other}") for one in THINGS for other in THINGS]
    asked = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    here, there = (model.loglikelihood(asked) for model in models)
    assert [logprob for logprob, _ in there] == pytest.approx([logprob for logprob, _ in here], abs=1e-3)
    assert [greedy for _, greedy in there] == [greedy for _, greedy in here]
    assert any(greedy for _, greedy in here)
    way = {"until": ["."], "max_gen_toks": 12, "do_sample": False}
    asked = [Instance("generate_until", {}, (f"The {one}", way), index) for index, one in enumerate(THINGS)]
    here, there = (model.generate_until(asked) for model in models)
    assert there == here
