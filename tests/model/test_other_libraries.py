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


def test_nanochat_gives_our_logits(random_model, monkeypatch):
    if not (checkout := os.environ.get("ERSTWHILE_TEST_NANOCHAT")):
        pytest.skip("ERSTWHILE_TEST_NANOCHAT does not name a checkout of nanochat")
    monkeypatch.syspath_prepend(checkout)
    from nanochat.gpt import GPT, GPTConfig

    ours = random_model("nanochat", depth=5, context=512)
    weights = {
        "transformer.wte.weight": ours.embedding.tokens.weight,
        "lm_head.weight": ours.head.weight,
        "smear_gate.weight": ours.embedding.smear_gate.weight,
        "smear_lambda": ours.embedding.smear,
        "backout_lambda": ours.backout,
        "resid_lambdas": torch.stack([block.residual_mix[0] for block in ours.blocks]),
        "x0_lambdas": torch.stack([block.residual_mix[1] for block in ours.blocks]),
    }
    for layer, block in enumerate(ours.blocks):
        parts = dict(
            zip(("attn.c_q", "attn.c_k", "attn.c_v"), block.qkv.weight.split([64, 32, 32]), strict=True)
        )
        parts |= {"attn.c_proj": block.attention_out.weight, "mlp.c_fc": block.mlp_in.weight}
        parts["mlp.c_proj"] = block.mlp_out.weight
        if block.has_value_embedding:
            parts["attn.ve_gate"] = block.value_gate.weight
            weights[f"value_embeds.{layer}.weight"] = block.value_embedding.weight
        weights |= {f"transformer.h.{layer}.{name}.weight": weight for name, weight in parts.items()}
    theirs = GPT(GPTConfig(sequence_len=512, vocab_size=128, n_layer=5, n_head=4, n_kv_head=2, n_embd=64))
    theirs.load_state_dict(weights)
    ids = torch.randint(128, (2, 300))
    torch.testing.assert_close(theirs(ids), ours.logits(ours(ids)), atol=1e-3, rtol=1e-4)
