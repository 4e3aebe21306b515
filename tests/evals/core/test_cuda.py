import pytest
import torch

from erstwhile.evals.core import protocol
from erstwhile.evals.core.bundle import read_bundle, read_items
from erstwhile.evals.core.generation import write_answers
from erstwhile.inference.loading import load
from erstwhile.model.config import configure
from erstwhile.model.folder import write_model
from erstwhile.model.transformer import Transformer

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("architecture", ["qwen3", "nanochat"])
def test_a_gpu_gives_the_cpus_losses_and_decisions(bundle, tmp_path, architecture):
    tokenizers = pytest.importorskip("tokenizers")
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens(["<|endoftext|>"])
    torch.manual_seed(0)
    config = configure(architecture, 2, 257, 256, width=128)
    write_model(tmp_path, config, Transformer(config).state_dict(), 256, 256)
    backend.save(str(tmp_path / "tokenizer.json"))
    models = [load(tmp_path, device) for device in ("cpu", "cuda")]
    for task in read_bundle(bundle).values():
        questions = protocol.pose(read_items(task), task.shots, 12)
        for here, there in zip(
            *(protocol.score(model, task, 256, questions) for model in models), strict=True
        ):
            if task.kind == "language_modeling":
                assert there["nats"] == pytest.approx(here["nats"], rel=0.01)
                continue
            assert there["losses"] == pytest.approx(here["losses"], abs=0.03)
            best, next_best = sorted(here["losses"])[:2]
            assert there["answer"] == here["answer"] or next_best - best < 0.06
    assert len(write_answers(models[1], task, questions)) == 12
