"""Every built-in task against a real server, through a proxy that fails, and with a kill in the middle.

    erstwhile serve HuggingFaceTB/SmolLM2-135M-Instruct --port 8000
    python benchmarks/synth_tasks.py http://127.0.0.1:8000 CORPUS OUT [TASK...]

The proxy remembers the server's replies, so an undisturbed run must write the same bytes.
"""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from erstwhile.errors import UserError
from erstwhile.settings import resolve
from erstwhile.synth.engine.running import synthesize
from erstwhile.synth.engine.settings import SynthSettings
from erstwhile.synth.engine.task import built_in, load_task

TIMEOUT, ITEMS, KILL_AFTER = 4, 6, 2
FAULTS = {1: "429", 2: "time-out", 3: "not JSON", 5: "no choices", 7: "429"}
SEEDS = "Why is it wrong to waste bread?\nHow is a horse shod?\nWhat does a lamplighter do?\n"
ROWS = [
    ("How do I keep milk fresh?", "Just keep it somewhere really cool."),
    ("Capital of Portugal?", "Lisbon."),
    ("How many inches in a foot?", "There are 12."),
    ("Use of the rudder?", "To steer the ship."),
    ("Why do bees visit flowers?", "They want the nectar, which they turn into honey."),
    ("What is snow?", "Frozen vapour."),
]


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, requests.get(upstream + self.path, timeout=60).content)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with lock:
            seen["requests"] += 1
            fault = FAULTS.get(seen["requests"]) if disturbed.is_set() else None
            if body not in replies and not fault:
                headers = {"Content-Type": "application/json"}
                replies[body] = pool.submit(requests.post, upstream + self.path, body, headers=headers)
        if fault == "time-out":
            time.sleep(TIMEOUT + 1)
        elif fault:
            self.send(
                429 if fault == "429" else 200, b"<html>" if fault == "not JSON" else b'{"choices": []}'
            )
        else:
            began, reply = time.monotonic(), replies[body].result()
            self.send(reply.status_code, reply.content)
            seen["answered"] += time.monotonic() - began < TIMEOUT

    def send(self, status, body):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def try_task(name, address, corpus, folder):
    method = load_task(name).method
    source = {"grow": folder / "seeds.txt"}.get(method, corpus)
    source = folder / "rows.jsonl" if method in ("restyle", "enrich", "grade") else source
    changes = [f"count={ITEMS}", f"calls.timeout={TIMEOUT}", "calls.retries=100", "calls.concurrency=4"]
    changes += ["cutoff=1899"] * (source != corpus) + ["passage_words=50"] * (method != "question")
    changes += ["max_tokens=90"] * (load_task(name).prompt.max_tokens > 90 or method == "grow")
    suffix = "" if method in ("rewrite", "complete") else ".jsonl"
    outs = [folder / f"{name}-{run}{suffix}" for run in ("disturbed", "calm")]
    command = [sys.executable, "-m", "erstwhile", "synth", "run", name, source, "--model", address]
    command += ["--out", outs[0], "--json", *(f"--set={change}" for change in changes)]

    seen.clear()
    disturbed.set()
    with subprocess.Popen(command) as process:
        while seen["answered"] < KILL_AFTER and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)
        killed = process.poll() is None
        process.kill()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    faults = sum(number <= seen["requests"] for number in FAULTS)
    disturbed.clear()
    with suppress(UserError):
        settings = resolve(SynthSettings, overrides=changes)
        synthesize(name, source, address, outs[1], settings)

    files = [out if suffix else out.with_name(f"{out.name}.texts.jsonl") for out in outs]
    written = [[Path(f"{file}{end}").read_bytes() for end in ("", ".dropped")] for file in files]
    facts = json.loads(done.stdout) if done.stdout else {"error": done.stderr.strip()[-200:]}
    kept, dropped = (text.count(b"\n") for text in written[0])
    shown = {
        "killed": killed,
        "faults": faults,
        "same": written[0] == written[1],
        "kept": kept,
        "dropped": dropped,
    }
    print(
        name, json.dumps(shown | {key: facts[key] for key in ("spent", "error") if key in facts}), flush=True
    )


if __name__ == "__main__":
    upstream, corpus, folder, *names = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:]
    lock, disturbed, seen, replies, pool = (
        threading.Lock(),
        threading.Event(),
        Counter(),
        {},
        ThreadPoolExecutor(8),
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "seeds.txt").write_text(SEEDS)
    (folder / "rows.jsonl").write_text("".join(json.dumps({"q": q, "a": a}) + "\n" for q, a in ROWS))
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        for name in names or built_in():
            try_task(name, f"http://127.0.0.1:{proxy.server_port}/v1", corpus, folder)
