import pytest
import torch

from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.train.branch import anneal
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.engine import Engine
from erstwhile.train.journal import read_log
from erstwhile.train.pretrain import train
from erstwhile.train.settings import RunSettings

pytestmark = pytest.mark.cuda

ON_THE_GPU = ("steps=200", "machine.device=cuda")
PLAIN = ("machine.compile=false", "machine.cuda_graphs=false")
WIDER = ("model.width=64", "model.context=128", "batch=512", "schedule.warmup=0.05")


@pytest.mark.parametrize("precision", ["fp32", "bf16", "bf16-pure", "fp16"])
def test_the_gpu_follows_the_cpu(trained, old_tokens, tiny_settings, tmp_path, precision):
    outcome = train(old_tokens, tmp_path, tiny_settings(*ON_THE_GPU, f"machine.precision={precision}"))
    assert outcome.bpb == pytest.approx(read_log(trained)[-1]["bpb"], abs=0.05)


@pytest.mark.parametrize(
    "model",
    [
        ("model.ngrams=true", "optimizer.clip=1"),
        ("document_mask=true", "machine.fp8=true"),
        ("model.architecture=nanochat", "model.window=40", "dropout=0.05"),
        ("optimizer.name=adamw", "machine.precision=fp32"),
    ],
    ids=lambda model: model[0],
)
def test_the_fast_paths_follow_the_plain_one(old_tokens, tiny_settings, tmp_path, capsys, model):
    plain = train(old_tokens, tmp_path / "plain", tiny_settings(*ON_THE_GPU, *WIDER, *model, *PLAIN))
    assert "In use" not in capsys.readouterr().err
    fast = train(
        old_tokens, tmp_path / "fast", tiny_settings(*ON_THE_GPU, *WIDER, *model, "machine.compile=true")
    )
    said = " ".join(capsys.readouterr().err.split())
    assert "In use: compiled" in said
    assert "CUDA graphs." in said
    assert fast.bpb == pytest.approx(plain.bpb, abs=0.02)


@pytest.mark.parametrize("graphs", ["true", "false"])
def test_a_steady_step_never_waits_for_the_gpu(old_tokens, tiny_settings, tmp_path, monkeypatch, graphs):
    step = Engine.step

    def watched(engine, batch, pace, *rest):
        torch.cuda.set_sync_debug_mode("error" if 5 <= pace.step < 12 else "default")
        try:
            return step(engine, batch, pace, *rest)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Engine, "step", watched)
    changes = (
        "machine.device=cuda",
        "machine.micro_batch=128",
        "document_mask=true",
        f"machine.cuda_graphs={graphs}",
    )
    assert train(old_tokens, tmp_path, tiny_settings(*changes)).finished


def test_a_stopped_run_resumes_to_the_same_end(old_tokens, tiny_settings, tmp_path, monkeypatch):
    settings, step = tiny_settings(*ON_THE_GPU), Engine.step
    whole = train(old_tokens, tmp_path / "whole", settings)

    def stopping(engine, batch, pace, *rest, **options):
        if pace.step == 90:
            (tmp_path / "parts" / "STOP").touch()
        return step(engine, batch, pace, *rest, **options)

    monkeypatch.setattr(Engine, "step", stopping)
    assert not train(old_tokens, tmp_path / "parts", settings).finished
    resumed = train(old_tokens, tmp_path / "parts", settings)
    assert resumed.resumed_from == 91
    assert resumed.bpb == pytest.approx(whole.bpb, abs=0.005)


def test_a_checkpoint_from_the_cpu_anneals_and_writes_on_the_gpu(trained, tmp_path):
    settings = RunSettings(steps=30, machine={"device": "cuda"})
    outcome = anneal(trained, tmp_path, settings, step=list_checkpoints(trained)[0].step)
    texts = [
        "".join(LocalModel.open(outcome.model, device).generate("The", Sampling(temperature=0, max_tokens=3)))
        for device in ("cuda", "cpu")
    ]
    assert texts[0] == texts[1] != ""
