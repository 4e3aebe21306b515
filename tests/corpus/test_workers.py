import json
import os
import signal
import sys

import pytest

from erstwhile.corpus.workers import start_workers
from erstwhile.errors import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit these functions")


def square(number, marker):
    """Task 3 kills its worker, the first time only if there is a marker to leave."""
    if number == 3 and not (marker and marker.exists()):
        if marker:
            marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def refuse():
    raise UserError("Mend it.")


@pytest.mark.parametrize("kind", ["pool", "ray"])
def test_a_killed_workers_task_is_run_again(kind, tmp_path, request):
    address = None
    if kind == "ray":
        address = request.getfixturevalue("ray_cluster")
        sys.modules["ray"].cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with start_workers(2, address, 8) as run:
        results = dict(run(square, [(number, tmp_path / "killed") for number in range(8)]))
        with pytest.raises(UserError, match=r"^Mend it\.$"):
            list(run(refuse, [()]))
    assert results == {number: number**2 for number in range(8)}
    assert (tmp_path / "killed").exists()


def test_a_task_that_always_kills_its_worker_ends_in_a_message():
    with start_workers(2, None, 8) as run, pytest.raises(UserError, match="fewer --workers"):
        list(run(square, [(number, None) for number in range(8)]))


def test_a_build_on_ray_is_the_same_as_on_a_pool(ray_cluster, erstwhile, tmp_path):
    rows = [{"year": 1850, "text": f"The {'old ' * (n % 40)}road ran down to the ford."} for n in range(60)]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = "corpus", "build", "rows.jsonl", "--cutoff", 1899, "--json", "--out"
    on_pool = json.loads(erstwhile(*command, "pool", cwd=tmp_path).stdout)
    on_ray = json.loads(erstwhile(*command, "ray", "--set", f"ray={ray_cluster}", cwd=tmp_path).stdout)
    assert on_ray | {"out": "pool"} == on_pool
