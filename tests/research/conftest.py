from contextlib import nullcontext

import pytest

from erstwhile.research import lab
from erstwhile.research.pool import open_pool
from erstwhile.research.settings import load_plan

BASELINE = """
[tokenizer]
vocab = 512

[train]
steps = 8
batch = 128
bigram_start = false
model = { depth = 1, width = 32, context = 32 }
machine = { device = "cpu", compile = false }

[research]
heldout_mb = 0.005
seeds = 3
fresh_seeds = 2
longer = 1.5
longer_seeds = 1
"""


@pytest.fixture(scope="session")
def small_text(messages, write_jsonl, tmp_path_factory):
    rows = [{**row, "text": row["text"][:3000]} for row in messages if row["year"] <= 1840]
    return write_jsonl(tmp_path_factory.mktemp("small") / "small.jsonl", rows)


@pytest.fixture(scope="session")
def write_plan(small_text):
    def write(folder, more="", text=f"text = '{small_text}'"):
        (folder / "plan.toml").write_text(f"{text}\n{BASELINE}\n{more}")
        return folder / "plan.toml"

    return write


@pytest.fixture
def plan(write_plan, tmp_path):
    return lambda more="", *overrides, **options: load_plan(write_plan(tmp_path, more, **options), overrides)


@pytest.fixture(scope="session")
def pool(write_plan, tmp_path_factory):
    """One real worker serves every test's study, since starting one costs more than all their trials."""
    first = load_plan(write_plan(tmp_path_factory.mktemp("plan")))
    with open_pool(first) as opened:
        yield opened


@pytest.fixture(autouse=True)
def _share_the_pool(pool, monkeypatch):
    monkeypatch.setattr(lab, "open_pool", lambda _: nullcontext(pool))
