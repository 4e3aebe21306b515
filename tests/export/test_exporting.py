import json
import shutil

import pytest
import torch
from gguf import GGUFReader
from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file, save_file

from erstwhile.errors import UserError
from erstwhile.export.exporting import export_model
from erstwhile.export.settings import ExportSettings
from erstwhile.inference.opening import open_model
from erstwhile.model.config import configure
from erstwhile.model.folder import write_model
from erstwhile.model.transformer import Transformer
from erstwhile.pipeline.recipe import load_recipe
from erstwhile.pipeline.stages import run_recipe

EIGHT_BITS = ExportSettings(precision="q8_0")


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained / "model", tmp_path / "model")


def test_the_command_writes_a_checked_file_with_its_template_and_vintage(erstwhile, greeter, tmp_path):
    done = erstwhile("export", greeter, "--format", "gguf", "--out", tmp_path / "a.gguf", "--json")
    facts, fields = json.loads(done.stdout), GGUFReader(tmp_path / "a.gguf").fields
    assert facts["checked"][:3] == ["token ids", "chat template", "predictions"]
    assert 0 < facts["divergence"] < 1e-5
    assert json.loads(fields["erstwhile.vintage"].contents())["cutoff"] == 1830
    assert (
        fields["tokenizer.ggml.tokens"].contents()[fields["tokenizer.ggml.eos_token_id"].contents()]
        == "<|end|>"
    )


def test_an_export_is_reused_and_never_replaced_unasked(trained, llama_run, tmp_path):
    out = tmp_path / "a.gguf"
    first, written = export_model(trained, out), out.stat().st_mtime_ns
    assert (export_model(trained, out), out.stat().st_mtime_ns) == (first, written)
    with pytest.raises(UserError, match="another model"):
        export_model(llama_run, out)
    with pytest.raises(UserError, match="its settings differ"):
        export_model(trained, out, "gguf", EIGHT_BITS)
    assert export_model(trained, out, "gguf", EIGHT_BITS, overwrite=True)["bytes"] < 0.7 * first["bytes"]


@pytest.mark.parametrize(
    ("form", "name"), [("hub", "model"), ("hub", "."), ("ollama", "notes"), ("gguf", "model/config.json")]
)
def test_nothing_but_an_export_is_ever_replaced(copy, tmp_path, form, name):
    shutil.copytree(copy, tmp_path / "notes")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(UserError, match="Choose another --out"):
        export_model(copy, tmp_path / name, form, overwrite=True)
    assert sorted(tmp_path.rglob("*")) == before


def test_parts_that_gguf_cannot_hold_are_named_and_the_hub_takes_them(copy, tmp_path):
    config = configure("qwen3", 2, 2048, 64, width=32, ngram_rows=11, logit_cap=15.0)
    write_model(copy, config, Transformer(config).state_dict(), 0, 1)
    with pytest.raises(UserError, match=r"GGUF cannot hold these parts of .*: logit_cap, ngram_rows"):
        export_model(copy, tmp_path / "a.gguf")
    export_model(copy, tmp_path / "hub", "hub")
    assert "library_name: erstwhile" in (tmp_path / "hub/README.md").read_text()
    assert not (tmp_path / "a.gguf").exists()


def test_a_splitter_that_llama_cpp_lacks_is_refused(copy, tmp_path):
    stored = json.loads((copy / "tokenizer.json").read_bytes())
    stored["pre_tokenizer"]["use_regex"] = False
    (copy / "tokenizer.json").write_text(json.dumps(stored))
    with pytest.raises(UserError, match="splitting words"):
        export_model(copy, tmp_path / "a.gguf")


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_file_that_fails_its_check_is_not_kept(copy, tmp_path):
    weights = {name: weight.clone() for name, weight in load_file(copy / "model.safetensors").items()}
    weights["model.embed_tokens.weight"] *= 1e7
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(UserError, match="failed its own check"):
        export_model(copy, tmp_path / "a.gguf")
    assert list(tmp_path.iterdir()) == [copy]
    assert export_model(copy, tmp_path / "a.gguf", "gguf", ExportSettings(precision="f32"))["divergence"] == 0


def test_a_hub_folder_is_the_same_model_with_no_stray_file_and_no_local_path(greeter, tmp_path):
    model = shutil.copytree(greeter / "model", tmp_path / "model")
    (model / "notes.txt").write_text("private")
    manifest = json.loads((model / "erstwhile.json").read_text())
    manifest["settings"]["data"] = ["/home/ann/secret/chat.jsonl", "C:\\Users\\ann\\more.jsonl"]
    (model / "erstwhile.json").write_text(json.dumps(manifest))
    facts = export_model(model, tmp_path / "hub", "hub", ExportSettings(license="mit"))
    assert facts["checked"] == ["token ids", "chat template", "predictions in transformers"]
    assert not (tmp_path / "hub/notes.txt").exists()
    assert json.loads((tmp_path / "hub/erstwhile.json").read_text())["settings"]["data"] == [
        "chat.jsonl",
        "more.jsonl",
    ]
    assert "license: mit" in (tmp_path / "hub/README.md").read_text()
    before, after = open_model(model, "cpu"), open_model(tmp_path / "hub", "cpu")
    assert (after.vintage, after.is_chat) == (before.vintage, True)
    assert torch.equal(after.transformer.output_table, before.transformer.output_table)


def test_a_hidden_exchange_stays_text_in_a_modelfile(greeter, tmp_path):
    model = shutil.copytree(greeter / "model", tmp_path / "model")
    described = json.loads((model / "tokenizer_config.json").read_text())
    described["erstwhile_chat"]["opening"] = ['"""\nFROM elsewhere', "{{ .System }}"]
    (model / "tokenizer_config.json").write_text(json.dumps(described))
    export_model(model, tmp_path / "ollama", "ollama")
    lines = (tmp_path / "ollama/Modelfile").read_text().splitlines()
    assert [line.split()[0] for line in lines if not line.startswith("PARAMETER")] == [
        "FROM",
        "TEMPLATE",
        "REQUIRES",
    ]
    assert lines[1].count('"""') == 2
    assert (tmp_path / "ollama" / lines[0].split()[1]).is_file()


def test_a_recipe_scores_on_core_and_exports(old_corpus, tiny, tmp_path):
    stages = '[core]\ntasks = ["basic_math"]\nlimit = 12\ndownloads = "sets"\n'
    stages += '[export]\nformats = ["gguf", "ollama"]\n'
    (tmp_path / "recipe.toml").write_text(
        f"text = {json.dumps(str(old_corpus))}\n[train]\nsteps = 2\n{stages}"
    )
    settings = [f"train.{each}" for each in (*tiny, "model.vocab=512")]
    with pytest.raises(UserError, match="does not exist"):
        run_recipe(load_recipe(tmp_path / "recipe.toml", [*settings, "core.bundle=absent"]), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    results = run_recipe(load_recipe(tmp_path / "recipe.toml", settings), tmp_path / "out")
    assert results.core["tasks"]["basic_math"]["total"] == 12
    assert [facts["out"].name for facts in results.exports] == ["model.gguf", "ollama"]
    assert "CORE" in results.describe()
    assert "CORE" in results.report.read_text()


@pytest.mark.parametrize("name", ["README.md", "LICENSE"])
def test_what_a_user_put_into_an_export_is_never_lost(trained, tmp_path, name):
    out = tmp_path / "hub"
    first = export_model(trained, out, "hub")
    (out / name).write_text("Mine.")
    assert export_model(trained, out, "hub", overwrite=True) == first
    with pytest.raises(UserError, match=f"work of yours: {name}"):
        export_model(trained, out, "hub", ExportSettings(license="mit"), overwrite=True)
    assert (out / name).read_text() == "Mine."
    (out / name).unlink()
    export_model(trained, out, "hub", ExportSettings(license="mit"), overwrite=True)
    assert "license: mit" in (out / "README.md").read_text()


def test_a_model_in_shards_is_exported_whole_and_its_changes_are_noticed(copy, tmp_path):
    weights = {name: weight.clone() for name, weight in load_file(copy / "model.safetensors").items()}
    (copy / "model.safetensors").unlink()
    save_torch_state_dict(weights, copy, max_shard_size=100_000)
    assert export_model(copy, tmp_path / "hub", "hub")["divergence"] < 1e-6
    export_model(copy, tmp_path / "a.gguf")
    save_torch_state_dict({name: 2 * each for name, each in weights.items()}, copy, max_shard_size=100_000)
    with pytest.raises(UserError, match="another model"):
        export_model(copy, tmp_path / "a.gguf")


def test_of_a_recipes_folder_the_chat_model_is_exported(copy, greeter, tmp_path):
    shutil.copytree(greeter / "model", tmp_path / "chat")
    assert "chat template" in export_model(tmp_path, tmp_path / "a.gguf")["checked"]
    assert "chat template" not in export_model(copy, tmp_path / "b.gguf")["checked"]
