import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from erstwhile.errors import UserError
from erstwhile.evals.core import catalogue
from erstwhile.evals.core.bundle import read_bundle, read_items
from erstwhile.evals.core.catalogue import choose_tasks
from erstwhile.evals.core.settings import CoreSettings


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "bundle")


def test_baselines_read_the_same_from_a_spreadsheet(copy):
    rows = "Baselines\r\n\r\neval task;Random Baseline\r\nboolq;62,0%\r\n;\r\nwinograd;50\r\n"
    (copy / "eval_meta_data.csv").write_text(
        rows + "lambada_openai;0\r\ncommonsense_qa;20\r\nTotal;132\r\n", "utf-16"
    )
    assert [task.baseline for task in read_bundle(copy).values()] == [0.2, 0.62, 0.5, 0]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "eval_data/boolq.jsonl",
            '"gold": 0',
            '"gold": 2',
            "line 2: its gold is 2, and must be a number from 0 to 1",
        ),
        ("eval_data/boolq.jsonl", "query", "question", 'line 1: its "query" must be a text'),
        ("eval_meta_data.csv", ",62", ",100", "line 3: '100' is no baseline"),
        ("eval_meta_data.csv", "boolq", "other", "no baseline for boolq"),
        ("core.yaml", "schema", "riddle", "task 3, icl_task_type"),
        ("core.yaml", "boolq.jsonl", "../../boolq.jsonl", "must lie inside eval_data"),
        ("core.yaml", "icl_tasks", "tasks", "no list named icl_tasks"),
    ],
)
def test_a_mistake_is_named(copy, file, old, new, message):
    (copy / file).write_text((copy / file).read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        read_items(read_bundle(copy)["boolq"])


def test_a_missing_file_is_noted_unless_its_task_was_asked_for(copy):
    (copy / "eval_data/winograd.jsonl").unlink()
    tasks, skipped = choose_tasks(CoreSettings(bundle=copy))
    assert (len(tasks), list(skipped)) == (3, ["winograd"])
    with pytest.raises(UserError, match="winograd cannot be scored"):
        choose_tasks(CoreSettings(bundle=copy, tasks="winograd"))
    with pytest.raises(UserError, match="Did you mean boolq"):
        choose_tasks(CoreSettings(bundle=copy, tasks="bolq"))


def test_the_bundle_and_the_extra_tasks_are_downloaded_once(bundle, tmp_path, monkeypatch):
    site = tmp_path / "site"
    shutil.make_archive(
        site / "bundle", "zip", shutil.copytree(bundle, site / "eval_bundle").parent, "eval_bundle"
    )
    for name, like in {"vintage/vintage_qa": "lambada_openai", "history/hist_llm": "boolq"}.items():
        (site / name).parent.mkdir()
        shutil.copy(bundle / f"eval_data/{like}.jsonl", site / f"{name}.jsonl")
    settings = CoreSettings(tasks="all,extra", downloads=tmp_path / "kept")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(catalogue, "EXTRAS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(catalogue, "ORIGINAL", f"{catalogue.EXTRAS}/bundle.zip")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        tasks, _ = choose_tasks(settings)
        server.shutdown()
    assert [len(read_items(task)) for task in tasks] == [12, 80, 12, 12, 400, 12, 80]
    assert choose_tasks(settings)[0] == tasks


def test_vintage_core_and_a_chat_task_come_from_the_hub(bundle, tmp_path):
    files = {f"restyled/{f.relative_to(bundle).as_posix()}": f.read_bytes() for f in bundle.rglob("*.*")}
    files |= {
        "filtered/core.yaml": b"other",
        "main/test-0.parquet": b"test",
        "main/train-0.parquet": b"train",
    }

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": name} for name in files]
            about = {"id": "a/b", "sha": "c" * 40, "siblings": [{"rfilename": name} for name in files]}
            told = json.dumps(tree if "/tree/" in self.path else about).encode()
            body = files.get(self.path.partition("c" * 40 + "/")[2], told)
            self.send_response(200)
            sent = {
                "ETag": hashlib.md5(body).hexdigest(),
                "X-Repo-Commit": "c" * 40,
                "Content-Length": len(body),
            }
            for header in sent.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    # The client reads its endpoint when it is imported, so this needs a process of its own.
    program = """
from erstwhile.evals.core import catalogue, settings
chosen = settings.CoreSettings(download="restyled", tasks="boolq,gsm8k")
print([task.file.name for task in catalogue.choose_tasks(chosen)[0]])
"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        variables |= {"no_proxy": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, env=os.environ | variables
        )
        server.shutdown()
    assert done.stdout == "['boolq.jsonl', 'test-0.parquet']\n", done.stderr
    assert not [*tmp_path.rglob("filtered"), *tmp_path.rglob("train*")]


@pytest.mark.parametrize(("name", "count"), [("core", 18), ("vintage-core", 17)])
def test_the_published_bundles_are_read(real_data, name, count):
    tasks, _ = choose_tasks(CoreSettings(bundle=real_data / name))
    assert len([read_items(task) for task in tasks]) == count
