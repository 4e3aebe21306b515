import json
import math
import os

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from erstwhile.errors import UserError
from erstwhile.train.engine import Engine
from erstwhile.train.journal import read_log
from erstwhile.train.muon import orthogonalize
from erstwhile.train.passes import draw_candidates
from erstwhile.train.pretrain import train
from erstwhile.train.row_adam import RowAdam


def weights(run):
    return load_file(run / "model" / "model.safetensors")


def test_the_model_learns_and_the_log_shows_it(trained):
    log = read_log(trained)
    scores = [record["bpb"] for record in log if "bpb" in record]
    assert scores == sorted(scores, reverse=True)
    assert len(scores) == 4
    assert log[-1]["loss"] < log[0]["loss"] - 0.5
    assert log[-1]["learning_rate"] < max(record["learning_rate"] for record in log) / 50
    assert log[0]["gradient_norm"] > 0
    assert log[0]["mfu"] is None


def test_the_card_gives_cutoff_sources_tokens_compute_and_score(trained):
    card = (trained / "model" / "README.md").read_text()
    for fact in ("cutoff 1830", "| main | corpus |", "51,200 tokens in 200 steps", "on CPU", "bits per byte"):
        assert fact in card


@pytest.mark.parametrize(
    "changes",
    [
        ["optimizer.name=muon", "optimizer.scheduled_momentum=true", "schedule.shape=cosine"],
        ["optimizer.name=adamw", "optimizer.clip=1", "schedule.shape=sqrt"],
        ["optimizer.name=lion", "optimizer.lr=0.003"],
        ["optimizer.name=ademamix", "optimizer.options={alpha=2}"],
        ["model.architecture=llama", "model.tied=true", "document_mask=true"],
        ["model.architecture=nanochat", "model.window=8", "short_rows=false"],
        ["model.ngrams=true", "optimizer.clip=1"],
    ],
    ids=" ".join,
)
def test_each_choice_trains(old_tokens, tiny_settings, tmp_path, changes):
    train(old_tokens, tmp_path, tiny_settings("steps=50", "watch.checks=5", *changes))
    scores = [record["bpb"] for record in read_log(tmp_path) if "bpb" in record]
    assert scores[-1] < scores[0] - 0.03


@pytest.mark.parametrize("precision", ["bf16", "bf16-pure", "fp16"])
def test_lower_precisions_follow_fp32(old_tokens, tiny_settings, tmp_path, precision):
    # Few steps, since most CPUs only emulate these types.
    losses = []
    for each in ("fp32", precision):
        train(
            old_tokens,
            tmp_path / each,
            tiny_settings("steps=6", "watch.checks=0", f"machine.precision={each}"),
        )
        losses.append([record["loss"] for record in read_log(tmp_path / each)])
    assert losses[1] == pytest.approx(losses[0], abs=0.03)
    assert losses[1] != losses[0]


@pytest.mark.parametrize("change", ["machine.micro_batch=64", "machine.activation_checkpointing=true"])
def test_saving_memory_changes_nothing(old_tokens, tiny_settings, tmp_path, change):
    train(old_tokens, tmp_path / "plain", tiny_settings())
    train(old_tokens, tmp_path / "frugal", tiny_settings(change))
    torch.testing.assert_close(weights(tmp_path / "frugal"), weights(tmp_path / "plain"), atol=2e-3, rtol=0)


def test_running_out_of_memory_halves_the_micro_batch(
    old_tokens, tiny_settings, tmp_path, monkeypatch, capsys
):
    accumulate = Engine._accumulate

    def small_card(engine, *arguments):
        if engine.micro_batch > 64:
            raise torch.OutOfMemoryError
        return accumulate(engine, *arguments)

    monkeypatch.setattr(Engine, "_accumulate", small_card)
    assert train(old_tokens, tmp_path, tiny_settings()).finished
    assert "going on with 64 tokens" in capsys.readouterr().err


def test_compiled_training_follows_the_plain_curve(old_tokens, tiny_settings, tmp_path, capsys):
    plain = train(old_tokens, tmp_path / "plain", tiny_settings())
    compiled = train(old_tokens, tmp_path / "compiled", tiny_settings("machine.compile=true"))
    assert "uncompiled" not in capsys.readouterr().err
    assert compiled.bpb == pytest.approx(plain.bpb, abs=1e-3)


def test_without_a_compiler_it_trains_and_says_so_once(erstwhile, old_tokens, tiny, tmp_path):
    environment = os.environ | {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    settings = [f"--set={each}" for each in (*tiny, "machine.compile=true")]
    done = erstwhile("train", old_tokens, "--out", tmp_path / "run", "--steps", 3, *settings, env=environment)
    assert done.stderr.count("Training uncompiled") == 1
    assert (tmp_path / "run" / "model" / "config.json").exists()


def test_a_budget_in_minutes_finishes_its_schedule(old_tokens, tiny_settings, tmp_path):
    outcome = train(old_tokens, tmp_path, tiny_settings("minutes=0.02"))
    log = read_log(tmp_path)
    assert outcome.finished
    assert log[-2]["seconds"] <= 1.2 <= outcome.seconds
    assert log[-1]["learning_rate"] < max(record["learning_rate"] for record in log)


def test_raw_text_is_unverified_and_repeating_it_is_announced(
    messages, write_jsonl, tiny_settings, tmp_path, capsys
):
    text = write_jsonl(tmp_path / "raw.jsonl", [{"text": row["text"]} for row in messages[:2]])
    train(text, tmp_path / "run", tiny_settings("steps=5", "batch=16384"))
    assert "Against overfitting" in capsys.readouterr().err
    assert "cutoff unverified" in (tmp_path / "run" / "model" / "README.md").read_text()


def test_later_text_is_refused_unless_it_is_declared(
    old_corpus, messages, write_jsonl, tiny_settings, tmp_path
):
    later = write_jsonl(tmp_path / "later.jsonl", messages[-2:])
    mixture = [f"sources.new.path={later}", "stages=[{start=0.8, shares={main=0.5, new=0.5}}]"]
    with pytest.raises(UserError, match=r"The cutoff is 1830, but the text later.jsonl"):
        train(old_corpus, tmp_path / "run", tiny_settings(*mixture))
    with pytest.raises(UserError, match="The cutoff is 1800"):
        train(old_corpus, tmp_path / "run", tiny_settings("cutoff=1800"))
    train(old_corpus, tmp_path / "run", tiny_settings(*mixture, "sources.new.modern=true"))
    assert "cutoff 1830; includes later text: new" in (tmp_path / "run" / "model" / "README.md").read_text()


def test_a_row_dated_in_any_usual_way_meets_the_cutoff(messages, write_jsonl, tiny_settings, tmp_path):
    text = write_jsonl(tmp_path / "raw.jsonl", [{"Text": messages[-1]["text"], "date": "2015-01-20"}])
    with pytest.raises(UserError, match=r"The cutoff is 1899, but .* \(cutoff 2015\)"):
        train(text, tmp_path / "run", tiny_settings("cutoff=1899"))


def test_a_selection_holds_only_its_years_and_its_cap_is_kept(old_corpus, messages, tiny_settings, tmp_path):
    mixture = ["sources.early.years=[1790, 1791]", "stages=[{start=0, shares={main=0.5, early=0.5}}]"]
    with pytest.raises(UserError, match=r"would read early .* past its max_epochs of 0.1"):
        train(old_corpus, tmp_path, tiny_settings(*mixture, "sources.early.max_epochs=0.1"))
    train(old_corpus, tmp_path, tiny_settings(*mixture))
    stored = sum(
        json.loads((tmp_path / "tokens/early/erstwhile.json").read_text())["facts"]["train"].values()
    )
    assert 0 < stored < sum(len(row["text"]) for row in messages if row["year"] <= 1791) / 2
    assert read_log(tmp_path)[-1]["source_tokens"] == {"main": 2560, "early": 2560}


def test_trackers_get_the_log(old_tokens, tiny_settings, tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    train(
        old_tokens,
        tmp_path,
        tiny_settings('watch.trackers=["tensorboard", "wandb"]', "watch.price_per_hour=2"),
    )
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("loss")] == pytest.approx(
        [r["loss"] for r in read_log(tmp_path)]
    )
    assert events.Scalars("cost")[-1].value == pytest.approx(
        read_log(tmp_path)[-1]["seconds"] / 1800, abs=1e-6
    )
    assert b"tokens_per_second" in next(tmp_path.glob("wandb/offline-run-*/*.wandb")).read_bytes()


@pytest.mark.parametrize("shape", [(3, 32, 96), (2, 96, 32), (1, 64, 64)])
def test_orthogonalizing_finds_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.cosine_similarity(orthogonalize(matrices).flatten(), (left @ right).flatten(), 0) > 0.97
    assert torch.linalg.svdvals(orthogonalize(matrices)).max() < 1.2


def test_sparse_and_dense_row_updates_agree_and_spare_unused_rows():
    torch.manual_seed(0)
    dense, sparse = torch.nn.Embedding(10, 4), torch.nn.Embedding(10, 4, sparse=True)
    before = sparse.weight.data.copy_(dense.weight).clone()
    for table in (dense, sparse):
        optimizer = RowAdam([{"params": [table.weight], "lr": 0.1, "weight_decay": 0.5}])
        for ids in ([1, 2, 2], [2, 3]):
            table(torch.tensor(ids)).square().sum().backward()
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(dense.weight, sparse.weight)
    assert (dense.weight != before).any(1).nonzero().flatten().tolist() == [1, 2, 3]


def test_the_sampled_softmax_estimates_the_full_sum_without_bias():
    rng, logits = np.random.default_rng(0), torch.randn(2000, generator=torch.Generator().manual_seed(0))
    targets, sums = np.array([[5, 900, -1, 5]]), []
    for _ in range(300):
        ids, offsets = map(torch.from_numpy, draw_candidates(targets, 2000, 100, rng))
        sums.append(float((logits[ids] + offsets).exp().sum()))
    assert ids[:2].tolist() == [5, 900]
    assert math.isclose(np.mean(sums), logits.exp().sum(), rel_tol=0.02)
