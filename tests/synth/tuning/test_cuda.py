import pytest

from erstwhile.inference.opening import open_model
from erstwhile.inference.settings import Sampling
from erstwhile.synth.rows import conversation
from erstwhile.synth.tuning.finetune import finetune

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize(("optimizer", "compiled"), [("adamw", "false"), ("normuon", "true")])
def test_fine_tuning_on_the_gpu_follows_the_cpu(llama, chat_file, tuning, tmp_path, optimizer, compiled):
    shared = ("steps=120", "batch=1024", "heldout=0.1", f"optimizer.name={optimizer}")
    on_gpu = tuning(*shared, "machine.device=cuda", f"machine.compile={compiled}")
    cpu = finetune(llama, [chat_file], tmp_path / "cpu", tuning(*shared))
    gpu = finetune(llama, [chat_file], tmp_path / "gpu", on_gpu)
    assert gpu.bpb == pytest.approx(cpu.bpb, abs=0.15)
    [reply] = open_model(gpu.model, "cuda").complete([conversation("hello")], Sampling(temperature=0))
    assert (reply.text, reply.finish) == ("Good day.", "end")
