"""Against the real llama.cpp, where its programs are on the PATH."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
import requests

from erstwhile.export.checks import CONVERSATION, TEXT
from erstwhile.export.exporting import export_model
from erstwhile.export.settings import ExportSettings
from erstwhile.inference.opening import open_model
from erstwhile.inference.settings import Sampling

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on the PATH")


@contextmanager
def served(model, file, precision="f16"):
    assert (
        "token ids in llama.cpp"
        in export_model(model, file, "gguf", ExportSettings(precision=precision))["checked"]
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", file, "--host", "127.0.0.1", "--port", str(port), "-t", "1", "-np", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server, requests.Session() as session:
        session.trust_env = False
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    if session.get(f"http://127.0.0.1:{port}/health").ok:
                        break
                time.sleep(0.05)
            yield lambda path, **body: session.post(f"http://127.0.0.1:{port}{path}", json=body).json()
        finally:
            server.kill()


@pytest.mark.parametrize("run", ["trained", "llama_run"])
def test_the_same_ids_greedy_text_and_probabilities(request, tmp_path, run):
    model = open_model(folder := request.getfixturevalue(run), "cpu")
    prompt = "The Government of the United States has, in 1824,"
    with served(folder, tmp_path / "a.gguf") as ask:
        assert ask("/tokenize", content=TEXT, add_special=True)["tokens"] == [
            model.start,
            *model.encode([TEXT])[0],
        ]
        theirs = ask("/completion", prompt=prompt, temperature=0, n_predict=20, n_probs=1)
    assert theirs["content"] == model.complete([prompt], Sampling(temperature=0, max_tokens=20))[0].text
    [ours] = model.score_continuations([(prompt, theirs["content"])])
    assert [each["logprob"] for each in theirs["completion_probabilities"]] == pytest.approx(
        ours.logprobs, abs=0.01
    )


@pytest.mark.parametrize("precision", ["f16", "q8_0"])
def test_a_chat_model_gets_our_prompt_and_ends_its_turn(greeter, tmp_path, precision):
    model, hello = open_model(greeter, "cpu"), [{"role": "user", "content": "hello 7"}]
    with served(greeter, tmp_path / "a.gguf", precision) as ask:
        for messages in (CONVERSATION, hello):
            prompt = ask("/apply-template", messages=messages)["prompt"]
            assert ask("/tokenize", content=prompt, add_special=True)["tokens"] == model.encode_chat(messages)
        [choice] = ask("/v1/chat/completions", messages=hello, temperature=0, max_tokens=30)["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Good day.", "stop")
