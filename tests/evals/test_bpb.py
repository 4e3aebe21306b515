import json
import math

import numpy as np
import pytest
import torch
import transformers

from erstwhile.corpus.export import export_jsonl
from erstwhile.errors import UserError
from erstwhile.evals.curves import plot_runs
from erstwhile.evals.evaluate import evaluate
from erstwhile.evals.settings import EvalSettings
from erstwhile.evals.statistics import ratio_of_sums
from erstwhile.tokenizer.training import TokenizerSettings
from erstwhile.train.pretrain import train


def test_bits_per_byte_agrees_with_transformers(trained, messages, write_jsonl, tmp_path):
    texts = [row["text"][500:620] + " £é" for row in messages[45:60]]
    model = transformers.AutoModelForCausalLM.from_pretrained(trained / "model")
    tokenizer, nats = transformers.AutoTokenizer.from_pretrained(trained / "model"), 0.0
    for text in texts:
        ids = torch.tensor([tokenizer.encode(text)])
        nats += model(ids, labels=ids).loss.item() * (ids.numel() - 1)
    heldout = write_jsonl(tmp_path / "heldout.jsonl", [{"text": text} for text in texts])
    score = evaluate(trained, EvalSettings(heldout=heldout))["bpb"]
    assert score["value"] == pytest.approx(nats / math.log(2) / len("".join(texts).encode()), rel=1e-5)
    assert score["low"] < score["value"] < score["high"]
    assert score["over"] == "documents"


def test_a_corpus_is_scored_on_its_held_out_works_and_the_records_kept(trained, old_corpus, tmp_path):
    score = evaluate(trained, EvalSettings(heldout=old_corpus), tmp_path)["bpb"]
    records = [json.loads(line) for line in (tmp_path / "bpb.jsonl").read_text().splitlines()]
    held = json.loads((old_corpus / "erstwhile.json").read_text())["facts"]["kept"]["heldout"]
    assert score["documents"] == held["documents"]
    assert score["value"] == pytest.approx(sum(r["bits"] for r in records) / sum(r["bytes"] for r in records))


@pytest.mark.parametrize("units", [40, 20_000])
def test_the_interval_covers_the_truth_about_as_often_as_it_says(units):
    rng, trials = np.random.default_rng(0), 100 if units < 100 else 8
    estimates = [ratio_of_sums(rng.normal(2, 0.3, units), np.ones(units)) for _ in range(trials)]
    assert np.mean([each.low <= 2 <= each.high for each in estimates]) >= 0.85
    assert np.mean([each.high - each.low for each in estimates]) == pytest.approx(
        3.92 * 0.3 / units**0.5, rel=0.1
    )


def test_runs_are_plotted_together(trained, tmp_path):
    (tmp_path / "$other_").symlink_to(trained)
    drawn = plot_runs([trained, tmp_path / "$other_"], tmp_path / "curves.svg").read_text()
    assert "Held-out bits per byte" in drawn
    assert "$other_" in drawn
    with pytest.raises(UserError, match=r"No run has logged los\. Choose from"):
        plot_runs([trained], tmp_path / "curves.png", ["los"])


def test_even_one_short_row_gets_an_interval(trained, messages, write_jsonl, tmp_path):
    heldout = write_jsonl(tmp_path / "one.jsonl", [{"text": messages[50]["text"][:1000]}])
    score = evaluate(trained, EvalSettings(heldout=heldout))["bpb"]
    assert score["low"] < score["value"] < score["high"]
    assert not score["trained_on"]


def test_training_on_an_export_is_known_to_spoil_the_held_out_works(old_corpus, tiny_settings, tmp_path):
    export_jsonl(old_corpus, tmp_path / "all.jsonl")
    train(
        tmp_path / "all.jsonl",
        tmp_path / "run",
        tiny_settings("steps=1"),
        tokenizer=TokenizerSettings(vocab=600),
    )
    assert evaluate(tmp_path / "run", EvalSettings(heldout=old_corpus))["bpb"]["trained_on"]
    assert json.loads((tmp_path / "run" / "model" / "config.json").read_text())["vocab_size"] == 600
