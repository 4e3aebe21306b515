import json
import math
import shutil
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from erstwhile.artifacts import Manifest, Vintage, find_manifest, fingerprint_file, write_manifest
from erstwhile.errors import UserError
from erstwhile.inference.opening import open_model
from erstwhile.inference.settings import Sampling
from erstwhile.settings import resolve
from erstwhile.synth.rows import conversation
from erstwhile.synth.tuning.finetune import finetune, preview, resume
from erstwhile.synth.tuning.preflight import describe_preflight
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.train.branch import anneal
from erstwhile.train.engine import Engine
from erstwhile.train.settings import RunSettings

LATER = "The astronauts watched television and sent email over the Internet in 1997."


def dated(original, path, **vintage):
    shutil.copy(original, path)
    made = Manifest(kind="chat", vintage=Vintage(verified=True, **vintage), settings={}, inputs={})
    write_manifest(path, made.model_copy(update={"fingerprint": fingerprint_file(path)}))
    return path


def test_the_command_gives_a_model_that_answers_hello_and_stops(erstwhile, trained, chat_file, tmp_path):
    done = erstwhile(
        "finetune", trained, chat_file, "--out", tmp_path, "--steps", 100, "--set", "batch=512", "--json"
    )
    assert json.loads(done.stdout)["steps"] == 100
    assert "«" in done.stderr
    model = open_model(tmp_path, "cpu")
    [reply] = model.complete([conversation("hello")], Sampling(temperature=0))
    assert (model.is_chat, reply.text, reply.finish) == (True, "Good day.", "end")
    assert model.vintage == Vintage(cutoff=1830)  # No corpus build has seen the chat data.
    with pytest.raises(UserError, match="fine-tuning run"):
        anneal(tmp_path, tmp_path / "branch", RunSettings(steps=1))


def test_anothers_llama_is_tuned_runs_in_transformers_and_is_called_modern(
    llama, chat_file, tuning, tmp_path
):
    folder = finetune(llama, [chat_file], tmp_path / "run", tuning("steps=100", "batch=512", "noise=0")).model
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(
        conversation("hello"), add_generation_prompt=True, return_tensors="pt"
    )
    reply = model.generate(**prompt, max_new_tokens=30)[0, prompt["input_ids"].shape[1] :]
    assert tokenizer.decode(reply) == "Good day.<|end|>"
    assert model.config.max_position_embeddings == 512
    again = finetune(folder, [chat_file], tmp_path / "again", tuning("steps=1")).model
    for card in (folder / "README.md", again / "README.md"):
        assert "Its base is modern" in card.read_text()


def test_a_stopped_run_ends_as_an_unbroken_one_does(trained, chat_file, tuning, tmp_path, monkeypatch):
    data = dated(chat_file, tmp_path / "data.jsonl", cutoff=1830)
    settings = tuning("replay=0.2", "stages=[{start=0.4, shares={greeting=0.5}}]")
    whole = finetune(trained, [data], tmp_path / "whole", settings)
    out, step = tmp_path / "broken", Engine.step

    def stopping(engine, batch, pace, *rest):
        if pace.step in (2, 7):
            (out / "STOP").touch()
        return step(engine, batch, pace, *rest)

    monkeypatch.setattr(Engine, "step", stopping)
    assert finetune(trained, [data], out, settings).steps == 3
    assert finetune(trained, [data], out, settings).resumed_from == 3
    with pytest.raises(UserError, match=r"noise was 0\.6, now 0\.1"):
        finetune(trained, [data], out, settings.model_copy(update={"noise": 0.1}))
    data.unlink()
    assert resume(out).resumed_from == 8
    assert find_manifest(out / "model").fingerprint == find_manifest(whole.model).fingerprint
    assert find_manifest(whole.model).vintage == Vintage(cutoff=1830, verified=True)
    assert "| replay |" in (whole.model / "README.md").read_text()


def test_later_data_is_refused_unless_it_is_declared(trained, chat_file, tuning, tmp_path):
    data = dated(chat_file, tmp_path / "late.jsonl", cutoff=1930, modern_model=True)
    with pytest.raises(UserError, match=r"cutoff is 1830, but the data late.jsonl \(cutoff 1930\)"):
        finetune(trained, [data], tmp_path / "run", tuning())
    card = (
        finetune(trained, [data], tmp_path / "run", tuning("allow_later=true", "steps=1")).model / "README.md"
    )
    assert "includes later text: the data late.jsonl" in card.read_text()
    assert "written by a modern model" in card.read_text()


def test_the_preflight_counts_what_is_dropped_and_shows_the_mask(trained, tuning, write_jsonl, tmp_path):
    rows = [
        {"messages": conversation("Who <|end|>?", "A friend.", "More?", "the " * 100)},
        {"messages": conversation("the " * 100, "So.")},
        {"messages": conversation("What then?", LATER)},
        {"messages": conversation("When?", "Soon."), "year": 1831},
        {"messages": conversation("Held?", "Yes."), "heldout": True},
        {"messages": conversation("Unanswered?")},
        {"messages": conversation("which way is north", "That.")},
    ]
    probe = write_jsonl(tmp_path / "probe.jsonl", [{"messages": conversation("Well met, stranger!", "Ay.")}])
    with pytest.raises(UserError, match="evaluation item: 1"):
        preview(trained, [probe])
    data = write_jsonl(tmp_path / "rows.jsonl", rows)
    facts = preview(trained, [data], tuning("noise=0"), evaluation=["Which way is north?"])
    assert (facts["read"], facts["kept"], facts["shortened"]) == (7, 1, 1)
    rules = ["longer than the context", "anachronism", "after the cutoff", "from a held-out work"]
    assert facts["dropped"] == dict.fromkeys([*rules, "no conversation", "evaluation item"], 1)
    assert "<|user|> Who <|end|>?<|end|><|assistant|>«A friend.<|end|>»" in describe_preflight(facts)


def test_one_row_is_enough_and_none_is_a_clear_error(llama, write_jsonl, tuning, tmp_path):
    one = write_jsonl(tmp_path / "one.jsonl", [{"question": "Why?", "answer": "So."}])
    assert math.isfinite(finetune(llama, [one], tmp_path / "a", tuning("steps=3")).loss)
    long = write_jsonl(tmp_path / "long.jsonl", [{"question": "Why?", "answer": "So. " * 600}])
    with pytest.raises(UserError, match="longer than the context: 1"):
        finetune(llama, [long], tmp_path / "b", tuning())
    assert finetune(llama, [one], tmp_path / "b", tuning("steps=1")).finished
    with pytest.raises(UserError, match="lies inside"):
        finetune(tmp_path / "b", [one], tmp_path / "b", tuning(), overwrite=True)


def test_barts_curriculum_has_three_stages_on_any_data(llama, chat_file):
    recipe = Path(__file__).parents[3] / "recipes" / "bart-chat.toml"
    settings = resolve(FinetuneSettings, recipe=recipe, section="finetune")
    facts = preview(llama, [chat_file], settings)
    assert len(facts["stages"]) == 3
    assert facts["in_no_stage"] > 50
