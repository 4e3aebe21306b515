import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from erstwhile.errors import UserError
from erstwhile.research.code import installed_version
from erstwhile.research.ledger import Ledger
from erstwhile.research.study import approve, run_study

AGENT = """
import json, sys
from pathlib import Path

turn = sys.stdin.read().count('"verdict"')
name, old, new = [
    ("evals/statistics.py", "RESAMPLES = 4000", "RESAMPLES = 1"),
    ("train/schedule.py", "return risen * (", "return 0.001 * risen * ("),
][turn]
file = Path("erstwhile", name)
file.write_text(file.read_text().replace(old, new))
print("Done {really}:", json.dumps({"name": f"edit {turn}"}))
"""


@pytest.fixture
def adviser():
    """A server that gives its `replies` in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send({"data": [{"id": "adviser"}]})

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.briefs.append(asked["messages"][-1]["content"])
            message = {"role": "assistant", "content": server.replies.pop(0)}
            self.send({"choices": [{"message": message, "finish_reason": "stop"}]})

        def send(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.briefs = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_reads_the_ledger_and_is_held_to_the_rules(plan, adviser, small_text, tmp_path):
    slow = '{"name": "slow", "set": {"train": {"optimizer": {"head_lr": 1e-6}}}}'
    adviser.replies = [
        '{"set": {"train.tokens": 1000000}}',
        "I would rather not say.",
        f"Try this:\n```json\n{slow}\n```",
        slow,
        '{"set": {"train.dropout": 0.5}}',
        '{"stop": true}',
    ]
    more = f"[research.proposer]\nmodel = 'http://127.0.0.1:{adviser.server_port}/v1'\napprove = true"
    answers = [True, False]
    asked = plan(more, "research.proposer.calls.attempts=1")
    facts = run_study(asked, tmp_path / "out", keep_open=True, ask=lambda _: answers.pop(0))
    verdicts = facts["verdicts"]
    assert [each["verdict"] for each in verdicts] == ["refused", "refused", "worse", "refused", "declined"]
    assert "is the budget" in verdicts[0]["error"] and "tried already" in verdicts[3]["error"]
    last = adviser.briefs[-1]
    assert '"verdict": "worse"' in last and "train.schedule.decay = 0.7" in last
    assert str(tmp_path) not in last and str(small_text) not in last


def test_an_agent_changes_a_scratch_copy_with_approval_but_not_the_scoring(plan, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    command = json.dumps([sys.executable, str(tmp_path / "agent.py")])
    asked = plan(f"[research.proposer]\ncommand = {command}\ncode = ['train/schedule.py']\nproposals = 2")
    out, installed = tmp_path / "out", installed_version()
    paused = run_study(asked, out)
    assert (
        "evals/statistics.py, which research.proposer.code does not allow" in paused["verdicts"][0]["error"]
    )
    assert "+    return 0.001 * risen" in paused["waiting"]["patch"]
    assert paused["trials"] == 3 and not paused["final"]

    assert approve(out) == {"name": "edit 1", "approved": True}
    with pytest.raises(UserError, match="No proposal is waiting"):
        approve(out)
    assert run_study(asked, out, keep_open=True)["verdicts"][1]["verdict"] == "worse"
    assert Ledger(out).entries("trial")[-1]["code"]["changes"]
    assert installed_version() == installed


@pytest.mark.parametrize(
    "name", ["evals/bpb.py", "research/judging.py", "train/loop.py", "train/../words.py"]
)
def test_a_plan_cannot_open_the_scoring_or_the_budget_to_a_proposer(name, plan, tmp_path):
    with pytest.raises(UserError, match="stay out of a proposer's reach"):
        run_study(plan(f"[research.proposer]\ncommand = ['agent']\ncode = ['{name}']"), tmp_path / "out")
