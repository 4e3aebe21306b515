"""Scoring and generating with a model on this machine."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch.nn.utils.rnn import pad_sequence

from erstwhile.inference.sampling import choose, until_stop
from erstwhile.inference.settings import Sampling
from erstwhile.model.attention import Cache
from erstwhile.model.device import DeviceName, choose_device
from erstwhile.model.folder import find_model, read_model
from erstwhile.model.loss import IGNORED
from erstwhile.model.transformer import Transformer
from erstwhile.tokenizer.codec import Tokenizer

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 4096, 32_768


class _Window(NamedTuple):
    text: int
    ids: list[int]
    scored_from: int


class LocalModel:
    def __init__(self, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self.transformer, self.tokenizer = transformer, tokenizer
        self.context, self.device = transformer.config.context, transformer.output_table.device

    @classmethod
    def open(cls, path: Path, device: DeviceName = "auto") -> Self:
        folder = find_model(path)
        return cls(read_model(folder).to(choose_device(device)), Tokenizer(folder))

    @torch.no_grad()
    def score(self, texts: Sequence[str]) -> list[float]:
        """The nats that each text costs, after one start token."""
        windows = sorted(self._windows(texts), key=lambda window: -len(window.ids))
        budget = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS
        nats, done = [0.0] * len(texts), 0
        while done < len(windows):
            batch = windows[done : done + max(1, budget // len(windows[done].ids))]
            done += len(batch)
            inputs = [torch.tensor([self.tokenizer.start, *window.ids[:-1]]) for window in batch]
            targets = [torch.tensor([IGNORED] * first + ids[first:]) for _, ids, first in batch]
            states = self.transformer(pad_sequence(inputs, True).to(self.device))
            losses = self.transformer.token_losses(
                states, pad_sequence(targets, True, IGNORED).to(self.device)
            )
            for window, loss in zip(batch, losses.sum(1).tolist(), strict=True):
                nats[window.text] += loss
        return nats

    def _windows(self, texts: Sequence[str]) -> Iterator[_Window]:
        """Each token is scored once. Past the context, it has at least half a context behind it."""
        for index, ids in enumerate(self.tokenizer.encode(texts)):
            scored = 0
            while scored < len(ids):
                start = max(0, scored - self.context // 2)
                yield _Window(index, ids[start : start + self.context], scored - start)
                scored = start + self.context

    def generate(self, prompt: str, sampling: Sampling | None = None) -> Iterator[str]:
        """The continuation, piece by piece. An empty prompt begins a new document."""
        sampling = sampling or Sampling()
        # A space belongs to the word after it, so a prompt that ends in one would be split unnaturally.
        bare = prompt.rstrip(" ")
        ids = self.tokenizer.encode([bare])[0] or [self.tokenizer.end]
        pieces = until_stop(self.tokenizer.decode_stream(self.continue_ids(ids, sampling)), sampling.stop)
        for index, piece in enumerate(pieces):
            yield piece.removeprefix(" ") if index == 0 and bare != prompt else piece

    @torch.no_grad()
    def continue_ids(self, prompt: Sequence[int], sampling: Sampling) -> Iterator[int]:
        generator = torch.Generator()
        generator.manual_seed(generator.seed() if sampling.seed is None else sampling.seed)
        ids, room, keep = list(prompt), 0, self.context - 1
        for _ in range(sampling.max_tokens):
            fresh = ids[-1:]
            if room == 0:
                # The context is new or full: start over from its latest part.
                cache, fresh = Cache(self.transformer.config), [self.tokenizer.start, *ids[-keep:]]
                room, keep = self.context, self.context // 2
            room -= len(fresh)
            states = self.transformer(torch.tensor([fresh], device=self.device), cache=cache)
            logits = self.transformer.logits(states[0, -1])[: self.tokenizer.size].cpu()
            ids.append(choose(logits, ids[-self.context :], sampling, generator))
            if ids[-1] == self.tokenizer.end:
                return
            yield ids[-1]
