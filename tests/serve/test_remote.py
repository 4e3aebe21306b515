"""Our own client, against our server and against one that is flaky or offers less."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from erstwhile.errors import UserError
from erstwhile.inference.echo import EchoModel, share_out
from erstwhile.inference.interface import CannotScore, RequestFailed, Span
from erstwhile.inference.opening import open_model
from erstwhile.inference.settings import Sampling

TEXTS = ["The Government of the United States", "", "Zoöl 🦉, in 1814.\n\n  So", "The Treasury. " * 40]
HELLO = [{"role": "user", "content": "Good day."}]


@pytest.fixture
def stranger(server):
    """Passes on only OpenAI's own routes. `faults` are answered first, and `keys` are those it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, {"data": [{"id": "theirs", "max_model_len": 1000}]})

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            passed = requests.post(server.address + self.path, body)
            self.answer(*proxy.faults.pop() if proxy.faults else (passed.status_code, passed.json()))

        def answer(self, status, body):
            proxy.keys.add(self.headers["authorization"])
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.faults, proxy.keys, proxy.address = [], set(), f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield proxy
        proxy.shutdown()


def test_our_server_scores_and_writes_as_the_model_does_here(server, local):
    remote = open_model(server.address)
    facts = ("context", "limit", "start", "is_chat", "vintage")
    assert [getattr(remote, name) for name in facts] == [getattr(local, name) for name in facts]
    assert remote.encode(TEXTS * 70) == local.encode(TEXTS * 70)
    for there, here in zip(remote.score_tokens(TEXTS), local.score_tokens(TEXTS), strict=True):
        assert (there.sizes, there.greedy) == (here.sizes, here.greedy)
        assert there.logprobs == pytest.approx(here.logprobs, abs=1e-4)
    pairs = [(HELLO, "And to you."), ("The United ", "States")]
    there, here = ([scored.nats for scored in model.score_continuations(pairs)] for model in (remote, local))
    assert there == pytest.approx(here, abs=1e-4)
    prompts, sampling = [*TEXTS, HELLO], Sampling(seed=0, max_tokens=30, top_k=50, stop=(",",))
    there, here = (model.complete(prompts, sampling) for model in (remote, local))
    assert [vars(reply) for reply in there] == [vars(reply) | {"ids": []} for reply in here]
    assert "".join(remote.generate(HELLO, sampling)) == here[-1].text


def test_any_server_that_echoes_gives_the_same_scores(stranger, local):
    remote = open_model(stranger.address)
    assert isinstance(remote, EchoModel)
    assert remote.score(TEXTS[:3]) == pytest.approx(local.score(TEXTS[:3]), abs=1e-3)
    assert sum(remote.score_tokens([TEXTS[3] * 5])[0].sizes) == len(TEXTS[3]) * 5
    spans = [Span([model.start, *model.encode(TEXTS[:1])[0]][:-1], 3) for model in (remote, local)]
    [there], [here] = remote.score_ids(spans[:1]), local.score_ids(spans[1:])
    assert (there.logprobs, there.greedy) == (pytest.approx(here.logprobs, abs=1e-4), here.greedy)


def test_broken_characters_and_a_leading_space_are_shared_out():
    names = [" Zo", "bytes:\\xc3", "\ufffd", "l", " it"]
    assert share_out("Zoöl it", names) == ["", "", "Zoö", "l", " it"]


def test_a_failed_request_is_tried_again(stranger, local):
    remote, greedy = open_model(stranger.address), Sampling(temperature=0, max_tokens=5)
    stranger.faults += [(429, {}), (500, {}), (200, {"choices": []}), (503, {})]
    assert remote.complete(TEXTS[:1], greedy)[0].text == local.complete(TEXTS[:1], greedy)[0].text
    assert not stranger.faults


@pytest.mark.parametrize("fault", [(500, {}), (200, {"choices": [{"text": None, "finish_reason": "stop"}]})])
def test_a_request_that_keeps_failing_is_reported(stranger, fault):
    remote = open_model(stranger.address)
    stranger.faults += [fault] * 50
    with pytest.raises(RequestFailed, match="run this again"):
        remote.complete(TEXTS[:1], Sampling(max_tokens=1))


@pytest.mark.parametrize("answer", [(404, {}), (200, {"choices": [{"text": "!", "logprobs": None}]})])
def test_a_server_without_echo_says_that_it_cannot_score(stranger, answer):
    stranger.faults += [answer] * 50
    with pytest.raises(CannotScore):
        open_model(stranger.address).score(TEXTS)


def test_a_stream_that_a_stopping_server_cuts_off_is_reported(serving, talker, monkeypatch, capfd):
    monkeypatch.setattr("erstwhile.serve.server.PARTING_SECONDS", 0)
    with serving(talker, max_tokens=1_000_000) as server:
        server.model.ends = frozenset()
        stream = open_model(server.address).generate("The", Sampling(max_tokens=1_000_000))
        next(stream)
    with pytest.raises(RequestFailed):
        list(stream)
    assert "Traceback" not in capfd.readouterr().err


def test_openais_key_is_not_sent_elsewhere(stranger, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    monkeypatch.delenv("ERSTWHILE_API_KEY", raising=False)
    open_model(stranger.address)
    monkeypatch.setenv("ERSTWHILE_API_KEY", "ours")
    open_model(stranger.address)
    assert stranger.keys == {"Bearer none", "Bearer ours"}


def test_a_key_in_an_address_is_refused_and_not_repeated():
    with pytest.raises(UserError, match="ERSTWHILE_API_KEY") as refused:
        open_model("http://me:secret@127.0.0.1/v1")
    assert "secret" not in str(refused.value)
