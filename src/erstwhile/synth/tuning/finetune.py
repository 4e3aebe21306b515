"""`finetune`: from a model and chat data to a chat model."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from erstwhile.artifacts import Manifest, Output, Vintage, claim, find_manifest, write_text
from erstwhile.corpus.texts import Selection
from erstwhile.errors import UserError
from erstwhile.model.device import choose_device
from erstwhile.progress import say
from erstwhile.synth.datasets import provenance
from erstwhile.synth.tuning import preflight
from erstwhile.synth.tuning.base import Base, first_weights, has_modern_base, open_base, save_tokenizer
from erstwhile.synth.tuning.conversations import Conversations, DataFile, judged_rows, store_conversations
from erstwhile.synth.tuning.course import Tuning
from erstwhile.synth.tuning.planning import longest_allowed, make_plan
from erstwhile.synth.tuning.settings import AUTO, FinetuneSettings
from erstwhile.synth.tuning.stream import REPLAY
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.train.checkpoints import Position, list_checkpoints, write_checkpoint
from erstwhile.train.folder import TUNING_KIND, Run
from erstwhile.train.processes import Processes
from erstwhile.train.settings import MAIN, SittingSettings
from erstwhile.train.sitting import Outcome, Prepare, conduct
from erstwhile.train.sources import Input, open_input, store_tokens


def finetune(
    model: str | Path,
    data: Sequence[Path],
    out: Path,
    settings: FinetuneSettings | None = None,
    *,
    evaluation: Sequence[str] = (),
    overwrite: bool = False,
) -> Outcome:
    """Tune a model into `out/model`. Called again with the same arguments, it resumes.

    Rows that repeat an item of `eval`, or a text of `evaluation`, are left out.
    """
    job = _Job.of(model, data, settings or FinetuneSettings(), evaluation)
    for given in (job.base.folder, *(file.path for file in job.files)):
        if given.resolve().is_relative_to(out.resolve()):
            raise UserError(f"{given} lies inside {out}, which the run would replace. Choose another --out.")

    @contextmanager
    def prepare(processes: Processes) -> Iterator[Output]:
        run, request = Run(out), job.request()
        with claim(out, request, overwrite=overwrite, amends=lambda _: not _has_begun(run)) as output:
            if not output.finished and not _has_begun(run):
                facts = job.fill(run, request.vintage, processes.device.type != "cpu")
                say(preflight.describe_preflight(facts))
                weights = first_weights(job.base, run.tokenizer, job.settings.seed)
                write_checkpoint(out, Position(), {"weights": weights})
                del weights
            job.base.weights.clear()
            yield output

    return _conduct(out, job.settings, prepare)


def preview(
    model: str | Path,
    data: Sequence[Path],
    settings: FinetuneSettings | None = None,
    *,
    evaluation: Sequence[str] = (),
) -> dict[str, Any]:
    """The preflight alone. Nothing is left on disk."""
    job = _Job.of(model, data, settings or FinetuneSettings(), evaluation)
    gpu = choose_device(job.settings.machine.device).type != "cpu"
    with TemporaryDirectory() as folder:
        return job.fill(Run(Path(folder)), job.request().vintage, gpu)


def resume(run: Path, settings: SittingSettings | None = None) -> Outcome:
    """Go on with a fine-tuning run from its folder alone."""
    found = Run.open(run)
    request = found.manifest
    merged = FinetuneSettings.model_validate(
        request.settings | found.sitting_with(settings or SittingSettings())
    )
    return _conduct(found.path, merged, lambda _: claim(found.path, request))


def _conduct(out: Path, settings: FinetuneSettings, prepare: Prepare) -> Outcome:
    return conduct(out, settings.for_the_loop(), prepare, lambda run, _: Tuning(run, settings).course())


def _has_begun(run: Run) -> bool:
    return any(checkpoint.step for checkpoint in list_checkpoints(run.path))


@dataclass(frozen=True)
class _Job:
    base: Base
    files: list[DataFile]
    replay: Input | None
    settings: FinetuneSettings
    evaluation: Sequence[str]

    @classmethod
    def of(
        cls, model: str | Path, data: Sequence[Path], settings: FinetuneSettings, evaluation: Sequence[str]
    ) -> "_Job":
        files = [DataFile(path, *provenance(path)) for path in _data_files([*data, *settings.data])]
        base = open_base(model)
        if settings.optimizer.name == AUTO:
            modern = has_modern_base(base.vintage)
            chosen = (
                {"name": "adamw", "clip": settings.optimizer.clip or 1.0} if modern else {"name": "normuon"}
            )
            settings = settings.model_copy(update={"optimizer": settings.optimizer.model_copy(update=chosen)})
        replays = any(lesson.replay for lesson in settings.lessons)
        if settings.replay_text and not replays:
            raise UserError("replay_text is given, but no share of it. Add replay = 0.1, or the like.")
        replay = open_input(settings.replay_text or _own_text(base), Selection()) if replays else None
        return cls(base, files, replay, settings, evaluation)

    def request(self) -> Manifest:
        inputs = {f"data {number}": file.fingerprint for number, file in enumerate(self.files, 1)}
        inputs |= {"model": self.base.fingerprint} | (
            {REPLAY: self.replay.fingerprint} if self.replay else {}
        )
        vintage = self._vintage()
        # The promise is stored, so that a model tuned from this one keeps it.
        settings = self.settings.identity() | {"cutoff": self.settings.cutoff or self.base.promised_cutoff}
        return Manifest(kind=TUNING_KIND, vintage=vintage, settings=settings, inputs=inputs)

    def _vintage(self) -> Vintage:
        named = {f"the model {self.base.name}": self.base.vintage}
        for file in self.files:
            name = f"the data {file.path.name}"
            named[f"the data {file.path}" if name in named else name] = file.vintage
        if self.replay:
            named["the replayed text"] = self.replay.vintage
        cutoff = self.settings.cutoff or self.base.promised_cutoff
        if cutoff is None and self.base.vintage.cutoff is not None:
            cutoff = max(vintage.cutoff or 0 for vintage in named.values())
        vintage = Vintage.of(named, cutoff, self.settings.allow_later)
        if not self.settings.allow_later:
            return vintage
        unchecked = {file.path.name for file in self.files if not file.vintage.verified}
        later = {*vintage.later_inputs, *(f"perhaps {name}, which was not checked" for name in unchecked)}
        return vintage.model_copy(update={"later_inputs": tuple(sorted(later))})

    def fill(self, run: Run, vintage: Vintage, gpu: bool) -> dict[str, Any]:
        """Store all that training reads, and return the preflight's facts."""
        base, settings = self.base, self.settings
        tokenizer = save_tokenizer(base, run.tokenizer_path)
        limit = longest_allowed(base.config, settings)
        rows = judged_rows(self.files, vintage.cutoff, settings, self.evaluation)
        intake = store_conversations(run.path, rows, ChatTemplate(tokenizer), limit)
        if intake.read == intake.dropped.total():
            causes = ", ".join(f"{rule}: {count:,}" for rule, count in intake.dropped.most_common())
            raise UserError(
                f"No conversation is left to train on ({causes or 'the files hold no rows'}). Give data with "
                f"a first exchange of at most {limit:,} tokens, and nothing later than the model's cutoff."
            )
        if self.replay:
            store_tokens(self.replay, tokenizer, run.store(REPLAY))
        conversations = Conversations(run.path, settings.heldout)
        config = base.config.model_copy(update={"vocab": max(base.config.vocab, tokenizer.size)})
        tokens = int(
            conversations.tokens[conversations.grades >= settings.min_grade].sum() / (1 - settings.replay)
        )
        plan = make_plan(config, settings, max(1, tokens), int(conversations.tokens.max()), gpu)
        earlier = ChatTemplate.find(base.folder, base.tokenizer)
        facts = preflight.survey(conversations, intake, plan, settings) | {
            "context": config.context,
            "system": intake.has_system or bool(earlier and earlier.options.system),
            "base": {"name": base.name, "vintage": base.vintage.describe()},
            "files": [{"name": file.path.name, "vintage": file.vintage.describe()} for file in self.files],
        }
        write_text(run.path / preflight.FILE, json.dumps(facts, indent=2) + "\n")
        run.write_plan(plan)
        batch = Tuning(run, settings).stream().next_batch(0.0)
        return facts | {"examples": preflight.masked_examples(batch, tokenizer)}


def _data_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the JSONL files in it."""
    files = [file for path in paths for file in (sorted(path.glob("*.jsonl")) if path.is_dir() else [path])]
    if not files:
        raise UserError("There is no chat data to tune on. Name its files, or a folder of .jsonl files.")
    return files


def _own_text(base: Base) -> Path:
    """The tokens of the run that made the base, which lies around it or beside it in a recipe's folder."""
    for run in (Run(base.folder.parent), Run(base.folder.parent / "train")):
        made = find_manifest(run.path) if run.store(MAIN).is_dir() else None
        if made and base.manifest and made.fingerprint == base.manifest.fingerprint:
            return run.store(MAIN)
    raise UserError(
        f"{base.name} comes without its pretraining text. Name a corpus to replay with --replay-text."
    )
