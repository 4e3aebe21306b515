import json
import math
from functools import partial

import pytest
import torch
import transformers

from erstwhile.corpus.export import export_jsonl
from erstwhile.corpus.texts import open_texts
from erstwhile.errors import UserError
from erstwhile.evals.curves import plot_runs
from erstwhile.evals.evaluate import evaluate
from erstwhile.evals.settings import EvalSettings
from erstwhile.tokenizer.training import TokenizerSettings
from erstwhile.train.pretrain import train

bpb = partial(EvalSettings, only=("bpb",))


def test_bits_per_byte_agrees_with_transformers(trained, messages, write_jsonl, tmp_path):
    texts = [row["text"][500:620] + " £é" for row in messages[45:60]]
    model = transformers.AutoModelForCausalLM.from_pretrained(trained / "model")
    tokenizer, nats = transformers.AutoTokenizer.from_pretrained(trained / "model"), 0.0
    for text in texts:
        ids = torch.tensor([tokenizer.encode(text)])
        nats += model(ids, labels=ids).loss.item() * (ids.numel() - 1)
    heldout = write_jsonl(tmp_path / "heldout.jsonl", [{"text": text} for text in texts])
    score = evaluate(trained, bpb(heldout=heldout))["bpb"]
    assert score["value"] == pytest.approx(nats / math.log(2) / len("".join(texts).encode()), rel=1e-5)
    assert score["low"] < score["value"] < score["high"]
    assert score["over"] == "documents"


def test_a_corpus_is_scored_on_its_held_out_works_and_the_records_kept(trained, old_corpus, tmp_path):
    score = evaluate(trained, bpb(heldout=old_corpus), tmp_path)["bpb"]
    records = [json.loads(line) for line in (tmp_path / "bpb.jsonl").read_text().splitlines()]
    held = json.loads((old_corpus / "erstwhile.json").read_text())["facts"]["kept"]["heldout"]
    assert score["documents"] == held["documents"]
    assert score["value"] == pytest.approx(sum(r["bits"] for r in records) / sum(r["bytes"] for r in records))


def test_runs_are_plotted_together(trained, tmp_path):
    (tmp_path / "$other_").symlink_to(trained)
    drawn = plot_runs([trained, tmp_path / "$other_"], tmp_path / "curves.svg").read_text()
    assert "Held-out bits per byte" in drawn
    assert "$other_" in drawn
    with pytest.raises(UserError, match=r"No run has logged los\. Choose from"):
        plot_runs([trained], tmp_path / "curves.png", ["los"])


def test_a_run_is_scored_on_its_own_held_out_works(trained, old_corpus):
    own, given = (evaluate(trained, bpb(heldout=heldout))["bpb"] for heldout in (None, old_corpus))
    assert own["value"] == given["value"]
    assert own["seen"] is not None
    assert [band["first"] for band in own["positions"]] == [1, 2, 4, 8, 16, 32]


def test_training_text_is_noticed_in_another_case_and_layout(
    trained, old_corpus, messages, write_jsonl, tmp_path
):
    seen = next(open_texts(old_corpus).read())[1000:2000].upper().replace(", ", "\n")
    texts = [seen, *(row["text"][5000:6000] for row in messages if row["year"] in range(1880, 1884))]
    heldout = write_jsonl(tmp_path / "heldout.jsonl", [{"text": text} for text in texts])
    score = evaluate(trained, bpb(heldout=heldout))["bpb"]
    assert score["seen"] == pytest.approx(len(seen) / score["bytes"], abs=0.01)
    assert score["unseen"]["units"] == len(texts) - 1
    assert "is in the training text" in score["notes"][0]


def test_rows_too_short_to_look_for_are_not_called_unseen(trained, old_corpus, write_jsonl, tmp_path):
    words = next(open_texts(old_corpus).read()).split()
    rows = [{"text": " ".join(words[at : at + 8])} for at in (100, 200)]
    score = evaluate(trained, bpb(heldout=write_jsonl(tmp_path / "short.jsonl", rows)))["bpb"]
    assert score["notes"][0] == "2 of its 2 passages are too short to look for in the training text."


def test_even_one_short_row_gets_an_interval(trained, messages, write_jsonl, tmp_path):
    heldout = write_jsonl(tmp_path / "one.jsonl", [{"text": messages[50]["text"][:1000]}])
    score = evaluate(trained, bpb(heldout=heldout))["bpb"]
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
    assert evaluate(tmp_path / "run", bpb(heldout=old_corpus))["bpb"]["trained_on"]
    assert json.loads((tmp_path / "run" / "model" / "config.json").read_text())["vocab_size"] == 600
