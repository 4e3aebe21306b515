"""Each export is read back and compared with its model before it takes its name."""

import json
import math
import shutil
import subprocess
from pathlib import Path
from typing import Any

import torch
from gguf import GGUFReader, Keys, quants
from jinja2.sandbox import ImmutableSandboxedEnvironment
from torch import Tensor

from erstwhile.errors import UserError
from erstwhile.export.gguf_file import SHAPE_KEYS, architecture_of, gguf_tensors
from erstwhile.export.gguf_vocabulary import read_vocabulary
from erstwhile.export.source import Source
from erstwhile.model.folder import read_model
from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.codec import Tokenizer

TEXT = (
    "It was late in the autumn of 1847 when the packet reached Boston, with 1,250 letters and a cargo of "
    "tea. “I don't know,” said the Captain, “that we'd have made it in a worse season.”\n\n"
    "CHAPTER II.\n\tThe Zoölogical Society paid £3 6s. for a ſkin—and was   satisfied."
)
CONVERSATION = [
    {"role": "system", "content": "Answer briefly."},
    {"role": "user", "content": "Who keeps the light?"},
    {"role": "assistant", "content": "My father does."},
    {"role": "user", "content": "is it lonely"},
]
MOST_DIVERGENCE = 0.02
"""In nats a token. Rounding to 8 bits costs a tenth of this or less."""


def check_gguf(path: Path, source: Source) -> dict[str, Any]:
    """It leaves the file's weights in the source's transformer, so that memory holds one model."""
    reader, model = GGUFReader(path), source.transformer
    fields = {name: field.contents() for name, field in reader.fields.items()}
    for key, ours in SHAPE_KEYS.items():
        stored = fields[f"{architecture_of(model.config)}.{key}"]
        _require(math.isclose(stored, getattr(model.config, ours), rel_tol=1e-6), f"its {key} differs")
    vocabulary, [ids] = read_vocabulary(fields), source.tokenizer.encode([TEXT])
    _require(vocabulary.encode(TEXT).ids == ids, "its tokenizer gives other ids")
    checked = ["token ids"]
    if source.chat:
        prompt = vocabulary.encode(_rendered(fields[Keys.Tokenizer.CHAT_TEMPLATE])).ids
        _require(prompt == source.chat.prompt(CONVERSATION), "its chat template gives another prompt")
        checked.append("chat template")
    expected = _logits(model, source)
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    for name, view in gguf_tensors(model):
        view.copy_(
            torch.tensor(quants.dequantize(tensors[name].data, tensors[name].tensor_type)).view_as(view)
        )
    divergence = _divergence(expected, _logits(model, source))
    checked.append("predictions")
    if program := shutil.which("llama-tokenize"):
        _require(_llama_ids(program, path) == ids, "llama.cpp gives other token ids")
        checked.append("token ids in llama.cpp")
    return {"checked": checked, "divergence": divergence}


def check_folder(folder: Path, source: Source) -> dict[str, Any]:
    """In stock transformers, unless only Erstwhile can run the model."""
    [ids], expected = source.tokenizer.encode([TEXT]), _logits(source.transformer, source)
    if source.transformer.config.special_parts:
        _require(Tokenizer(folder).encode([TEXT]) == [ids], "its tokenizer gives other ids")
        divergence = _divergence(expected, _logits(read_model(folder), source))
        return {"checked": ["token ids", "predictions"], "divergence": divergence}
    import transformers

    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    found = tokenizer.encode(TEXT, add_special_tokens=False, verbose=False)
    _require(found == ids, "transformers gives other token ids")
    checked = ["token ids"]
    if source.chat:
        prompt = tokenizer.apply_chat_template(CONVERSATION, add_generation_prompt=True, return_dict=False)
        _require(prompt == source.chat.prompt(CONVERSATION), "its chat template gives another prompt")
        checked.append("chat template")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.inference_mode():
        divergence = _divergence(expected, theirs(_sample(source)).logits[0])
    return {"checked": [*checked, "predictions in transformers"], "divergence": divergence}


def _sample(source: Source) -> Tensor:
    ids = [source.tokenizer.start, *source.tokenizer.encode([TEXT])[0]]
    return torch.tensor([ids[: source.transformer.config.context]])


def _logits(model: Transformer, source: Source) -> Tensor:
    return model.logits(model(_sample(source)))[0]


def _divergence(expected: Tensor, found: Tensor) -> float:
    ours, theirs = expected.double().log_softmax(-1), found.double().log_softmax(-1)
    divergence = float((ours.exp() * (ours - theirs)).sum(-1).mean())
    _require(divergence <= MOST_DIVERGENCE, f"its predictions differ by {divergence:.3g} nats a token")
    return max(0.0, divergence)


def _rendered(template: str) -> str:
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(messages=CONVERSATION, add_generation_prompt=True)


def _llama_ids(program: str, path: Path) -> list[int]:
    command = [program, "--model", str(path), "--stdin", "--ids", "--no-bos", "--no-escape"]
    done = subprocess.run(command, input=TEXT.encode(), capture_output=True, check=False)
    last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    _require(done.returncode == 0, f"{program} cannot open it ({last})")
    return list(json.loads(done.stdout.splitlines()[-1]))


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise UserError(
            f"The export failed its own check, and was not kept: {fault}. Try --precision f32, "
            "and see that the model itself works with `erstwhile generate`."
        )
