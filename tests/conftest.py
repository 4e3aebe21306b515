import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# The tests' models are too small to gain from threads, and slow down badly with them on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ERSTWHILE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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


@pytest.fixture(scope="session")
def write_jsonl():
    def write(path, rows):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def messages(tmp_path_factory):
    """Real dated text: the presidents' messages of every year, as rows."""
    from erstwhile.pipeline.builtin import local_sources

    [path] = local_sources(["builtin:sotu"], tmp_path_factory.mktemp("sotu"))
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


@pytest.fixture(scope="session")
def old_text(messages, write_jsonl, tmp_path_factory):
    """A JSONL file of the messages up to 1830, about 0.8 MB."""
    rows = [row for row in messages if row["year"] <= 1830]
    return write_jsonl(tmp_path_factory.mktemp("text") / "old.jsonl", rows)


@pytest.fixture(scope="session")
def old_corpus(old_text, tmp_path_factory):
    from erstwhile.corpus.build import build_corpus
    from erstwhile.corpus.settings import CorpusSettings

    out = tmp_path_factory.mktemp("corpus") / "corpus"
    build_corpus([old_text], out, CorpusSettings(cutoff=1830), workers=1)
    return out


@pytest.fixture(scope="session")
def old_tokens(old_corpus, tmp_path_factory):
    """That corpus as a token store, with a vocabulary of 2,048."""
    from erstwhile.tokenizer.codec import Tokenizer
    from erstwhile.tokenizer.shards import encode_text
    from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer

    folder = tmp_path_factory.mktemp("tokens")
    train_tokenizer(old_corpus, folder / "tokenizer", TokenizerSettings(vocab=2048))
    encode_text(old_corpus, Tokenizer(folder / "tokenizer"), folder / "tokens")
    return folder / "tokens"


@pytest.fixture(scope="session")
def tiny():
    """Settings, as `--set` spells them, for a model that takes a step in milliseconds."""
    shape = ["model.depth=2", "model.width=32", "model.context=64", "batch=256"]
    return [*shape, "watch.checks=1", "watch.prompts=[]", "machine.device=cpu", "machine.compile=false"]


@pytest.fixture(scope="session")
def tiny_settings(tiny):
    from erstwhile.settings import resolve
    from erstwhile.train.settings import TrainSettings

    return lambda *changes: resolve(TrainSettings, overrides=[*tiny, "steps=20", *changes])


@pytest.fixture(scope="session")
def trained(old_tokens, tiny_settings, tmp_path_factory):
    """A finished run. Tests must not change it."""
    from erstwhile.train.pretrain import train

    out = tmp_path_factory.mktemp("trained") / "run"
    train(old_tokens, out, tiny_settings("steps=200", "watch.checks=4"))
    return out


@pytest.fixture(scope="module")
def ray_cluster(tmp_path_factory):
    """A real cluster on loopback. The bootstrap file stops Ray from asking cloud metadata servers."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("HOME", str(home))
        ray = pytest.importorskip("ray")
        started = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
        yield started.address_info["address"]
        ray.shutdown()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no CUDA device")
