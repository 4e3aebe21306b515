"""A model's GGUF in real llama.cpp: token ids, greedy text and, for a chat model, whether turns end.

    python benchmarks/gguf_llama.py MODEL TEXT.jsonl

llama-server must be on the PATH. Ids are compared on 400 rows of the text, and 64 greedy tokens after the
first ten words of 20 of them. Where the two part, the gap is how much likelier we found our own token.
"""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from erstwhile.export.exporting import export_model
from erstwhile.export.settings import ExportSettings
from erstwhile.inference.interface import Span, common_start
from erstwhile.inference.opening import open_model
from erstwhile.inference.settings import Sampling

PORT, TOKENS = 18473, 64
SAID = [
    "hello",
    "What is 7 and 5?",
    "who are you",
    "What year is it?",
    "Tell me of the navy.",
    "Good morning!",
]


@contextmanager
def served(file):
    command = ["llama-server", "-m", file, "--host", "127.0.0.1", "--port", str(PORT), "-t", "1", "-np", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    if requests.get(f"http://127.0.0.1:{PORT}/health").ok:
                        break
                time.sleep(0.1)
            yield lambda path, **body: requests.post(f"http://127.0.0.1:{PORT}{path}", json=body).json()
        finally:
            server.kill()


def gap(model, prompt, ours, theirs):
    at = common_start(ours, theirs)
    if at == min(len(ours), len(theirs)):
        return 0.0
    lead = [model.start, *model.encode([prompt])[0], *ours[:at]]
    own, other = model.score_ids([Span([*lead, ids[at]], len(lead)) for ids in (ours, theirs)])
    return other.nats - own.nats


def main(folder, text):
    with Path(text).open(encoding="utf-8") as rows:
        texts = [json.loads(row)["text"] for row in islice(rows, 400)]
    model, prompts = (
        open_model(folder, "cpu"),
        [" ".join(text.split()[:10]) for text in texts[:: len(texts) // 20]][:20],
    )
    greedy, ids = Sampling(temperature=0, max_tokens=TOKENS), model.encode(texts)
    replies = model.complete(prompts, greedy)
    for precision in ("f32", "f16", "q8_0"):
        with TemporaryDirectory() as scratch:
            file = Path(scratch, "model.gguf")
            facts = export_model(folder, file, "gguf", ExportSettings(precision=precision))
            with served(file) as ask:
                same = sum(
                    ask("/tokenize", content=text)["tokens"] == own
                    for text, own in zip(texts, ids, strict=True)
                )
                written = [
                    ask("/completion", prompt=prompt, temperature=0, n_predict=TOKENS, return_tokens=True)
                    for prompt in prompts
                ]
                chats = [[{"role": "user", "content": said}] for said in SAID * model.is_chat]
                turns = [
                    ask("/v1/chat/completions", messages=chat, temperature=0, max_tokens=200)["choices"][0]
                    for chat in chats
                ]
        pairs = list(zip(prompts, replies, written, strict=True))
        line = f"{precision}: {facts['bytes'] / 1e6:.1f} MB, divergence {facts['divergence']:.0e}"
        line += f", same ids {same}/{len(texts)} ({sum(map(len, ids)):,} tokens)"
        alike = sum(ours.text == theirs["content"] for _, ours, theirs in pairs)
        widest = max(gap(model, prompt, ours.ids, theirs["tokens"]) for prompt, ours, theirs in pairs)
        line += f", same greedy text {alike}/{len(pairs)}, widest gap {widest:.3f} nats"
        if chats:
            own = model.complete(chats, Sampling(temperature=0, max_tokens=200))
            alike = sum(
                ours.text == turn["message"]["content"] for ours, turn in zip(own, turns, strict=True)
            )
            ended = sum(turn["finish_reason"] == "stop" for turn in turns)
            line += f", turns ended {ended}/{len(turns)}, same reply {alike}"
        print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
