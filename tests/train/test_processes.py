import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.journal import read_log
from erstwhile.train.pretrain import train

CHANGES = ("steps=24", "batch=384", "watch.prompts=['The']")


@pytest.fixture(scope="module")
def torchrun(old_tokens, tiny):
    def run(processes, out, *changes):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(processes)]
        launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        settings = [f"--set={each}" for each in (*tiny, *CHANGES, *changes)]
        command = [*launcher, "-m", "erstwhile", "train", old_tokens, "--out", out, "--json", *settings]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=400)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def alone(old_tokens, tiny_settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    train(old_tokens, out, tiny_settings(*CHANGES))
    return out


def halfway(run, out):
    """A copy of a finished run, as it stood at step 12."""
    shutil.copytree(run, out, ignore=shutil.ignore_patterns("model"))
    for checkpoint in list_checkpoints(out):
        if checkpoint.step > 12:
            checkpoint.path.unlink()
    manifest = out / "erstwhile.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"fingerprint": None}))
    return out


def assert_same_training(run, other):
    ours, theirs = ({record["step"]: record["loss"] for record in read_log(each)} for each in (run, other))
    print("largest difference in loss:", max(abs(ours[step] - theirs[step]) for step in ours))
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert read_log(run)[-1]["bpb"] == pytest.approx(read_log(other)[-1]["bpb"], abs=1e-4)
    weights = [load_file(each / "model" / "model.safetensors") for each in (run, other)]
    torch.testing.assert_close(*weights, atol=2e-3, rtol=0)


@pytest.mark.parametrize(("processes", "parallel"), [(2, "ddp"), (4, "ddp"), (2, "fsdp")])
def test_several_processes_agree_with_one_which_can_take_over(
    torchrun, alone, old_tokens, tiny_settings, tmp_path, processes, parallel
):
    assert torchrun(processes, tmp_path / "many", f"machine.parallel={parallel}")["finished"]
    assert_same_training(tmp_path / "many", alone)
    taken_over = halfway(tmp_path / "many", tmp_path / "one")
    assert train(old_tokens, taken_over, tiny_settings(*CHANGES)).resumed_from == 12
    assert_same_training(taken_over, alone)


@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_two_processes_take_over_from_one(torchrun, alone, tmp_path, parallel):
    out = halfway(alone, tmp_path / "two")
    changes = (
        f"machine.parallel={parallel}",
        "machine.micro_batch=128",
        "machine.activation_checkpointing=true",
    )
    assert torchrun(2, out, *changes)["resumed_from"] == 12
    assert_same_training(out, alone)
