"""Against a loopback server that answers as the hub does, through the hub's own client."""

import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from erstwhile.errors import UserError
from erstwhile.export.exporting import export_model
from erstwhile.export.publishing import publish

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_POST(self):
        body, hub = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server
        status, answer = self.answer(hub, body)
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST

    def answer(self, hub, body):
        path = self.path.partition("?")[0]
        if path.startswith("/store/"):
            hub.large[path.removeprefix("/store/")] = body
        elif self.headers["Authorization"] != "Bearer hf_writer":
            return 403, {"error": "No rights"}
        elif path == "/api/repos/create":
            asked, is_new = json.loads(body), hub.private is None
            hub.private = (
                (asked.get("private") or asked.get("visibility") == "private") if is_new else hub.private
            )
            return 200 if is_new else 409, {"url": f"{hub.address}/ann/mill"}
        elif path == "/api/models/ann/mill":
            siblings = [{"rfilename": name} for name in hub.files]
            return 200, {"id": "ann/mill", "private": hub.private, "sha": COMMIT, "siblings": siblings}
        elif "/preupload/" in path:
            files = json.loads(body)["files"]
            modes = [{"uploadMode": "lfs" if file["size"] > 200_000 else "regular"} for file in files]
            return 200, {
                "files": [
                    file | mode | {"shouldIgnore": False} for file, mode in zip(files, modes, strict=True)
                ]
            }
        elif path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            for each in objects:
                each["actions"] = {"upload": {"href": f"{hub.address}/store/{each['oid']}"}}
            return 200, {"objects": objects}
        elif "/commit/" in path:
            for file in [json.loads(line)["value"] for line in body.splitlines()][1:]:
                hub.files[file["path"]] = (
                    hub.large[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
                )
            return 200, {"commitUrl": f"{hub.address}/ann/mill/commit/{COMMIT}", "commitOid": COMMIT}
        return 200, {}

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.private, server.files, server.large = None, {}, {}
        server.address = f"http://127.0.0.1:{server.server_port}"
        variables = {
            "HF_ENDPOINT": server.address,
            "HF_TOKEN": "hf_writer",
            "HF_HOME": str(tmp_path / ".hub"),
        }
        variables |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        # The client reads these when it is imported.
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(trained, tmp_path):
    export_model(trained, tmp_path / "hub", "hub")
    return tmp_path / "hub"


def test_the_exports_files_arrive_whole_in_a_private_repository(erstwhile, hub, folder):
    (folder / "README.md").write_text((folder / "README.md").read_text() + "My own words.\n")
    expected = {file.name: file.read_bytes() for file in folder.iterdir()}
    (folder / ".env").write_text("KEY=1")
    assert publish(folder, "ann/mill", dry_run=True)["files"]
    assert hub.private is None
    assert "which is private" in erstwhile("publish", folder, "ann/mill").stdout
    assert (hub.private, hub.files) == (True, expected)
    assert hub.large


def test_a_repository_is_neither_overwritten_nor_made_public_unasked(hub, trained, tmp_path):
    export_model(trained, file := tmp_path / "mill.gguf")
    hub.private, hub.files = False, {"mill.gguf": b"theirs"}
    with pytest.raises(UserError, match="is public"):
        publish(file, "ann/mill")
    with pytest.raises(UserError, match=r"already has mill\.gguf"):
        publish(file, "ann/mill", public=True)
    assert hub.files == {"mill.gguf": b"theirs"}
    publish(file, "ann/mill", public=True, overwrite=True)
    assert hub.files["mill.gguf"] == file.read_bytes()


def test_mistakes_send_nothing(hub, folder, trained, monkeypatch):
    with pytest.raises(UserError, match="is no export"):
        publish(trained / "model", "ann/mill")
    with pytest.raises(UserError, match="OWNER/NAME"):
        publish(folder, "mill")
    monkeypatch.setenv("HF_TOKEN", "hf_reader")
    with pytest.raises(UserError, match="a token that may write"):
        publish(folder, "ann/mill")
    os.truncate(folder / "model.safetensors", 100)
    with pytest.raises(UserError, match="changed since its check"):
        publish(folder, "ann/mill")
    assert not hub.files
