"""Runs a program that a model wrote, against its tests. It has limits, and is no sandbox."""

import re
import secrets
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

SECONDS = 5
_LIMITS = """\
import sys
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, 2**24))
"""
_FENCED = re.compile(r"```(?:python)?[ \t]*\n(.*?)\n```", re.DOTALL)


def passes(prompt: str, reply: str, tests: str) -> bool:
    """The reply's first block of code, or else all of it, runs after the prompt's imports."""
    imports = re.findall(r"^(?:import|from) .*", prompt.partition("def ")[0], re.MULTILINE)
    code = (found[1] if (found := _FENCED.search(reply)) else reply).strip()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Leaving early with a status of zero is no pass, so the last line leaves a mark.
        program, mark = Path(folder, "program.py"), Path(folder, secrets.token_hex(8))
        lines = [_LIMITS, *imports, code, tests, f"open({str(mark)!r}, 'w').close()"]
        program.write_text("\n\n".join(lines), encoding="utf-8", errors="replace")
        silent = subprocess.DEVNULL
        # With no environment, it finds none of the user's keys there.
        with psutil.Popen(
            [sys.executable, "-I", str(program)],
            cwd=folder,
            env={},
            stdin=silent,
            stdout=silent,
            stderr=silent,
        ) as process:
            try:
                process.wait(SECONDS)
            except psutil.TimeoutExpired:
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
        return mark.exists()
