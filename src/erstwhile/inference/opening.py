"""From what a user calls MODEL to something that scores and generates."""

from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.inference.client import connect, is_address
from erstwhile.inference.echo import EchoModel
from erstwhile.inference.interface import Model
from erstwhile.inference.remote import ServedModel

if TYPE_CHECKING:
    from erstwhile.model.device import DeviceName


def for_conversation(model: str | Path) -> str | Path:
    """A recipe's folder holds a base model, and may hold a chat model beside it."""
    tuned = Path(model, "chat")
    return tuned if (tuned / "config.json").is_file() else model


def open_model(model: str | Path, device: "DeviceName" = "auto") -> Model:
    """A run or model folder, a hub name, a nanochat checkpoint, or an OpenAI-compatible address."""
    if is_address(str(model)):
        endpoint = connect(str(model))
        return ServedModel(endpoint) if "erstwhile" in endpoint.listing else EchoModel(endpoint)
    # A remote model needs no PyTorch.
    from erstwhile.inference.loading import load

    return load(model, device)
