"""Finding a model's files, here or on the hub, and choosing what runs them."""

import re
from pathlib import Path
from typing import Any

import torch

from erstwhile.artifacts import Vintage, find_manifest
from erstwhile.errors import UserError
from erstwhile.inference.client import is_address
from erstwhile.inference.conversation import fitting
from erstwhile.inference.foreign_tokenizer import ForeignTokenizer, read_json
from erstwhile.inference.interface import Chat
from erstwhile.inference.local import LocalModel
from erstwhile.inference.network import Network, OwnNetwork, place
from erstwhile.model import nanochat
from erstwhile.model.device import DeviceName, choose_device
from erstwhile.model.folder import CONFIG, OWN_TYPE, find_model, read_model
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.tokenizer.codec import Tokenizer

HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+")
_HUB_FILES = ("*.json", "*.jinja", "*.txt", "*.model", "model*.safetensors", "README.md")
_CURE = "Give a run folder, a model folder, a hub name such as openai-community/gpt2, or an API address."


def locate(model: str | Path) -> Path:
    """A path here, or else the hub's model of that name, downloaded."""
    path, name = Path(model).expanduser(), Path(model).as_posix()
    if is_address(str(model)):
        raise UserError(f"{model} is an address, and this needs the weights. Give a folder or a hub name.")
    if path.exists():
        return path
    if not HUB_NAME.fullmatch(name) or path.parent.is_dir():
        raise UserError(f"{model} does not exist. {_CURE}")
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, allow_patterns=list(_HUB_FILES), ignore_patterns="*/*"))
        if not (folder / CONFIG).is_file() and (patterns := nanochat.hub_files(folder)):
            snapshot_download(name, allow_patterns=patterns)
    except Exception as error:  # The hub's errors have no common base.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{model} is no folder here, and the hub did not give it ({cause}). {_CURE}"
        ) from None
    return folder


def load(model: str | Path, device: DeviceName = "auto") -> LocalModel:
    path, chosen = locate(model), choose_device(device)
    opened = _load_checkpoint(path, chosen) if nanochat.is_checkpoint(path) else _load_folder(path, chosen)
    given = Path(model).expanduser().resolve()
    opened.name = (
        (given.parent if given.name in ("model", "chat") else given).name if given.exists() else str(model)
    )
    return opened


def _load_checkpoint(path: Path, device: torch.device) -> LocalModel:
    transformer, tokenizer, weights, is_chat = nanochat.read_checkpoint(path)
    chat = fitting(tokenizer.prompt, tokenizer.stop_ids) if is_chat else None
    return LocalModel(place(transformer, device), tokenizer, chat, weights=[weights])


def _load_folder(path: Path, device: torch.device) -> LocalModel:
    folder = find_model(path)
    described, manifest = read_json(folder / CONFIG), find_manifest(folder)
    weights = sorted(folder.glob("*.safetensors"))
    if not weights:
        raise UserError(f"{folder} has no .safetensors file. Other kinds can run code, and are not opened.")
    template = ChatTemplate.find(folder)
    if manifest or template or described.get("model_type") == OWN_TYPE:
        tokenizer = template.tokenizer if template else Tokenizer(folder)
        transformer = place(read_model(folder), device)
        model = LocalModel(transformer, tokenizer, as_chat(template) if template else None, weights=weights)
    else:
        theirs = ForeignTokenizer(folder)
        network = _network_of(folder, described, device)
        model = LocalModel(network, theirs, theirs.chat(), ends=theirs.ends, weights=weights)
    model.vintage = manifest.vintage if manifest else Vintage()
    return model


def as_chat(template: ChatTemplate) -> Chat:
    return Chat(template.prompt, frozenset(template.stop_ids))


def _network_of(folder: Path, described: dict[str, Any], device: torch.device) -> Network:
    unusual = ("sliding_window", "quantization_config", "partial_rotary_factor")
    if described.get("hidden_act") == "silu" and not any(map(described.get, unusual)):
        try:
            return OwnNetwork(place(read_model(folder), device))
        except (UserError, FileNotFoundError):
            pass  # It is not of plain Qwen3's or Llama's layout.
    from erstwhile.inference.foreign import open_foreign

    return open_foreign(folder, device)
