"""A folder for the Hugging Face hub: the model's own files, and a card that says how to use it."""

import shutil
from pathlib import Path

from huggingface_hub import ModelCard

from erstwhile.export.settings import ExportSettings
from erstwhile.export.source import Source
from erstwhile.model.folder import CONFIG, weight_files
from erstwhile.tokenizer.codec import FILE

CARD = "README.md"
_DESCRIBING = (
    *(CONFIG, "generation_config.json", "model.safetensors.index.json"),
    *(FILE, "tokenizer_config.json", "chat_template.jinja"),
)

_PLAIN = "---\npipeline_tag: text-generation\n---\n\n# A language model\n\nVintage: {}.\n"
_USE = "\n## Use\n\nMODEL is this repository's name.\n\n```sh\nerstwhile chat MODEL\n```\n"
_TRANSFORMERS = """
```python
from transformers import pipeline

print(pipeline("text-generation", "MODEL")({}, max_new_tokens=100))
```
"""


def model_files(folder: Path) -> list[Path]:
    """Whatever else lies in a model's folder is not published with it."""
    return [*weight_files(folder), *(folder / name for name in _DESCRIBING if (folder / name).is_file())]


def write_folder(source: Source, folder: Path, settings: ExportSettings) -> None:
    folder.mkdir()
    for file in model_files(source.folder):
        shutil.copyfile(file, folder / file.name)
    (folder / CARD).write_text(_card(source, settings), encoding="utf-8")


def _card(source: Source, settings: ExportSettings) -> str:
    own = source.folder / CARD
    plain = _PLAIN.format(source.vintage.describe())
    card = ModelCard(own.read_text(encoding="utf-8") if own.is_file() else plain, ignore_metadata_errors=True)
    is_stock = not source.transformer.config.special_parts
    card.data["library_name"] = "transformers" if is_stock else "erstwhile"
    card.data["license"] = settings.license or card.data.get("license")
    if "\n## Use\n" not in card.text:
        prompt = '[{"role": "user", "content": "What is the news?"}]' if source.jinja else '"It was"'
        card.text += _USE + _TRANSFORMERS.format(prompt) * is_stock
    return str(card)
