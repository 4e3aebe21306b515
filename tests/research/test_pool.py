import os
from contextlib import closing

import pytest

from erstwhile.errors import UserError
from erstwhile.research.pool import environments, open_pool, task
from erstwhile.research.worker import CrashError, Worker


def test_each_worker_gets_one_of_the_visible_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert [each["CUDA_VISIBLE_DEVICES"] for each in environments(3, gpus=2)] == ["4", "6", "4"]
    assert not any("CUDA_VISIBLE_DEVICES" in each for each in environments(2, gpus=0))


def test_minutes_are_no_equal_budget_on_a_shared_device(plan):
    with pytest.raises(UserError, match="would share a device"):
        open_pool(plan("", "train.minutes=1", "research.workers=2")).__enter__()


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
def test_a_worker_that_hangs_or_dies_is_replaced(tmp_path):
    with closing(Worker({"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"})) as worker:
        (tmp_path / "torch.py").write_text("import time; time.sleep(60)")
        with pytest.raises(CrashError, match="ran past its limit"):
            worker.call("count_gpus", limit=0.2)
        (tmp_path / "torch.py").write_text("import os; os.kill(os.getpid(), 9)")
        with pytest.raises(CrashError, match="SIGKILL, perhaps for lack of memory"):
            worker.call("count_gpus")


@pytest.mark.skipif(not os.environ.get("ERSTWHILE_TEST_SLOW"), reason="ERSTWHILE_TEST_SLOW is not set")
@pytest.mark.parametrize("where", ["workers", "ray"])
def test_trials_score_alike_wherever_they_run(where, plan, request, monkeypatch, tmp_path):
    from erstwhile.research import lab
    from erstwhile.research.noise import measure_noise

    alone = measure_noise(plan("", "research.seeds=2"), tmp_path / "alone")
    monkeypatch.setattr(lab, "open_pool", open_pool)
    address = request.getfixturevalue("ray_cluster") if where == "ray" else "none"
    spread = plan("", "research.seeds=2", "research.workers=2", f"research.ray={address}")
    assert measure_noise(spread, tmp_path / "spread")["bpb"] == pytest.approx(alone["bpb"])
    with open_pool(spread) as pool, pytest.raises(UserError, match="KeyError"):
        pool.submit(task("nothing")).result()
