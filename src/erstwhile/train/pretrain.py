"""`train`: from text and a budget to a model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from erstwhile.artifacts import Manifest, Output, claim
from erstwhile.errors import UserError
from erstwhile.progress import say
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer, vocabulary_for
from erstwhile.train.checkpoints import DamagedError, list_checkpoints
from erstwhile.train.folder import KIND, Run
from erstwhile.train.hardware import measure
from erstwhile.train.plan import USEFUL_EPOCHS, Hardware, Plan, cap_objections, make_plan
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


def train(
    text: Path, out: Path, settings: TrainSettings, *, tokenizer: Path | None = None, overwrite: bool = False
) -> Outcome:
    """Train a model into `out/model`. Called again with the same arguments, it resumes."""

    @contextmanager
    def prepare(processes: Processes) -> Iterator[Output]:
        inputs, run = open_inputs(text, settings), Run(out)
        main = inputs[MAIN]
        given = Tokenizer(tokenizer) if tokenizer else main.tokenizer if isinstance(main, Encoded) else None
        request = Manifest(
            kind=KIND,
            vintage=combined_vintage(inputs, settings, {"the tokenizer": given.vintage} if given else {}),
            settings=settings.identity(),
            inputs={f"text {name}": source.fingerprint for name, source in inputs.items()}
            | ({"tokenizer": given.fingerprint} if given else {}),
        )
        with claim(
            out, request, overwrite=overwrite, amends=lambda old: _amends(run, old, request)
        ) as output:
            if not output.finished:
                _fill(run, inputs, given, settings, processes)
            yield output

    return conduct(out, settings, prepare)


def estimate_plan(
    settings: TrainSettings, hardware: Hardware, sizes: Mapping[str, int], vocab: int | None
) -> Plan:
    """The plan before there are tokens. It settles the vocabulary, if none is given."""
    most = vocab or vocabulary_for(sizes[MAIN] * BYTES_PER_TOKEN)
    return make_plan(settings, hardware, sizes, most, vocab_is_fixed=vocab is not None)


def _fill(
    run: Run, inputs: dict[str, Input], given: Tokenizer | None, settings: TrainSettings, processes: Processes
) -> None:
    has_begun, main = bool(list_checkpoints(run.path)), inputs[MAIN]
    hardware = measure(settings.machine, processes, timed=bool(settings.minutes) and not has_begun)
    if not has_begun:
        sizes = {name: estimated_tokens(source) for name, source in inputs.items()}
        vocab = estimate_plan(settings, hardware, sizes, given.size if given else None).model.vocab
        if given:
            given.save(run.tokenizer_path)
        elif not isinstance(main, Encoded):
            train_tokenizer(main, run.tokenizer_path, TokenizerSettings(vocab=vocab), overwrite=True)
    tokenizer = run.tokenizer
    for name, source in inputs.items():
        store_tokens(source, tokenizer, run.store(name))
    sizes = {name: len(run.tokens(name)) for name in inputs}
    plan = (
        run.plan if has_begun else make_plan(settings, hardware, sizes, tokenizer.size, vocab_is_fixed=True)
    )
    if objections := cap_objections(settings, plan, sizes):
        if plan.steps:
            raise UserError(" ".join(objections))
        say(" ".join(objections) + " A source that reaches its cap leaves its share to the others.")
    if not has_begun:
        run.write_plan(plan)
        if plan.epochs > USEFUL_EPOCHS:
            say(
                f"This budget reads the text about {plan.epochs:,.0f} times. Against overfitting, the model is kept "
                f"small, with weight decay {plan.weight_decay:.2g} and dropout {plan.dropout:.2g}. More text would help."
            )


def _amends(run: Run, earlier: Manifest, request: Manifest) -> bool:
    """Whether the request differs from the run only in what has not begun."""
    checkpoints = list_checkpoints(run.path)
    if not checkpoints:
        return "clearing" not in earlier.inputs
    for checkpoint in reversed(checkpoints):
        with suppress(DamagedError):
            progress = checkpoint.position().progress
            return _begun(earlier, progress) == _begun(request, progress)
    return False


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
