"""Scoring and generating with a model on this machine."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from erstwhile.artifacts import Vintage, fingerprint, fingerprint_file
from erstwhile.errors import UserError
from erstwhile.inference.closed import ClosedDecoder, ClosedNetwork
from erstwhile.inference.conversation import TRANSCRIPT_STOPS, fitting, transcript
from erstwhile.inference.cpu import CpuDecoder
from erstwhile.inference.decoder import CachedDecoder, Decoder, GraphDecoder
from erstwhile.inference.engine import Engine
from erstwhile.inference.interface import Chat, Message, Model, Prompt, Reply, Scored, Span, one_each
from erstwhile.inference.job import Job
from erstwhile.inference.network import Network, OwnNetwork
from erstwhile.inference.scoring import check_ids, score_in_passes
from erstwhile.inference.settings import Sampling
from erstwhile.model.device import DeviceName
from erstwhile.model.transformer import Transformer


class Codec(Protocol):
    """What is needed of a tokenizer."""

    @property
    def size(self) -> int: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def pieces(self) -> list[bytes]: ...
    def encode(self, texts: Sequence[str]) -> list[list[int]]: ...


class LocalModel(Model):
    def __init__(
        self,
        network: Transformer | Network,
        tokenizer: Codec,
        chat: Chat | None = None,
        *,
        ends: Collection[int] = (),
        weights: Sequence[Path] = (),
    ) -> None:
        """`ends` are ids that end a text besides the tokenizer's and the chat's. `weights` are its files."""
        self.network = OwnNetwork(network) if isinstance(network, Transformer) else network
        self.tokenizer, self.chat, self.weights = tokenizer, chat, weights
        self.device, self.context, self.limit = self.network.device, self.network.context, self.network.limit
        self.ends = frozenset({tokenizer.end, *ends, *(chat.ends if chat else ())})
        self.name, self.vintage = "model", Vintage()
        self.folder = weights[0].parent if weights else None
        self.engine = Engine(_decoder_for(self.network), tokenizer.size)
        self.between_passes: Callable[[], None] = lambda: None
        """A server's chance to attend to its streams during a long scoring."""

    @staticmethod
    def open(path: str | Path, device: DeviceName = "auto") -> "LocalModel":
        from erstwhile.inference.loading import load

        return load(path, device)

    @property
    def transformer(self) -> Transformer:
        if not isinstance(self.network, OwnNetwork):
            raise UserError(f"{self.name} runs only through transformers. Give a Qwen3 or Llama model.")
        return self.network.transformer

    @property
    def start(self) -> int:
        return self.tokenizer.start

    @property
    def is_chat(self) -> bool:
        return self.chat is not None

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        if not self.weights:
            raise ValueError("A model that is only in memory has no fingerprint.")
        prints = [fingerprint_file(file) for file in self.weights]
        return prints[0] if len(prints) == 1 else fingerprint(prints)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer.encode(texts)

    def encode_chat(self, messages: Sequence[Message], limit: int | None = None) -> list[int]:
        chat = self.chat or fitting(lambda said: [self.start, *self.encode([transcript(said)])[0]], ())
        return chat.encode(messages, limit)

    def sizes(self, ids: Sequence[int]) -> list[int]:
        pieces = self.tokenizer.pieces
        return [len(pieces[token]) for token in ids]

    def score_ids(self, spans: Sequence[Span], alternatives: int = 0) -> list[Scored]:
        scores: dict[int, Scored] = {}
        for some in score_in_passes(self.network, spans, alternatives):
            scores |= some
            self.between_passes()
        return [scores[number] for number in range(len(spans))]

    def job(self, prompt: Prompt, sampling: Sampling, alternatives: int | None = None) -> Job:
        """Work for the engine, not yet given to it."""
        if isinstance(prompt, str):
            # A space belongs to the word after it, so a prompt that ends in one would be split unnaturally.
            bare = prompt.rstrip(" ")
            parting = [] if self.tokenizer.end == self.start else [self.tokenizer.end]
            ids, skip_space = [self.start, *(self.encode([bare])[0] or parting)], bare != prompt
        else:
            room = self.context - min(sampling.max_tokens, self.context // 2)
            ids, skip_space = self.encode_chat(prompt, room), True
            if not self.is_chat:
                sampling = sampling.model_copy(update={"stop": (*sampling.stop, *TRANSCRIPT_STOPS)})
        return self.job_of_ids(ids, sampling, alternatives, skip_space)

    def job_of_ids(
        self,
        ids: Sequence[int],
        sampling: Sampling,
        alternatives: int | None = None,
        skip_space: bool = False,
    ) -> Job:
        check_ids(self.network, ids)
        return Job(ids, sampling, self.tokenizer.pieces, self.ends, skip_space, alternatives)

    def complete(self, prompts: Sequence[Prompt], sampling: Sampling | Sequence[Sampling]) -> list[Reply]:
        jobs = [self.job(*each) for each in zip(prompts, one_each(sampling, len(prompts)), strict=True)]
        self.engine.waiting.extend(jobs)
        try:
            for job in jobs:
                self.engine.run_until(job.is_done)
            return [job.reply() for job in jobs]
        finally:
            for job in jobs:
                job.cancelled = True

    def generate(self, prompt: Prompt, sampling: Sampling | None = None) -> Iterator[str]:
        job, shown = self.job(prompt, sampling or Sampling()), 0

        def has_news() -> bool:
            return job.is_done() or len(job.steps) > shown

        self.engine.waiting.append(job)
        try:
            while not job.is_done() or shown < len(job.steps):
                self.engine.run_until(has_news)
                for step in job.steps[shown:]:
                    shown += 1
                    if step.text:
                        yield step.text
            if job.error:
                raise job.error
        finally:
            job.cancelled = True


def _decoder_for(network: Network) -> Decoder:
    if isinstance(network, ClosedNetwork):
        return ClosedDecoder(network)
    # A model in training writes a few short samples, which would not repay compiling or recording.
    if isinstance(network, OwnNetwork) and not network.transformer.output_table.requires_grad:
        if network.device.type == "cuda":
            return GraphDecoder(network)
        if network.device.type == "cpu" and not network.transformer.config.special_parts:
            return CpuDecoder(network)
    return CachedDecoder(network)
