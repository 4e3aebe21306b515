import os

import pytest
import torch
import transformers

from erstwhile.errors import UserError
from erstwhile.inference.local import LocalModel
from erstwhile.model.folder import WEIGHTS, read_model, write_model

CLOSE = {"atol": 2e-4, "rtol": 1e-4}


@pytest.mark.parametrize("architecture", ["qwen3", "llama"])
@pytest.mark.parametrize("tied", [False, True])
def test_transformers_gives_our_logits(random_model, ids, tmp_path, architecture, tied):
    ours = random_model(architecture, tied=tied, rope_theta=500_000.0)
    write_model(tmp_path, ours.config, ours.state_dict(), 0, 1)
    theirs, loading = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, output_loading_info=True)
    assert theirs.config.model_type == architecture
    assert not any(loading.values())
    torch.testing.assert_close(theirs(ids).logits, ours.logits(ours(ids)), **CLOSE)
    theirs.save_pretrained(tmp_path / "again")
    torch.testing.assert_close(read_model(tmp_path / "again")(ids), ours(ids))


def test_a_finished_run_is_an_ordinary_hugging_face_model(trained):
    ours, text = LocalModel.open(trained, "cpu"), "In 1814 the Zoöl Treasury,\n\n  don't <b>"
    tokenizer = transformers.AutoTokenizer.from_pretrained(trained / "model")
    encoded = tokenizer(text, return_tensors="pt")
    assert encoded.input_ids.tolist() == [[ours.tokenizer.start, *ours.tokenizer.encode([text])[0]]]
    assert tokenizer.decode(encoded.input_ids[0], skip_special_tokens=True) == text
    theirs = transformers.AutoModelForCausalLM.from_pretrained(trained / "model")
    logits = ours.transformer.logits(ours.transformer(encoded.input_ids))
    torch.testing.assert_close(theirs(**encoded).logits, logits, **CLOSE)


@pytest.mark.parametrize("shape", [{"ngram_rows": 101}, {"architecture": "nanochat"}])
def test_a_model_with_special_parts_opens_here_and_fails_elsewhere(random_model, ids, tmp_path, shape):
    ours = random_model(**shape)
    write_model(tmp_path, ours.config, ours.state_dict(), 0, 1)
    torch.testing.assert_close(read_model(tmp_path)(ids), ours(ids))
    with pytest.raises(ValueError, match="erstwhile"):
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path)


def test_damaged_weights_get_a_message(random_model, tmp_path):
    ours = random_model()
    write_model(tmp_path, ours.config, ours.state_dict(), 0, 1)
    os.truncate(tmp_path / WEIGHTS, 5000)
    with pytest.raises(UserError, match="cannot be opened"):
        read_model(tmp_path)
