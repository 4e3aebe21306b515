"""A process that does the heavy work, so that no crash or hang of a trial takes the study with it.

It stays for the next trial, which spares importing PyTorch again. Tasks and answers are lines of JSON.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from erstwhile.errors import UserError

TASKS = {
    "begin": "inputs",
    "prepare": "inputs",
    "make_model": "training",
    "score": "scoring",
    "count_gpus": "worker",
}


class CrashError(UserError):
    """A task failed, ran out of time, or lost its process."""


def _pass_on(lines: IO[str], queue: SimpleQueue[str]) -> None:
    with lines:
        for line in lines:
            queue.put(line)
    queue.put("")


class Worker:
    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self.environment = dict(environment or {})
        self._process: subprocess.Popen[str] | None = None
        self._answers: SimpleQueue[str] = SimpleQueue()
        self._retired = False

    def call(self, task: str, *arguments: object, log: Path | None = None, limit: float | None = None) -> Any:
        """What the task prints goes to `log`, if there is one. `limit` is in seconds."""
        if self._retired:
            raise CrashError("The study is stopping.")
        process = self._process or self._start()
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            print(json.dumps([task, arguments, log and str(log)]), file=process.stdin, flush=True)
        try:
            line = self._answers.get(timeout=limit)
        except Empty:
            self._stop()
            raise CrashError(f"It ran past its limit of {limit:,.0f} seconds.") from None
        if not line.endswith("\n"):
            cause = _cause_of_death(process.wait())
            self._stop()
            raise CrashError(cause)
        answer = json.loads(line)
        if "error" in answer:
            if answer.get("on_gpu"):
                self._stop()  # After a failure, a GPU's state is not to be trusted.
            raise CrashError(answer["error"])
        return answer["result"]

    def close(self) -> None:
        self._retired = True
        self._stop()

    def _start(self) -> subprocess.Popen[str]:
        # In a session of its own, so that Ctrl-C is the study's to handle and is not recorded as a crash.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "erstwhile.research.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | self.environment,
            text=True,
            start_new_session=True,
        )
        self._answers = SimpleQueue()
        threading.Thread(target=_pass_on, args=(self._process.stdout, self._answers), daemon=True).start()
        return self._process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.kill()
            process.wait()
            with suppress(BrokenPipeError):
                process.stdin.close()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"Its process ended with status {status}."
    name = signal.Signals(-status).name
    return f"Its process was ended by {name}{', perhaps for lack of memory' * (name == 'SIGKILL')}."


def count_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def _answer(task: str, arguments: list[Any], logged: bool) -> dict[str, Any]:
    try:
        module = importlib.import_module(f"erstwhile.research.{TASKS[task]}")
        return {"result": getattr(module, task)(*arguments)}
    except (UserError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:
        if logged:
            traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def _serve() -> None:
    requests, answers, terminal = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w"), os.dup(2)
    os.dup2(2, 1)
    tasks: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        _pass_on(requests, tasks)
        os._exit(0)  # The study is gone, and work that outlived it would hold the locks on its folders.

    threading.Thread(target=listen, daemon=True).start()
    while line := tasks.get():
        task, arguments, log = json.loads(line)
        with Path(log).open("ab") if log else os.fdopen(os.dup(terminal), "ab") as stream:
            os.dup2(stream.fileno(), 2)
        answer = _answer(task, arguments, bool(log))
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            answer["on_gpu"] = True
            if "result" in answer:
                torch.compiler.reset()
                gc.collect()
                torch.cuda.empty_cache()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
