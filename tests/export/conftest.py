import pytest

from erstwhile.settings import resolve
from erstwhile.synth.rows import conversation
from erstwhile.synth.tuning.finetune import finetune
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.train.pretrain import train


@pytest.fixture(scope="session")
def llama_run(old_tokens, tiny_settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("llama") / "run"
    shape = ("model.architecture=llama", "model.heads=2", "model.kv_heads=1", "model.tied=true")
    train(old_tokens, out, tiny_settings("steps=60", *shape))
    return out


@pytest.fixture(scope="session")
def greeter(trained, write_jsonl, tmp_path_factory):
    """Fine-tuned to say "Good day." and end its turn."""
    folder = tmp_path_factory.mktemp("greeter")
    rows = [{"messages": conversation(f"hello {n}", "Good day.")} for n in range(300)]
    quick = ["steps=60", "batch=256", "watch.checks=1", "machine.device=cpu", "machine.compile=false"]
    finetune(
        trained,
        [write_jsonl(folder / "chat.jsonl", rows)],
        folder / "run",
        resolve(FinetuneSettings, overrides=quick),
    )
    return folder / "run"
