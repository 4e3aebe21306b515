import json
import re
import shutil
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from erstwhile.errors import UserError
from erstwhile.evals.core import programs
from erstwhile.evals.core.bundle import Task
from erstwhile.evals.core.catalogue import COMMON
from erstwhile.evals.core.scoring import score_core
from erstwhile.evals.core.settings import CoreSettings
from erstwhile.evals.core.summary import Marked, describe_core, differences, summarise
from erstwhile.inference.opening import open_model
from erstwhile.serve.server import Server
from erstwhile.serve.settings import ServeSettings
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.tokenizer.codec import Tokenizer


def knows_evens(prompt):
    numbers = re.findall(r"Is (\d+) even", prompt)
    return "Answer: " + "BA"[int(numbers[-1]) % 2] if numbers else "Good day."


def counts(scores):
    return {name: (task["correct"], task["total"]) for name, task in scores["tasks"].items()}


def test_the_command_gives_counts_both_baselines_an_interval_and_records(
    erstwhile, trained, bundle, tmp_path
):
    done = erstwhile(
        "core", trained, "--bundle", bundle, "--tasks", "commonsense_qa,Winograd", "--out", tmp_path, "--json"
    )
    scores = json.loads(done.stdout)
    first, second = (right / total for right, total in counts(scores).values())
    assert scores["core"] == pytest.approx(((first - 0.2) / 0.8 + (second - 0.5) / 0.5) / 2)
    assert scores["core_corrected"] == pytest.approx(((first - 0.403) / 0.597 + (second - 0.5) / 0.5) / 2)
    assert scores["intervals"]["core"]["low"] < scores["core"] < scores["intervals"]["core"]["high"]
    assert scores["common"] is None
    assert len((tmp_path / "items.jsonl").read_text().splitlines()) == 24


def test_our_server_gives_the_scores_that_the_model_gets_here(trained, bundle):
    server = Server(trained, ServeSettings(port=0, device="cpu"), None)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        scores = score_core(trained, CoreSettings(bundle=bundle, limit=12), against=server.address)
    finally:
        server.stop()
        thread.join()
    # Twelve items a task cannot show even a model and itself to be within the margin.
    bound = 3 / 12 / (1 - 0.62) / 4
    assert scores["against"]["core"] == pytest.approx(
        {"value": 0, "low": -bound, "high": bound, "verdict": "inconclusive"}
    )
    assert scores["tasks"]["boolq"]["cut"] == 12


def test_common_20_leaves_out_the_other_tasks(make_bundle, chat_server, tmp_path):
    def task(answer):
        return "language_modeling", 0, 0, [{"context": "Say it.", "continuation": answer}]

    folder = make_bundle(tmp_path, **dict.fromkeys(COMMON, task("yes")), bigbench_dyck_languages=task("} ]"))
    scores = score_core(chat_server(lambda _: "Yes, indeed."), CoreSettings(bundle=folder, mode="generation"))
    assert (scores["common"], scores["core"]) == (1, pytest.approx(20 / 21))


@pytest.mark.parametrize(("count", "verdict"), [(20, "inconclusive"), (700, "equivalent")])
def test_items_that_all_went_one_way_leave_some_doubt(count, verdict):
    task = Task("sums", "language_modeling", Path())
    marked = [Marked(task, [], [{"right": False}] * count)]
    assert summarise(marked)["intervals"]["core"] == {"low": 0, "high": pytest.approx(3 / count), "tasks": 1}
    assert differences(marked, marked)["core"]["verdict"] == verdict


def test_a_model_that_always_says_no_is_flagged(chat_server, bundle):
    settings = CoreSettings(bundle=bundle, tasks="boolq", mode="generation", limit=20)
    scores = score_core(chat_server(lambda _: "No."), settings, against=chat_server(knows_evens))
    assert "constant answer: 'no' to 100%" in describe_core(scores)
    assert scores["against"]["core"]["verdict"] == "worse"
    assert score_core(chat_server(knows_evens), settings)["tasks"]["boolq"]["constant"] is None


def test_a_failed_request_is_retried_or_reported_and_the_rest_is_not_asked_again(
    chat_server, bundle, tmp_path
):
    asked, is_down = [], True

    def reply(prompt):
        asked.append(prompt)
        return 503 if (is_down and len(set(asked)) > 40) or len(asked) == 5 else knows_evens(prompt)

    address, settings = chat_server(reply), CoreSettings(bundle=bundle, tasks="boolq", mode="generation")
    with pytest.raises(UserError, match="48 of 80 items have no result, and none was counted as wrong"):
        score_core(address, settings, tmp_path)
    finished, is_down = set(asked[:20]), False
    asked.clear()
    assert counts(score_core(address, settings, tmp_path)) == {"boolq": (80, 80)}
    assert not {prompt for prompt in finished if "even" in prompt} & set(asked)


def test_an_api_with_no_probabilities_points_to_generation(chat_server, bundle):
    with pytest.raises(UserError, match="--mode generation"):
        score_core(chat_server(knows_evens), CoreSettings(bundle=bundle))


def test_a_base_model_writes_its_answers(trained, bundle):
    scores = score_core(trained, CoreSettings(bundle=bundle, mode="generation", limit=12))
    assert counts(scores)["lambada_openai"] == (6, 12)
    assert scores["tasks"]["winograd"]["unanswered"] == 12
    assert (scores["tasks"]["boolq"]["cut"], scores["tasks"]["lambada_openai"]["cut"]) == (12, 0)


def test_arithmetic_needs_no_bundle_and_its_answers_are_right(chat_server, tmp_path):
    def calculate(prompt):
        found = re.search(r"(\d+) (.) (\d+) =$", prompt)
        left, sign, right = (int(found[1]), found[2], int(found[3])) if found else (0, "+", 1)
        return f"{ {'+': left + right, '-': left - right, '*': left * right, '/': left / right}[sign]:g}"

    settings = CoreSettings(tasks="basic_math", mode="generation", downloads=tmp_path, limit=60)
    assert counts(score_core(chat_server(calculate), settings)) == {"basic_math": (60, 60)}


@pytest.fixture
def chat_sets(tmp_path):
    science = {
        "question": "Which is wet?",
        "choices": {"text": ["ash", "rain"], "label": ["1", "2"]},
        "answerKey": "2",
    }
    code = {
        "prompt": "import math\ndef root(x):\n",
        "test": "def check(f):\n    assert f(9) == 3",
        "entry_point": "root",
    }
    rows = {
        "ARC-Easy": science,
        "ARC-Challenge": science | {"answerKey": "1"},
        "MMLU": {"question": "Which is wet?", "choices": ["ash", "dust", "rain", "salt"], "answer": 2},
        "GSM8K": {"question": "What is 999 and 1?", "answer": "999+1=<<999+1=1000>>1000\n#### 1,000"},
        "HumanEval": code,
    }
    for name, row in rows.items():
        (tmp_path / name).mkdir()
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / name / "test.parquet")
    return tmp_path


def test_chatcore_runs_code_only_when_asked(chat_server, chat_sets):
    ran = chat_sets / "ran"
    code = f"Here:\n```python\nopen({str(ran)!r}, 'w')\ndef root(x):\n    return math.sqrt(x)\n```"
    address = chat_server(lambda said: "rain" if "wet" in said else "#### 1000" if "999" in said else code)
    settings = CoreSettings(tasks="chat", mode="generation", downloads=chat_sets)
    assert "--run-code" in score_core(address, settings)["skipped"]["HumanEval"]
    assert not ran.exists()
    scores = score_core(address, settings.model_copy(update={"run_code": True}))
    assert [right for right, _ in counts(scores).values()] == [1, 0, 1, 1, 1]
    assert (scores["core"], scores["chatcore"]) == (None, pytest.approx((4 - 1 / 3) / 5))


def test_chatcore_takes_the_likeliest_label_at_the_start_of_the_reply(trained, chat_sets):
    settings = CoreSettings(tasks="mmlu", downloads=chat_sets, context=200)
    with pytest.raises(UserError, match="is a base model"):
        score_core(trained, settings)
    folder = shutil.copytree(trained / "model", chat_sets / "talker")
    (folder / "tokenizer_config.json").write_text(json.dumps(ChatTemplate(Tokenizer(folder)).described()))
    assert score_core(folder, settings, chat_sets / "out")["tasks"]["MMLU"]["cut"] == 0
    assert score_core(folder, settings.model_copy(update={"context": 20}))["tasks"]["MMLU"]["cut"] == 1
    said = "Multiple Choice question: Which is wet?\n- ash=A\n- dust=B\n- rain=C\n- salt=D\n\n"
    messages = [{"role": "user", "content": said + "Respond only with the letter of the correct answer."}]
    model = open_model(folder, "cpu")
    logits = model.transformer.logits(model.transformer(torch.tensor([model.encode_chat(messages)])))
    losses = [-logits[0, -1].log_softmax(0)[index].item() for [index] in model.encode(list("ABCD"))]
    assert json.loads((chat_sets / "out/items.jsonl").read_text())["losses"] == pytest.approx(
        losses, abs=1e-3
    )


@pytest.mark.parametrize("reply", ["def f(): return 2", "raise SystemExit(0)", "while True: pass"])
def test_a_program_that_is_wrong_leaves_early_or_never_ends_fails(reply, monkeypatch):
    monkeypatch.setattr(programs, "SECONDS", 0.5)
    assert not programs.passes("", reply, "assert f() == 1")
