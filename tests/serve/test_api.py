import math
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import requests

from erstwhile.errors import UserError
from erstwhile.inference.interface import Span
from erstwhile.inference.settings import Sampling
from erstwhile.serve.server import Server
from erstwhile.serve.settings import ServeSettings

# The openai package frowns on plain completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

PROMPT = "The Government of the"
HELLO = [{"role": "user", "content": "Good day."}]
ENDLESS = {"prompt": PROMPT, "max_tokens": 1_000_000, "temperature": 0, "repetition_penalty": 0.5}


def expected(local, prompt=PROMPT, **settings):
    return local.complete([prompt], Sampling(**{"max_tokens": 16} | settings))[0]


def eventually(server, **wanted):
    for _ in range(500):
        if (health := requests.get(f"{server.address}/health").json()).items() >= wanted.items():
            return
        time.sleep(0.02)
    pytest.fail(f"{health} never became {wanted}")


def test_the_model_is_listed(client):
    [listed] = client.models.list()
    assert (listed.id, listed.max_model_len) == ("talker", 64)
    assert client.models.retrieve("talker") == listed


def test_completions_are_the_local_ones_streamed_or_not(client, local):
    asked = {"model": "talker", "prompt": [PROMPT, "In 1814 "], "seed": 7, "n": 2}
    replies = [expected(local, prompt, seed=seed) for prompt in asked["prompt"] for seed in (7, 8)]
    whole = client.completions.create(**asked)
    assert [(choice.index, choice.text) for choice in whole.choices] == [*enumerate(r.text for r in replies)]
    assert whole.usage.prompt_tokens == replies[0].prompt_tokens + replies[2].prompt_tokens
    assert whole.usage.completion_tokens == 4 * 16
    *chunks, last = client.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    for choice in whole.choices:
        parts = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert "".join(part.text for part in parts) == choice.text
        assert [part.finish_reason for part in parts] == [None] * (len(parts) - 1) + ["length"]
    assert (last.choices, last.usage) == ([], whole.usage)


def test_a_reply_is_the_local_one_streamed_or_not(client, local):
    parts = [{"role": "user", "content": [{"type": "text", "text": "Good day."}]}]
    asked = {"model": "any", "seed": 1, "max_completion_tokens": 16, "logprobs": True, "top_logprobs": 3}
    [choice] = client.chat.completions.create(messages=HELLO, **asked).choices
    assert (choice.message.role, choice.message.content) == ("assistant", expected(local, HELLO, seed=1).text)
    assert "".join(each.token for each in choice.logprobs.content).strip() == choice.message.content.strip()
    assert {len(each.top_logprobs) for each in choice.logprobs.content} == {3}
    with client.chat.completions.stream(messages=parts, **asked) as stream:
        [streamed] = stream.until_done().current_completion_snapshot.choices
    assert (streamed.message.role, streamed.message.content) == ("assistant", choice.message.content)


def test_a_stop_string_ends_the_text(client, local):
    text = expected(local, seed=3).text
    asked = {"model": "talker", "prompt": PROMPT, "seed": 3, "stop": text[9:14]}
    chunks = list(client.completions.create(**asked, stream=True))
    assert "".join(chunk.choices[0].text for chunk in chunks) == text.partition(text[9:14])[0]
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_echo_of_ids_has_an_entry_for_each_and_one_more(client, local):
    rows = [*local.encode([PROMPT + " United States", "Zoöl"]), [9]]
    answer = client.completions.create(model="m", prompt=rows, echo=True, logprobs=1, max_tokens=1)
    for ids, choice in zip(rows, answer.choices, strict=True):
        told, [scored] = choice.logprobs, local.score_ids([Span(ids, 1)])
        assert len(told.tokens) == len(told.top_logprobs) == len(told.text_offset) == len(ids) + 1
        assert told.token_logprobs[:-1] == pytest.approx([None, *scored.logprobs], abs=1e-4)
        pairs = zip(told.token_logprobs[1:-1], told.top_logprobs[1:-1], strict=True)
        assert [logprob == max(best.values()) for logprob, best in pairs] == scored.greedy
    assert answer.choices[1].text.startswith("Zoöl")


def test_echo_of_text_scores_all_of_it(client, local):
    text = "The Zoöl of the "
    [choice] = client.completions.create(model="m", prompt=text, echo=True, logprobs=0, max_tokens=0).choices
    told = choice.logprobs
    assert (choice.text, told.token_logprobs[0]) == (text, None)
    assert -sum(told.token_logprobs[1:]) == pytest.approx(local.score([text])[0], rel=1e-5)
    assert text[told.text_offset[-2] :] == " the "


def test_a_long_history_loses_its_oldest_turns(client):
    older = [{"role": "user", "content": PROMPT * 3}, {"role": "assistant", "content": PROMPT * 30}]
    long, short = (
        client.chat.completions.create(model="m", messages=messages, seed=0, max_tokens=8)
        for messages in (older * 200 + HELLO, HELLO)
    )
    assert (long.choices, long.usage) == (short.choices, short.usage)


def test_clients_at_once_each_get_their_own_text(client, local):
    def ask(seed):
        chunks = client.completions.create(model="m", prompt=f"In {1790 + seed}", seed=seed, stream=True)
        return "".join(chunk.choices[0].text for chunk in chunks)

    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(ask, range(24))) == [
            expected(local, f"In {1790 + seed}", seed=seed).text for seed in range(24)
        ]


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("completions", b"{", 400, "JSON"),
        ("completions", b"[]", 400, "body"),
        ("completions", b'{"prompt": "\\ud800"}', 400, "JSON"),
        ("completions", b'{"prompt": "a", "temperature": NaN}', 400, "temperature"),
        ("completions", {}, 400, "prompt"),
        ("completions", {"prompt": []}, 400, "prompt"),
        ("completions", {"prompt": [[]]}, 400, "prompt"),
        ("completions", {"prompt": [10**30]}, 400, "token ids"),
        ("completions", {"prompt": [5] * 9000}, 400, "8,192 tokens"),
        ("completions", {"prompt": "a", "max_tokens": 5000}, 400, "4,096"),
        ("completions", {"prompt": "a", "temperature": -1}, 400, "temperature"),
        ("completions", {"prompt": ["a"] * 100, "n": 2}, 400, "128 texts"),
        ("completions", {"prompt": "a", "n": 99, "max_tokens": 999, "logprobs": 9}, 400, "log-prob"),
        ("completions", {"prompt": "a", "logit_bias": {"5": 1}}, 400, "does not offer"),
        ("completions", {"prompt": "a" * 2_100_000}, 413, "bytes"),
        ("chat/completions", {"messages": []}, 400, "messages"),
        ("chat/completions", {"messages": [{"role": "tool", "content": ""}]}, 400, "role"),
        ("chat/completions", {"messages": [{"role": "user", "content": [{"image_url": {}}]}]}, 400, "text"),
        ("score", {"spans": [{"ids": [1, 2], "first": 0}]}, 400, "from 0"),
        ("embeddings", {}, 404, "/v1/embeddings"),
        ("models", {}, 405, "POST"),
    ],
)
def test_a_bad_request_is_refused_in_openais_shape(server, path, body, status, said):
    sent = {"data" if isinstance(body, bytes) else "json": body}
    answer = requests.post(f"{server.address}/v1/{path}", **sent)
    assert answer.status_code == status
    assert answer.json()["error"].keys() == {"message", "type", "param", "code"}
    assert said in answer.json()["error"]["message"]


@pytest.mark.parametrize("stream", [True, False])
def test_a_full_queue_refuses_and_a_client_that_leaves_frees_its_place(serving, talker, stream):
    with serving(talker, batch=1, queue=0, max_tokens=1_000_000) as server:
        server.model.ends, url = frozenset(), f"{server.address}/v1/completions"
        if stream:
            with requests.post(url, json=ENDLESS | {"stream": True}, stream=True):
                eventually(server, writing=1)
                refused = requests.post(url, json={"prompt": "a"})
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        else:
            with pytest.raises(requests.Timeout):
                requests.post(url, json=ENDLESS, timeout=0.3)
        eventually(server, writing=0, waiting=0)
        assert requests.post(url, json={"prompt": "a"}).ok


def test_a_failed_step_is_reported_and_the_server_goes_on(server, client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(server.model.engine.decoder, "advance", lambda texts: 1 / 0)
        with pytest.raises(openai.InternalServerError):
            client.completions.create(model="m", prompt=PROMPT, temperature=0)
        with pytest.raises(openai.APIError, match="The model failed"):
            list(client.completions.create(model="m", prompt=PROMPT, temperature=0, stream=True))
    assert client.completions.create(model="m", prompt=PROMPT, temperature=0).choices[0].text


def test_any_address_but_loopback_needs_a_key(talker, monkeypatch):
    monkeypatch.delenv("ERSTWHILE_API_KEY", raising=False)
    with pytest.raises(UserError, match="needs a key"):
        Server(talker, ServeSettings(host="0.0.0.0"))


def test_a_port_in_use_is_named(server, talker):
    with pytest.raises(UserError, match="another --port"):
        Server(talker, ServeSettings(port=int(server.address.rpartition(":")[2])))


def test_a_key_guards_the_api_and_not_the_health_route(serving, talker):
    with serving(talker, key="sesame") as server:
        headers = [{}, {"authorization": "Bearer é"}, {"authorization": "Bearer sesame"}]
        statuses = [requests.get(f"{server.address}/v1/models", headers=h).status_code for h in headers]
        assert statuses == [401, 401, 200]
        eventually(server, status="ok")


@pytest.mark.parametrize("headers", [{"origin": "https://example.org"}, {"host": "example.org"}])
def test_with_no_key_other_sites_are_refused(server, headers):
    answer = requests.post(f"{server.address}/v1/completions", json={"prompt": "a"}, headers=headers)
    assert answer.status_code == 403


def test_the_words_of_a_text_share_out_all_of_its_surprise(server, local):
    text = "  The Zoöl 🦉 doesn't,\n\n" + PROMPT * 30 + " "
    words = requests.post(f"{server.address}/v1/surprise", json={"text": text}).json()["words"]
    assert "".join(word["text"] for word in words) == text
    assert [word["text"] for word in words[:4]] == ["  The", " Zoöl", " 🦉", " doesn't"]
    assert sum(word["bits"] for word in words) == pytest.approx(local.score([text])[0] / math.log(2), 1e-4)
