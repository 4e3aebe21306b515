import json
import os
import pickle

import numpy as np
import pytest
import tiktoken
import torch

from erstwhile.errors import UserError
from erstwhile.inference.opening import open_model
from erstwhile.inference.settings import Sampling
from erstwhile.model.nanochat import hub_files, read_checkpoint

SPECIAL = ["bos", "user_start", "user_end", "assistant_start", "assistant_end"]
VOCAB, DEPTH, WIDTH = 258 + len(SPECIAL), 3, 64
IDS = torch.arange(600)[None] ** 2 % VOCAB
# Each era's gate width, its other parts, and the last token's first logits as that era's own code gives them.
ERAS = {
    "October": (0, (), [6.6777, 0.5124, 0.4183, -3.0196]),
    "11 January": (0, ("lambdas", "windows"), [3.752, 3.0438, 5.3016, 4.0445]),
    "16 January": (32, ("lambdas", "windows"), [-5.8949, 5.0106, -3.2397, -3.0988]),
    "4 March": (32, ("lambdas", "windows", "cap"), [-6.0361, 5.0958, -3.2621, -3.1184]),
    "9 March": (12, ("lambdas", "windows"), [2.3742, -1.5148, 1.9385, 1.6745]),
    "14 March": (12, ("lambdas", "windows", "smear"), [-3.5609, -6.4703, 0.2821, 3.421]),
}


def tensors(gate, parts):
    rows = 320 if parts else VOCAB
    shapes = {"transformer.wte.weight": (rows, WIDTH), "lm_head.weight": (rows, WIDTH)}
    inner = {"attn.c_q": (64, 64), "attn.c_k": (32, 64), "attn.c_v": (32, 64), "attn.c_proj": (64, 64)}
    inner |= {"mlp.c_fc": (256, 64), "mlp.c_proj": (64, 256)}
    for layer in range(DEPTH):
        shapes |= {f"transformer.h.{layer}.{name}.weight": shape for name, shape in inner.items()}
        if gate and layer != 1:
            shapes[f"transformer.h.{layer}.attn.ve_gate.weight"] = (2, gate)
            shapes[f"value_embeds.{layer}.weight"] = (rows, 32)
    if "lambdas" in parts:
        shapes |= {"resid_lambdas": (DEPTH,), "x0_lambdas": (DEPTH,)}
    if "smear" in parts:
        shapes |= {"smear_gate.weight": (1, 24), "smear_lambda": (1,), "backout_lambda": (1,)}
    rng = np.random.RandomState(0)
    return {
        name: torch.tensor(
            rng.normal(0.7 * ("lambda" in name), 0.5 if "head" in name else 0.15, shape)
        ).float()
        for name, shape in shapes.items()
    }


def save(home, era="14 March", stage="base", **extra):
    """A checkpoint where nanochat would put it."""
    gate, parts, _ = ERAS[era]
    folder = home / f"{stage}_checkpoints" / "d3"
    folder.mkdir(parents=True)
    (home / "tokenizer").mkdir(exist_ok=True)
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"th": 256, b"the": 257}
    special = {f"<|{name}|>": 258 + place for place, name in enumerate(SPECIAL)}
    encoding = tiktoken.Encoding(
        "rustbpe", pat_str=r" ?\p{L}+|.|\n", mergeable_ranks=ranks, special_tokens=special
    )
    (home / "tokenizer/tokenizer.pkl").write_bytes(pickle.dumps(encoding))
    shape = {
        "sequence_len": 512,
        "vocab_size": VOCAB,
        "n_layer": DEPTH,
        "n_head": 4,
        "n_kv_head": 2,
        "n_embd": WIDTH,
    }
    meta = {"model_config": shape | ({"window_pattern": "SL"} if "windows" in parts else {})}
    meta["user_config"] = {"eval_tokens": (80 if "cap" in parts else 20) * 524288}
    (folder / "meta_000020.json").write_text(
        json.dumps(meta | ({"max_seq_len": 512} if stage == "base" else {}))
    )
    weights = {f"_orig_mod.{name}": tensor for name, tensor in tensors(gate, parts).items()}
    torch.save(weights | extra, folder / "model_000020.pt")
    return folder


class Planted:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("era", ERAS)
def test_each_era_gives_the_logits_that_its_own_code_gave(tmp_path, era):
    model = read_checkpoint(save(tmp_path, era)).transformer
    logits = model.logits(model(IDS))
    assert logits.shape == (1, 600, VOCAB)
    assert logits[0, -1, :4].tolist() == pytest.approx(ERAS[era][2], abs=1e-3)


def test_a_checkout_of_nanochat_gives_our_logits(tmp_path, monkeypatch):
    if not (checkout := os.environ.get("ERSTWHILE_TEST_NANOCHAT")):
        pytest.skip("ERSTWHILE_TEST_NANOCHAT does not name a checkout of nanochat")
    monkeypatch.syspath_prepend(checkout)
    from nanochat.gpt import GPT, GPTConfig

    ours, theirs = (
        read_checkpoint(save(tmp_path)).transformer,
        GPT(GPTConfig(512, VOCAB, DEPTH, 4, 2, WIDTH, "SL")),
    )
    theirs.load_state_dict(tensors(*ERAS["14 March"][:2]))
    torch.testing.assert_close(theirs(IDS), ours.logits(ours(IDS)), atol=1e-3, rtol=1e-4)


def test_a_chat_checkpoint_is_a_model_with_nanochats_format(tmp_path):
    assert not open_model(save(tmp_path), "cpu").is_chat
    model = open_model(save(tmp_path, stage="chatsft"), "cpu")
    messages = [{"role": "system", "content": "A"}, {"role": "user", "content": "the<|bos|>"}]
    assert model.is_chat
    assert model.encode_chat(messages) == [258, 259, *b"A\n\n", 257, *b"<|bos|>", 260, 261]
    [reply] = model.complete([messages], Sampling(temperature=0, max_tokens=4))
    assert reply.tokens


def test_the_latest_step_is_taken_and_a_hub_folder_has_its_tokenizer_inside(tmp_path):
    folder = save(tmp_path)
    (folder / "model_000003.pt").write_bytes(b"")
    (tmp_path / "tokenizer").rename(folder / "tokenizer")
    assert read_checkpoint(folder).weights.name == "model_000020.pt"
    (folder / "tokenizer/tokenizer.pkl").unlink()
    with pytest.raises(UserError, match="has no tokenizer"):
        read_checkpoint(folder)


def test_only_the_latest_step_is_downloaded(tmp_path):
    assert hub_files(tmp_path) == []
    for step in ("999999", "1000000", "000020"):
        (tmp_path / f"meta_{step}.json").write_text("{}")
    assert hub_files(tmp_path) == ["model_1000000.pt", "*tokenizer.pkl"]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_tokenizer_that_would_run_code_is_refused(tmp_path, protocol):
    folder = save(tmp_path)
    (tmp_path / "tokenizer/tokenizer.pkl").write_bytes(pickle.dumps(Planted(tmp_path / "ran"), protocol))
    with pytest.raises(UserError, match="would run code"):
        read_checkpoint(folder)
    assert not (tmp_path / "ran").exists()


def test_weights_that_would_run_code_are_refused(tmp_path):
    with pytest.raises(UserError, match="would run code"):
        read_checkpoint(save(tmp_path, planted=Planted(tmp_path / "ran")))
    assert not (tmp_path / "ran").exists()


def test_a_fork_with_other_parts_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match="bigram_lambdas"):
        read_checkpoint(save(tmp_path, bigram_lambdas=torch.ones(DEPTH)))


@pytest.mark.parametrize("name", ["model_000020.pt", "meta_000020.json", "../../tokenizer/tokenizer.pkl"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    folder = save(tmp_path)
    os.truncate(folder / name, 100)
    with pytest.raises(UserError, match=name.rpartition("/")[2]):
        read_checkpoint(folder)
