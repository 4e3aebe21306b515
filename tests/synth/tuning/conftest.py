import pytest
import tokenizers
import torch

from erstwhile.model.config import configure
from erstwhile.model.folder import write_model
from erstwhile.model.transformer import Transformer
from erstwhile.settings import resolve
from erstwhile.synth.rows import conversation
from erstwhile.synth.tuning.settings import FinetuneSettings


@pytest.fixture(scope="session")
def tuning():
    quick = ["steps=12", "batch=256", "watch.checks=1", "machine.device=cpu", "machine.compile=false"]
    return lambda *changes: resolve(FinetuneSettings, overrides=[*quick, *changes])


@pytest.fixture(scope="session")
def chat_file(write_jsonl, tmp_path_factory):
    greetings = [{"messages": conversation("hello", "Good day."), "category": "greeting", "grade": 95}] * 60
    sums = [
        {
            "messages": conversation(
                f"What is {n} and {n}?", f"It is {2 * n}.", *["Truly?", "Truly."] * (n % 2)
            ),
            "category": "sums",
            "grade": 50 if n % 4 == 0 else None,
        }
        for n in range(240)
    ]
    return write_jsonl(tmp_path_factory.mktemp("chat") / "chat.jsonl", greetings + sums)


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """Somebody else's Llama: tied, with no manifest, and with no role tokens in its vocabulary of bytes."""
    folder = tmp_path_factory.mktemp("models") / "llama"
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({c: n for n, c in enumerate(letters)}, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens(["<|endoftext|>"])
    torch.manual_seed(0)
    config = configure("llama", 2, 257, 512, width=64, tied=True)
    weights = Transformer(config).state_dict()
    weights["embedding.tokens.weight"] *= 0.1
    write_model(folder, config, weights, 256, 256)
    backend.save(str(folder / "tokenizer.json"))
    return folder
