"""What the loop is handed for a prepared fine-tuning run: batches, a check, and the model's release."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from erstwhile.inference.loading import as_chat
from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.model.loss import IGNORED
from erstwhile.model.transformer import Transformer
from erstwhile.synth.tuning import preflight
from erstwhile.synth.tuning.base import has_modern_base
from erstwhile.synth.tuning.conversations import Conversations
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.synth.tuning.stream import REPLAY, ChatStream, gap_for, pack
from erstwhile.tokenizer.chat import ChatOptions, ChatTemplate
from erstwhile.train.folder import Run
from erstwhile.train.journal import Record
from erstwhile.train.release import described_run, model_card, source_rows, write_release
from erstwhile.train.sitting import Course

SAMPLING = Sampling(max_tokens=48, seed=0)
PASS_TOKENS, CHECKED_BATCHES = 4096, 4


class Tuning:
    """Stands on the run's folder alone."""

    def __init__(self, run: Run, settings: FinetuneSettings) -> None:
        self._run, self._settings, self._plan = run, settings, run.plan
        self._facts = json.loads((run.path / preflight.FILE).read_bytes())
        self._conversations = Conversations(run.path, settings.heldout)
        options = ChatOptions(**settings.template.model_dump(), system=self._facts["system"])
        self._template = ChatTemplate(run.tokenizer, options)

    def course(self) -> Course:
        return Course(self.stream, self._check, self._release)

    def stream(self) -> ChatStream:
        replay = self._run.tokens(REPLAY) if any(lesson.replay for lesson in self._settings.lessons) else None
        self._stream = ChatStream(self._conversations, replay, self._template, self._plan, self._settings)
        return self._stream

    def _check(self, model: Transformer, row_length: int) -> Record:
        template, prompts = self._template, self._settings.watch.prompts
        writer = LocalModel(model, template.tokenizer, chat=as_chat(template))
        replies = writer.complete([[{"role": "user", "content": text}] for text in prompts], SAMPLING)
        samples = [f"{text} -> {reply.text}" for text, reply in zip(prompts, replies, strict=True)]
        return {"samples": samples} | self._heldout_score(model, row_length)

    def _heldout_score(self, model: Transformer, length: int) -> Record:
        """Of the replies alone, and with no noise."""
        held = np.flatnonzero(self._conversations.heldout)
        if not len(held):
            return {}
        texts = self._template.render([self._conversations[at].messages for at in held.tolist()])
        rows = (
            min(CHECKED_BATCHES * self._plan.batch, int(self._conversations.tokens[held].sum())) // length + 1
        )
        batch, _ = pack(texts, rows, length, gap_for(model.config))
        inputs, targets, documents = (
            torch.from_numpy(part).to(model.output_table.device).split(max(1, PASS_TOKENS // length))
            for part in batch
        )
        passes = zip(inputs, targets, documents, strict=True)
        nats = float(sum(model.token_losses(model(x, seen), y).sum() for x, y, seen in passes))
        counted = batch.targets[batch.targets != IGNORED]
        size = sum(len(self._template.tokenizer.pieces[index]) for index in counted)
        return {"heldout_loss": nats / len(counted), "bpb": nats / math.log(2) / max(1, size)}

    def _release(self, weights: Mapping[str, Tensor], facts: dict[str, Any]) -> str:
        config = self._plan.model.model_copy(update={"context": self._facts["context"]})
        run, base, patches = self._run, self._facts["base"], self._settings.template
        modern = has_modern_base(run.manifest.vintage)
        described = described_run(run, config, facts) | {
            "Base model": f"{base['name']} ({'modern' if modern else base['vintage']})",
            "Template adds": " and ".join(
                ["closing punctuation"] * patches.punctuate
                + ["a hidden first exchange"] * bool(patches.opening)
            ),
        }
        summary = "A chat model, fine-tuned with Erstwhile. " + (
            "**Its base is modern**: it knows of later times, however it speaks."
            if modern
            else "It repeats the beliefs and prejudices of its sources."
        )
        title = "A modern model in period dress" if modern else "A vintage chat model"
        card = model_card(title, summary, described, [*self._file_rows(), *source_rows(run, facts["blocks"])])
        return write_release(run, config, weights, facts, card, self._template)

    def _file_rows(self) -> list[list[str]]:
        conversations, files = self._conversations, self._facts["files"]
        sizes = np.bincount(conversations.files, conversations.tokens, len(files))
        read = np.bincount(conversations.files, conversations.tokens * self._stream.readings(), len(files))
        return [
            ["conversations", file["name"], file["vintage"], f"{size:,.0f}", f"{tokens / max(1, size):.2f}"]
            for file, size, tokens in zip(files, sizes, read, strict=True)
        ]
