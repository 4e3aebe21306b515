import pytest

from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.train.branch import anneal
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.journal import read_log
from erstwhile.train.pretrain import train
from erstwhile.train.settings import RunSettings

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("precision", ["fp32", "bf16", "bf16-pure", "fp16"])
def test_the_gpu_follows_the_cpu(trained, old_tokens, tiny_settings, tmp_path, precision):
    changes = ("steps=200", "machine.device=cuda", "machine.compile=true", f"machine.precision={precision}")
    outcome = train(old_tokens, tmp_path, tiny_settings(*changes))
    assert outcome.bpb == pytest.approx(read_log(trained)[-1]["bpb"], abs=0.05)


def test_a_checkpoint_from_the_cpu_anneals_and_writes_on_the_gpu(trained, tmp_path):
    outcome = anneal(
        trained,
        tmp_path,
        RunSettings(steps=30, machine={"device": "cuda"}),
        step=list_checkpoints(trained)[0].step,
    )
    texts = [
        "".join(LocalModel.open(outcome.model, device).generate("The", Sampling(temperature=0, max_tokens=5)))
        for device in ("cuda", "cpu")
    ]
    assert texts[0] == texts[1] != ""
