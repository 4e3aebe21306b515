import json
from collections import Counter
from pathlib import Path

import pytest

from erstwhile.errors import UserError
from erstwhile.evals.card import describe_scores
from erstwhile.evals.chat import probes
from erstwhile.evals.compare import compare, describe_comparison
from erstwhile.evals.evaluate import evaluate
from erstwhile.evals.settings import EvalSettings
from erstwhile.evals.workspace import identity
from erstwhile.inference.local import LocalModel
from erstwhile.tokenizer.training import TokenizerSettings
from erstwhile.train.pretrain import train

CHAT = EvalSettings(only=("chat",), seeds=1)


@pytest.fixture(scope="module")
def reciter(messages, write_jsonl, tiny_settings, tmp_path_factory):
    """A run that has read one paragraph over and over."""
    folder = tmp_path_factory.mktemp("reciter")
    text = write_jsonl(
        folder / "text.jsonl", [{"text": " ".join(messages[90]["text"][3000:3300].split())}] * 50
    )
    settings = tiny_settings("steps=150", "watch.checks=0")
    train(text, folder / "run", settings, tokenizer=TokenizerSettings(vocab=600))
    return folder / "run"


def test_the_default_card_has_all_that_applies(trained, tmp_path):
    scores = evaluate(trained, out=tmp_path)
    assert set(scores) == {
        "bpb",
        "replies",
        "logic",
        "traps",
        "period",
        "hygiene",
        "memory",
        "unknowns",
        "about",
    }
    assert (list(scores["about"]["skipped"]), scores["about"]["cutoff"]) == (["chat"], 1830)
    assert scores["logic"]["without_context"]["value"] == 0.5
    assert scores["traps"]["shock"]["low"] > 0
    assert scores["memory"]["recitals"] == 0
    assert json.loads((tmp_path / "scores.json").read_text())["logic"] == scores["logic"]
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert "Prefers the sensible ending" in describe_scores(scores)
    with pytest.raises(UserError, match="holds a different report card: cutoff was 1830, now 1930"):
        evaluate(trained, EvalSettings(cutoff=1930), tmp_path)


def test_recital_is_seen_against_a_control(reciter, trained):
    memory = evaluate(reciter, EvalSettings(only=("memory",), control=str(trained)))["memory"]
    assert memory["excess"]["low"] > 5 > memory["control"]["high"]


def test_a_measure_that_was_asked_for_says_what_it_needs(reciter):
    with pytest.raises(UserError, match="bpb cannot be taken: it needs --heldout"):
        evaluate(reciter, EvalSettings(only=("bpb",)))


def test_models_with_other_tokenizers_are_compared_on_the_first_one_s_text(trained, reciter, tmp_path):
    result = compare([trained, reciter, trained], EvalSettings(only=("bpb", "period")), tmp_path)
    _, worse, same = result["measures"]["bpb"]["value"]["models"].values()
    assert (worse["verdict"], same["verdict"]) == ("worse", "equivalent")
    assert "worse" in describe_comparison(result)
    assert "equivalent" in (tmp_path / "report.html").read_text()


def test_cards_of_different_exams_are_not_paired(trained, tmp_path):
    for cutoff in (1899, 1930):
        evaluate(trained, EvalSettings(only=("traps", "period"), cutoff=cutoff), tmp_path / str(cutoff))
    result = compare([tmp_path / "1899", tmp_path / "1930"])
    assert (list(result["measures"]), result["unpaired"]) == (["period"], ["traps"])
    assert not compare([tmp_path / "1899", tmp_path / "1930"], EvalSettings(only=("period",)))["unpaired"]


def test_an_interrupted_evaluation_resumes(trained, monkeypatch, tmp_path):
    def score(model, pairs):
        if len(batches) == 2:
            batches.append([])
            raise KeyboardInterrupt
        batches.append(pairs)
        return original(model, pairs)

    settings, original, batches = EvalSettings(only=("logic",)), LocalModel.score_continuations, []
    whole = evaluate(trained, settings, tmp_path / "whole")["logic"]
    monkeypatch.setenv("ERSTWHILE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(LocalModel, "score_continuations", score)
    with pytest.raises(KeyboardInterrupt):
        evaluate(trained, settings)
    assert evaluate(trained, settings)["logic"] == whole
    assert max(Counter(pair for batch in batches for pair in batch).values()) == 1


def test_answers_are_not_reused_for_another_tokenizer(trained, reciter):
    model = LocalModel.open(trained)
    before = identity(model)
    model.tokenizer = LocalModel.open(reciter).tokenizer
    assert identity(model) != before


def test_a_key_in_an_address_is_not_printed(trained, capfd):
    with pytest.raises(UserError, match="A key goes in") as refusal:
        compare(["http://me:sesame@127.0.0.1:1/v1", trained])
    assert "sesame" not in str(refusal.value) + "".join(capfd.readouterr())


def scripted(said):
    """Right on clean questions and puzzled by gibberish, but it runs on after casual input."""
    probe = next((probe for probe in probes() if probe.turns[-1] == said), None)
    replies = {"gibberish": "I beg your pardon?", "casual": "<b>Well</b>.\nUser: And then?"}
    return replies.get(probe.kind, f"It is {probe.wanted}.") if probe else "Indeed."


def test_a_chat_only_server_gets_the_measures_that_it_can_take(chat_server):
    scores = evaluate(chat_server(scripted), EvalSettings(seeds=1))
    assert set(scores) == {"chat", "unknowns", "about"}
    names = (
        "right",
        "failure_clean",
        "failure_casual",
        "failure_gap",
        "non_answer_gibberish",
        "several_turns",
    )
    assert [scores["chat"][name]["value"] for name in names] == pytest.approx([1, 0, 1, 1 / 3, 1, 1])
    assert "<b>Well" not in Path(scores["about"]["report"]).read_text()


def test_a_failed_request_is_retried_or_reported_and_never_wrong(chat_server):
    def reply(said):
        asked[said] += 1
        if "acorn" in said and asked[said] < 3:
            return 429
        return 500 if "Italy" in said and is_down else scripted(said)

    asked, is_down = Counter(), True
    address = chat_server(reply)
    with pytest.raises(UserError, match=r"none was counted as wrong.*status 500"):
        evaluate(address, CHAT)
    is_down = False
    chat = evaluate(address, CHAT)["chat"]
    assert (chat["right"]["value"], chat["several_turns"]["value"]) == (1, 1)
    assert asked[probes()[0].turns[0]] == 1
