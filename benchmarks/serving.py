"""`erstwhile serve` on loopback: from start to first token, streams through the API, and many rough clients.

    python benchmarks/serving.py start --shape 141m
    python benchmarks/serving.py streams --shape demo
    python benchmarks/serving.py crowd --model RUN --seconds 120

In a crowd, each whole reply is checked against the one that its prompt and seed gave alone.
"""

import argparse
import asyncio
import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil
from random_model import SHAPES, write_random_model

BAD = [b"{", b"[]", b'{"prompt": [99999999]}', b'{"prompt": "a", "max_tokens": 999999}', b"x" * 2_100_000]


@contextmanager
def serving(model):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "erstwhile", "serve", model, f"--port={port}"]
    with subprocess.Popen(command) as process:
        try:
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.terminate()


async def ask(session, body, chunks=None):
    """The text and its tokens. After so many `chunks` of a stream, the client hangs up."""
    path = "/v1/chat/completions" if "messages" in body else "/v1/completions"
    async with session.post(path, json=body | {"stream_options": {"include_usage": True}}) as response:
        response.raise_for_status()
        answers = [] if body.get("stream") else [await response.json()]
        async for line in response.content:
            if line.startswith(b"data: {"):
                answers.append(json.loads(line[6:]))
            if len(answers) == chunks:
                response.close()
                return None
    choices = [choice for answer in answers for choice in answer["choices"]]
    text = "".join(c["text"] if "text" in c else (c.get("delta") or c["message"])["content"] for c in choices)
    return text, answers[-1]["usage"]["completion_tokens"]


async def first_token(session):
    while True:
        try:
            return await ask(session, {"prompt": "It was a cold morning", "stream": True}, chunks=1)
        except aiohttp.ClientConnectorError:
            await asyncio.sleep(0.02)


async def start(model, options):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        with serving(model) as (address, _):
            async with aiohttp.ClientSession(address) as session:
                await first_token(session)
            times.append(round(time.perf_counter() - began, 2))
    return {"seconds to the first token": times}


async def streams(model, options):
    async def rate(count, tokens):
        began = time.perf_counter()
        bodies = [{"prompt": f"{n:015}", "max_tokens": tokens, "stream": True} for n in range(count)]
        answers = await asyncio.gather(*(ask(session, body) for body in bodies))
        return round(sum(tokens for _, tokens in answers) / (time.perf_counter() - began), 1)

    with serving(model) as (address, _):
        async with aiohttp.ClientSession(address) as session:
            await first_token(session)
            await rate(1, 4)
            rates = {
                n: statistics.median([await rate(n, 128) for _ in range(options.repeats)]) for n in (1, 16)
            }
    return {"tokens a second, by streams": rates}


async def crowd(model, options):
    bodies = [{"seed": n, "max_tokens": 8 + n % 60, "stream": n % 3 > 0} for n in range(200)]
    for n, body in enumerate(bodies):
        text = f"In the year {1700 + n} " + "the people of the country " * (n % 7)
        body |= {"prompt": text} if n % 2 else {"messages": [{"role": "user", "content": text}]}
    counts, memory = Counter(), []

    async def visit(rng):
        number, mood = rng.randrange(len(bodies)), rng.random()
        if mood < 0.1:
            async with session.post("/v1/completions", data=rng.choice(BAD)) as response:
                return f"bad request, status {response.status}"
        if mood < 0.2:
            await ask(session, bodies[number] | {"max_tokens": 4000, "stream": True}, chunks=2)
            return "hung up"
        if mood < 0.25:
            asking = asyncio.create_task(ask(session, bodies[number] | {"max_tokens": 4000, "stream": False}))
            await asyncio.sleep(0.1 * rng.random())
            asking.cancel()
            return "hung up"
        return "right" if await ask(session, bodies[number]) == alone[number] else f"wrong reply to {number}"

    async def client(rng):
        while time.monotonic() < end:
            try:
                counts.update([await visit(rng)])
            except (aiohttp.ClientError, KeyError) as error:
                counts[f"failed: {error!r}"] += 1

    async def watch():
        for _ in range(8):
            await asyncio.sleep(options.seconds / 8)
            memory.append(round(psutil.Process(process.pid).memory_info().rss / 1e6))

    with serving(model) as (address, process):
        async with aiohttp.ClientSession(address) as session:
            await first_token(session)
            alone = [await ask(session, body) for body in bodies]
            end = time.monotonic() + options.seconds
            await asyncio.gather(watch(), *(client(random.Random(n)) for n in range(options.clients)))
            await asyncio.sleep(0.5)
            health = await (await session.get("/health")).json()
    return {"requests": counts, "MB, by eighths": memory, "afterwards": health}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    trials = {trial.__name__: trial for trial in (start, streams, crowd)}
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--model", help="by default, random weights of --shape")
    parser.add_argument("--shape", choices=SHAPES, default="demo")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = options.model or write_random_model(Path(scratch, "model"), options.shape)
        print(json.dumps(asyncio.run(trials[options.trial](model, options))))


if __name__ == "__main__":
    main()
