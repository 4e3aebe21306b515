"""The finished model's folder: weights, tokenizer, manifest and model card."""

import json
from collections.abc import Mapping
from typing import Any

import tokenizers
from tokenizers.processors import TemplateProcessing
from torch import Tensor

from erstwhile.artifacts import atomic, fingerprint_file, read_manifest, remove, write_manifest
from erstwhile.model.config import ModelConfig
from erstwhile.model.folder import WEIGHTS, write_model
from erstwhile.progress import clock
from erstwhile.tokenizer import shards
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.tokenizer.codec import FILE, PAD, Tokenizer
from erstwhile.train.folder import Run


def release_model(run: Run, weights: Mapping[str, Tensor], facts: dict[str, Any]) -> str:
    return write_release(run, run.plan.model, weights, facts, _card(run, facts))


def write_release(
    run: Run,
    config: ModelConfig,
    weights: Mapping[str, Tensor],
    facts: dict[str, Any],
    card: str,
    chat: ChatTemplate | None = None,
) -> str:
    """Write RUN/model, and return its fingerprint."""
    tokenizer = run.tokenizer
    end, stops = (chat.end_of_turn, chat.stop_ids) if chat else (tokenizer.end, ())
    with atomic(run.model_path) as folder:
        write_model(folder, config, weights, tokenizer.start, end, stops)
        for name, text in _tokenizer_files(tokenizer, config.context, chat).items():
            (folder / name).write_text(text, encoding="utf-8")
        (folder / "README.md").write_text(card, encoding="utf-8")
        content = fingerprint_file(folder / WEIGHTS)
        write_manifest(
            folder, run.manifest.model_copy(update={"kind": "model", "fingerprint": content, "facts": facts})
        )
        remove(run.model_path)
    return content


def _tokenizer_files(tokenizer: Tokenizer, context: int, chat: ChatTemplate | None) -> dict[str, str]:
    """For transformers, which then opens each text with the start token, as training did."""
    backend = tokenizers.Tokenizer.from_str(tokenizer.backend.to_str())
    start, end = backend.id_to_token(tokenizer.start), backend.id_to_token(tokenizer.end)
    backend.post_processor = TemplateProcessing(f"{start} $A", f"{start} $A $B", [(start, tokenizer.start)])
    described = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": start,
        "eos_token": end,
        "pad_token": end if backend.token_to_id(PAD) is None else PAD,
        "model_max_length": context,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        **(chat.described() if chat else {}),
    }
    return {FILE: backend.to_str(), "tokenizer_config.json": json.dumps(described, indent=2) + "\n"}


def source_rows(run: Run, blocks: Mapping[str, int]) -> list[list[str]]:
    """What the card says of each source, given how many blocks of it were read."""
    rows, context = [], run.plan.model.context
    for name, count in blocks.items():
        store, size = read_manifest(run.store(name), shards.KIND), len(run.tokens(name))
        epochs = count * context / size
        rows.append([name, store.facts["name"], store.vintage.describe(), f"{size:,}", f"{epochs:.2f}"])
    return rows


def _card(run: Run, facts: dict[str, Any]) -> str:
    return model_card(
        "A vintage language model",
        "A base model, trained from scratch with Erstwhile. It continues text, and repeats the\n"
        "beliefs and prejudices of its sources.",
        described_run(run, run.plan.model, facts) | {"Branched from": run.plan.parent},
        [*run.plan.earlier_sources, *source_rows(run, facts["blocks"])],
    )


def described_run(run: Run, model: ModelConfig, facts: dict[str, Any]) -> dict[str, str | None]:
    special = model.special_parts
    return {
        "Vintage": run.manifest.vintage.describe(),
        "Parameters": f"{facts['parameters']:,}",
        "Shape": f"{model.depth} layers of width {model.width}, context {model.context:,}",
        "Vocabulary": f"{model.vocab:,}",
        "Training": f"{facts['tokens']:,} tokens in {facts['steps']:,} steps",
        "Compute": f"{clock(facts['seconds'])} on {facts['hardware']}, in {facts['precision']}",
        "Held-out score": f"{facts['bpb']:.3f} bits per byte, on a sample"
        if facts["bpb"]
        else "not measured",
        "Runs in": f"Erstwhile only, because of {', '.join(special)}"
        if special
        else "Erstwhile and transformers",
    }


def model_card(title: str, summary: str, rows: Mapping[str, str | None], sources: list[list[str]]) -> str:
    return "\n".join(
        [
            "---\nlanguage: en\npipeline_tag: text-generation\ntags: [erstwhile, vintage]\n---\n",
            f"# {title}\n\n{summary}\n",
            "| | |\n| --- | --- |",
            *(f"| {name} | {_cell(value)} |" for name, value in rows.items() if value),
            "\n| Source | From | Vintage | Tokens | Epochs |\n| --- | --- | --- | --: | --: |",
            *(f"| {' | '.join(map(_cell, row))} |" for row in sources),
            "",
        ]
    )


def _cell(text: str) -> str:
    """File names are users' text, and must not become Markdown."""
    return "".join(f"\\{char}" if char in "\\|<>[]*_`" else char for char in " ".join(text.split()))
