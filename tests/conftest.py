import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def erstwhile():
    """Run the real command. It must succeed, or fail if `fails` is set, and never with a traceback."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "erstwhile", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == fails, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def real_data():
    """A folder of real archives (books/, ocr/, formats/ and so on), which is not part of the project."""
    folder = os.environ.get("ERSTWHILE_TEST_DATA")
    if not folder:
        pytest.skip("ERSTWHILE_TEST_DATA does not name a folder of real archives")
    return Path(folder)
