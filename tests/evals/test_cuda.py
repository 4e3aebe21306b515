"""The report card and the audit on a GPU, against the CPU. Their model needs no corpus build."""

import random

import pytest

from erstwhile.evals.audit.auditing import audit
from erstwhile.evals.evaluate import evaluate
from erstwhile.evals.settings import AuditSettings, EvalSettings
from erstwhile.tokenizer.training import TokenizerSettings
from erstwhile.train.pretrain import train

pytestmark = pytest.mark.cuda


@pytest.fixture(scope="module")
def run(write_jsonl, tiny_settings, tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("gpu")
    words = [
        "the",
        "ship",
        "sailed",
        "from",
        "a",
        "harbour",
        "and",
        "was",
        "lost",
        "at",
        "sea",
        "with",
        "corn",
    ]
    for name, count in (("text", 100), ("heldout", 12)):
        write_jsonl(
            folder / f"{name}.jsonl", [{"text": " ".join(rng.choices(words, k=80))} for _ in range(count)]
        )
    train(folder / "text.jsonl", folder / "run", tiny_settings(), tokenizer=TokenizerSettings(vocab=512))
    return folder / "run"


def test_the_card_agrees_with_the_cpu(run):
    heldout = run.with_name("heldout.jsonl")
    gpu = evaluate(run, EvalSettings(heldout=heldout, device="cuda"))
    cpu = evaluate(run, EvalSettings(heldout=heldout, device="cpu", only=("bpb", "replies")))
    assert list(gpu["about"]["skipped"]) == ["chat"]
    for name in ("bpb", "replies"):
        assert gpu[name]["value"] == pytest.approx(cpu[name]["value"], rel=0.01)


def test_rounding_on_a_gpu_does_not_pass_for_a_leak(run):
    assert audit(run, AuditSettings(cutoff=1899, device="cuda"))["verdict"] == "inconclusive"
