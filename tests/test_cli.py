import json
import subprocess
import sys

import pytest


def test_help_imports_nothing_heavy():
    probe = "import sys, erstwhile.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numpy", "pyarrow", "numba", "pydantic", "rich"} & set(loaded.split())


def test_the_stages_chain_by_hand(erstwhile, old_text, old_corpus, tiny, tmp_path):
    def result(*arguments):
        return json.loads(erstwhile(*arguments, "--json", cwd=tmp_path).stdout)

    assert result("tokenizer", "train", old_corpus, "--vocab", 1024, "--out", "words")["vocab"] == 1024
    assert result("tokenizer", "report", "words", "--text", old_text)["tokenizers"][0]["bytes_per_token"] > 2
    settings = [f"--set=train.{each}" for each in tiny]
    outcome = result("train", old_corpus, "--tokenizer", "words", "--out", "run", "--tokens", 2000, *settings)
    assert (outcome["steps"], outcome["resumed_from"]) == (8, None)
    assert result("resume", "run")["resumed_from"] == 8
    assert result("anneal", "run", "--from", 4, "--steps", 2)["finished"]
    assert result("eval", "run-anneal-4", "--heldout", old_corpus, "--only", "bpb")["bpb"]["value"] > 1


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, [], "text.jsonl does not exist. Give a corpus folder or a JSONL file."),
        ("folder", [], "text.jsonl is an empty folder. Give"),
        ('{"text": "a"}\n{"text": oops}\n', [], "text.jsonl, line 2: it is not valid JSON"),
        ('{"text": "a"}\n\n{"words": "b"}\n', [], 'text.jsonl, line 3: the row has no string named "text"'),
        ('{"text": "Too short."}\n', [], "text.jsonl has 10 bytes of text, too little to train on. Add more"),
        (None, ["--set", "model.dpeth=2"], "there is no setting model.dpeth. Did you mean model.depth?"),
    ],
)
def test_a_mistake_gets_its_cause_and_cure(erstwhile, tmp_path, content, arguments, message):
    if content == "folder":
        (tmp_path / "text.jsonl").mkdir()
    elif content:
        (tmp_path / "text.jsonl").write_text(content)
    done = erstwhile(
        "train", "text.jsonl", "--out", "run", "--steps", 5, *arguments, fails=True, cwd=tmp_path
    )
    assert message in done.stderr
    assert not (tmp_path / "run").exists()
