import json
import subprocess
import sys
import time

import pytest

from erstwhile.errors import UserError
from erstwhile.synth.engine.caller import RejectedError, open_caller
from erstwhile.synth.engine.settings import CallSettings
from erstwhile.synth.rows import conversation

WORDS = [f"word {number}" for number in range(40)]
SHOUTED = [word.upper() for word in WORDS]
KEY = "sk-not-a-real-key-123"


@pytest.fixture
def shout(server, tmp_path):
    def run(words=WORDS, check=str, model=server.address, **settings):
        with open_caller(model, tmp_path / "calls", CallSettings(**settings)) as caller:
            done = caller.map(
                lambda word: caller.ask(conversation(word), check, max_tokens=10), words, "Asking"
            )
            return [result for _, result in done]

    return run


def test_results_keep_their_order_through_limits_time_outs_and_malformed_replies(server, shout):
    faults = [
        429,
        503,
        "slow",
        "<html>",
        "[]",
        '{"choices": []}',
        '{"choices": [{"message": {"content": 7}}]}',
    ]
    server.faults = lambda number: faults[number // 3] if number % 3 == 1 and number < 21 else None
    assert shout(timeout=0.5) == SHOUTED
    assert len(server.requests) >= len(WORDS) + len(faults)


def test_nothing_is_paid_for_twice_and_concurrency_is_bounded(server, shout):
    server.delay = 0.02
    assert shout(["same"] * 8 + WORDS, concurrency=4) == ["SAME"] * 8 + SHOUTED
    assert shout() == SHOUTED
    assert len(server.requests) == 41
    assert 1 < server.most_busy <= 4


def test_the_cap_holds_under_concurrency_and_over_sittings(server, shout):
    server.delay, prices = 0.01, {"price_in": 100, "price_out": 1000}  # Two cents a reply.
    for _ in range(2):
        with pytest.raises(UserError, match=r"cap of \$0.5"):
            shout(max_dollars=0.5, **prices)
        assert 23 <= len(server.requests) <= 25
    assert shout(max_dollars=1, **prices) == SHOUTED
    assert len(server.requests) == 40
    with pytest.raises(ValueError, match="needs the model's prices"):
        CallSettings(max_dollars=1)


def test_the_estimate_comes_from_a_sample_that_is_not_paid_for_again(server, shout, tmp_path):
    with open_caller(server.address, tmp_path / "calls", CallSettings(sample=5, price_in=100)) as caller:
        estimate = caller.estimate(lambda word: caller.ask(conversation(word), str, max_tokens=10), WORDS, 40)
    assert (len(server.requests), estimate.tokens_in, estimate.tokens_out, estimate.dollars) == (
        5,
        4000,
        400,
        0.4,
    )
    shout()
    assert len(server.requests) == 40


def test_a_rejected_reply_is_asked_for_again_and_then_reported(server, shout):
    def check(reply):
        raise RejectedError("too loud")

    [result] = shout(["word"], check, attempts=3)
    assert (result.rule, result.evidence) == ("too loud", "WORD")
    assert len({request["seed"] for request in server.requests}) == 3


@pytest.mark.parametrize(
    ("fault", "message"), [("<html>", "malformed"), (400, "refused"), (401, "accept the key"), (429, "429")]
)
def test_a_server_that_stays_wrong_stops_the_run_and_shows_no_key(server, shout, monkeypatch, fault, message):
    monkeypatch.setenv("ERSTWHILE_API_KEY", KEY)
    server.faults = lambda number: fault if number > 20 else None
    with pytest.raises(UserError, match=message) as raised:
        shout(WORDS + [f"more {word}" for word in WORDS], retries=1)
    assert KEY not in str(raised.value)


def test_a_model_on_this_machine_is_called_in_batches(trained, tmp_path):
    def run(concurrency):
        with open_caller(
            str(trained), tmp_path / str(concurrency), CallSettings(concurrency=concurrency)
        ) as caller:
            done = caller.map(
                lambda text: caller.ask(text, str, max_tokens=4, whole=False), ["The", "It is"], ""
            )
            return [text for _, text in done], caller.vintage

    texts, vintage = run(4)
    assert all(texts)
    assert (texts, vintage) == run(1)
    assert (vintage.cutoff, vintage.modern_model, vintage.synthetic) == (1830, False, True)


def test_a_killed_command_loses_no_row_doubles_none_and_stores_no_key(
    server, erstwhile, write_jsonl, tmp_path, monkeypatch
):
    monkeypatch.setenv("ERSTWHILE_API_KEY", KEY)
    rows = [{"question": f"What is {n} and one?", "answer": f"{n + 1}."} for n in range(60)]
    source, out = write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path / "graded.jsonl"
    arguments = ["synth", "run", "grade", source, "--model", server.address, "--out", out, "--concurrency", 4]
    server.reply = lambda _: "Faults: rambling"
    server.faults = lambda number: "slow" if 30 < number <= 34 else 400 if number == 3 else None
    with subprocess.Popen([sys.executable, "-m", "erstwhile", *map(str, arguments)]) as process:
        while len(server.requests) < 34 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not out.exists()
    done = erstwhile(*arguments, "--json")
    written = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(row["messages"][0]["content"], row["grade"]) for row in written] == [
        (row["question"], 95) for row in rows
    ]
    assert json.loads(done.stdout)["spent"]["cached"] == 29
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in done.stdout + done.stderr
