"""`train`: from text and a budget to a model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from erstwhile.artifacts import Manifest, Output, claim, fingerprint
from erstwhile.errors import UserError
from erstwhile.progress import say
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer, vocabulary_for
from erstwhile.train.checkpoints import Checkpoint, DamagedError, Position, list_checkpoints, write_checkpoint
from erstwhile.train.folder import EXPORTED_CORPUS, KIND, Run
from erstwhile.train.hardware import measure
from erstwhile.train.initial import first_weights
from erstwhile.train.plan import Hardware, Plan, cap_objections, make_plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import MAIN, TrainSettings
from erstwhile.train.sitting import Outcome, conduct
from erstwhile.train.sources import (
    BYTES_PER_TOKEN,
    Encoded,
    Input,
    combined_vintage,
    estimated_tokens,
    open_inputs,
    store_tokens,
)

NOTED_EPOCHS = 2


def train(
    text: Path,
    out: Path,
    settings: TrainSettings,
    *,
    tokenizer: Path | TokenizerSettings | None = None,
    overwrite: bool = False,
) -> Outcome:
    """Train a model into `out/model`. Called again with the same arguments, it resumes.

    `tokenizer` is one to use, or the settings of one to train.
    """
    wanted = tokenizer if isinstance(tokenizer, TokenizerSettings) else TokenizerSettings()

    @contextmanager
    def prepare(processes: Processes) -> Iterator[Output]:
        inputs, run = open_inputs(text, settings), Run(out)
        main = inputs[MAIN]
        given = main.tokenizer if isinstance(main, Encoded) else None
        given = Tokenizer(tokenizer) if isinstance(tokenizer, Path) else given
        fingerprints = {f"text {name}": source.fingerprint for name, source in inputs.items()}
        fingerprints["tokenizer"] = given.fingerprint if given else fingerprint(wanted.model_dump())
        if not isinstance(main, Encoded) and main.holds_heldout_of:
            fingerprints[EXPORTED_CORPUS] = main.holds_heldout_of
        request = Manifest(
            kind=KIND,
            vintage=combined_vintage(inputs, settings, {"the tokenizer": given.vintage} if given else {}),
            settings=settings.identity(),
            inputs=fingerprints,
        )
        with claim(
            out, request, overwrite=overwrite, amends=lambda old: _amends(run, old, request)
        ) as output:
            if not output.finished:
                _fill(run, inputs, given or wanted, settings, processes)
            yield output

    return conduct(out, settings, prepare)


def estimate_plan(
    settings: TrainSettings, hardware: Hardware, sizes: Mapping[str, int], vocab: int | None
) -> Plan:
    """The plan before there are tokens. It settles the vocabulary, if none is given."""
    most = vocab or vocabulary_for(sizes[MAIN] * BYTES_PER_TOKEN)
    return make_plan(settings, hardware, sizes, most, vocab_is_fixed=vocab is not None)


def _fill(
    run: Run,
    inputs: dict[str, Input],
    given: Tokenizer | TokenizerSettings,
    settings: TrainSettings,
    processes: Processes,
) -> None:
    """A run that has taken no step yet is planned afresh; one that has may only gain sources."""
    is_new, main = not _saved_steps(run), inputs[MAIN]
    hardware = measure(settings.machine, processes, timed=bool(settings.minutes) and is_new)
    if is_new and isinstance(given, Tokenizer):
        given.save(run.tokenizer_path)
    elif is_new and isinstance(given, TokenizerSettings) and not isinstance(main, Encoded):
        sizes = {name: estimated_tokens(source) for name, source in inputs.items()}
        vocab = estimate_plan(settings, hardware, sizes, given.vocab).model.vocab
        train_tokenizer(main, run.tokenizer_path, given.model_copy(update={"vocab": vocab}), overwrite=True)
    tokenizer = run.tokenizer
    for name, source in inputs.items():
        store_tokens(source, tokenizer, run.store(name))
    sources = {name: run.tokens(name) for name in inputs}
    sizes = {name: len(tokens) for name, tokens in sources.items()}
    plan = estimate_plan(settings, hardware, sizes, tokenizer.size) if is_new else run.plan
    if objections := cap_objections(settings, plan, sizes):
        if plan.steps:
            raise UserError(" ".join(objections))
        say(" ".join(objections) + " A source that reaches its cap leaves its share to the others.")
    if is_new:
        if plan.epochs > NOTED_EPOCHS:
            say(
                f"This budget reads the text about {plan.epochs:,.0f} times. Against overfitting, the model "
                f"is sized for that, with weight decay {plan.weight_decay:.2g} and dropout "
                f"{plan.dropout:.2g}. More text would make a better one."
            )
        weights, seconds = first_weights(plan, settings, sources, processes.device)
        write_checkpoint(run.path, Position(seconds=seconds), {"weights": weights})
        run.write_plan(plan.model_copy(update={"head_start": seconds}))


def _saved_steps(run: Run) -> list[Checkpoint]:
    return [checkpoint for checkpoint in list_checkpoints(run.path) if checkpoint.step]


def _amends(run: Run, earlier: Manifest, request: Manifest) -> bool:
    """Whether the request differs from the run only in what has not begun."""
    if f"text {MAIN}" not in earlier.inputs:
        return False
    for checkpoint in reversed(_saved_steps(run)):
        with suppress(DamagedError):
            progress = checkpoint.position().progress
            return _begun(earlier, progress) == _begun(request, progress)
    return not _saved_steps(run)


def _begun(manifest: Manifest, progress: float) -> object:
    settings = TrainSettings.model_validate(manifest.settings)
    stages = [stage for stage in settings.mixture if stage.start <= progress]
    ahead = settings.sources.keys() - {MAIN} - {name for stage in stages for name in stage.shares}
    return (
        settings.model_copy(update={"stages": (), "sources": {}}),
        stages,
        {name: source for name, source in settings.sources.items() if name not in ahead},
        {role: value for role, value in manifest.inputs.items() if role.removeprefix("text ") not in ahead},
    )
