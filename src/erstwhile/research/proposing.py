"""Asking a model or a coding agent for the next change. What it says is checked like any other input."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from pydantic import BaseModel, ValidationError

from erstwhile.errors import UserError
from erstwhile.evals.records import Record
from erstwhile.research import code
from erstwhile.research.changes import Candidate, spell
from erstwhile.research.lab import Lab
from erstwhile.research.settings import Design, Proposer, flatten
from erstwhile.research.statistics import Noise
from erstwhile.settings import sections
from erstwhile.synth.engine.caller import RejectedError, open_caller
from erstwhile.synth.rows import conversation

BRIEF, ANSWER = "BRIEF.md", "proposal.json"
RECENT_VERDICTS = 100
_TASK = """\
Propose the next experiment on the training of a small language model.

Its score is {score}, where {better} is better. The baseline scores {noise.mean:.4f}, and its noise floor is
{noise.floor:.4f}. A change is kept only if it gains more than that on fresh seeds and holds in a longer run.
Change one thing: the filters, the tokenizer, the mixture, the model, the optimizer, the schedule, the
curriculum or one other setting. The budget, the seed, the cutoff, paths and the scoring cannot be changed.

Answer with one JSON object:
{{"name": "a few words", "why": "one sentence", "set": {{"train.schedule.decay": 0.5}}}}
If nothing is worth trying, answer {{"stop": true}}."""
_EDITS = """\
Instead of "set", you may change the files below. The unchanged code will load and score the weights.
Give "edits": [{"file": "...", "old": "text that the file has once", "new": "..."}]."""
_IN_PLACE = """\
Instead of giving "set", you may edit these files in the folder erstwhile, and no others: {files}.
The unchanged code will load and score the weights."""


class Edit(BaseModel, extra="forbid"):
    file: str
    old: str
    new: str


class Answer(BaseModel):
    name: str = ""
    why: str = ""
    set: dict[str, Any] = {}
    edits: list[Edit] = []
    stop: bool = False


def propose(lab: Lab, proposer: Proposer) -> Record:
    """A `candidate`, or `stop`, or the `error` for which its answer is refused."""
    number = len(lab.ledger.entries("proposal"))
    try:
        if proposer.command:
            return _ask_agent(lab, proposer, lab.folder / "logs" / f"proposal-{number}.log")
        files = [f"### {name}\n\n{code.read_code(name, lab.baseline.code)}" for name in proposer.code]
        brief = _brief(lab, proposer, "\n\n".join([_EDITS, *files]) if files else "")
        with open_caller(str(proposer.model), lab.folder / "proposer.sqlite", proposer.calls) as caller:
            return caller.ask(
                conversation(brief),
                lambda reply: _read(lab, proposer, reply, {}),
                max_tokens=8000 if files else 2000,
                temperature=0.7,
                seed=number,
            )
    except RejectedError as error:
        return {"error": error.rule}


def _brief(lab: Lab, proposer: Proposer, about_code: str) -> str:
    """It holds no path, and nothing of the held-out text."""
    score, verdicts = lab.plan.score, lab.ledger.verdicts()
    noise = Noise.of(lab.baseline_runs(), score)
    history = [
        {key: verdict["candidate"][key] for key in ("name", "why", "set")}
        | {f"gain, {stage}": round(gate["value"], 5) for stage, gate in verdict["gates"].items()}
        | {"verdict": verdict["verdict"], "error": verdict.get("error", "").replace(str(lab.folder), "")}
        for at, verdict in enumerate(verdicts)
        if verdict["verdict"] == "promoted" or at >= len(verdicts) - RECENT_VERDICTS
    ]
    parts = [
        _TASK.format(score=score, better="higher" if score == "core" else "lower", noise=noise),
        proposer.advice,
        "## The baseline's settings\n\nnull is worked out from the budget.\n",
        "\n".join(_described(lab.baseline.design, "")),
        "## The ledger",
        "\n".join(map(json.dumps, history)) or "Nothing has been tried yet.",
        about_code,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _described(settings: BaseModel, prefix: str) -> Iterator[str]:
    hidden = {"watch", "anachronisms", "read", "seed", "cutoff", "allow_later", "ray", "sources", "device"}
    stages = {"corpus", "tokenizer", "train", "chat", "finetune"}
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if (
            name in hidden
            or "Path" in str(field.annotation)
            or (isinstance(settings, Design) and name not in stages)
        ):
            continue
        if isinstance(value, BaseModel):
            yield from _described(value, f"{prefix}{name}.")
        elif value is not None or name not in sections(type(settings)):
            spelled = json.dumps(settings.model_dump(mode="json", include={name})[name])
            yield f"{prefix}{name} = {spelled}  # {' '.join((field.description or '').split())}"


def _answer_in(reply: str) -> Answer:
    """The last object in it that is an answer, whatever prose or fences stand around it."""
    found, start = None, reply.find("{")
    while start >= 0:
        end = start + 1
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(reply, start)
            found = value if value.keys() & Answer.model_fields.keys() else found
        start = reply.find("{", end)
    try:
        return Answer.model_validate(found)
    except ValidationError:
        raise RejectedError("Its answer is not a JSON object of the form that was asked for.") from None


def _read(lab: Lab, proposer: Proposer, reply: str, edited: Mapping[str, str]) -> Record:
    answer, files, baseline = _answer_in(reply[-100_000:]), dict(edited), lab.baseline
    if answer.stop:
        return {"stop": True}
    for edit in answer.edits:
        _require_allowed(edit.file, proposer)
        text = code.read_code(edit.file, baseline.code | files)
        if not edit.old or text.count(edit.old) != 1:
            raise RejectedError(f"The old text of an edit is not in {edit.file} exactly once.")
        files[edit.file] = text.replace(edit.old, edit.new)
    settings = dict(flatten(answer.set))
    name = " ".join(answer.name.split())[:100] or spell(settings) or ", ".join(files)
    candidate = Candidate(_printable(name), settings, files, _printable(answer.why[:1000]), proposed=True)
    if not (settings or files):
        raise RejectedError("It proposed no change.")
    for verdict in lab.ledger.verdicts():
        if (verdict["candidate"]["set"], verdict["candidate"]["code"]) == (settings, files):
            # Tried often enough, anything passes.
            raise RejectedError(f"{candidate.name} has been tried already.")
    try:
        baseline.changed(candidate)
    except UserError as error:
        raise RejectedError(str(error)) from None
    return {"candidate": asdict(candidate), "patch": code.patch(files, baseline.code)}


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _require_allowed(name: str, proposer: Proposer) -> None:
    if name not in proposer.code:
        raise RejectedError(f"It changed {name}, which research.proposer.code does not allow.")


def _ask_agent(lab: Lab, proposer: Proposer, log: Path) -> Record:
    about_code = _IN_PLACE.format(files=", ".join(proposer.code)) if proposer.code else ""
    brief = _brief(lab, proposer, about_code) + f"\nPrint your answer, or write it to {ANSWER}.\n"
    with TemporaryDirectory(prefix="erstwhile-") as scratch:
        folder, installed = Path(scratch), code.installed_version()
        checkout = code.check_out(folder, lab.baseline.code) if proposer.code else folder / code.PACKAGE.name
        before = code.sources(checkout)
        (folder / BRIEF).write_text(brief, encoding="utf-8")
        _run_agent(proposer, folder, log)
        if code.installed_version() != installed:
            raise UserError("Erstwhile's own code changed while the agent ran. Check it before going on.")
        after, edited = code.sources(checkout), {}
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                _require_allowed(name, proposer)
                edited[name] = (checkout / name).read_text("utf-8", "replace") if name in after else ""
        reply = folder / ANSWER if (folder / ANSWER).is_file() else log
        return _read(lab, proposer, reply.read_text("utf-8-sig", "replace"), edited)


def _run_agent(proposer: Proposer, folder: Path, log: Path) -> None:
    with (folder / BRIEF).open("rb") as brief, log.open("wb") as output:
        try:
            agent = psutil.Popen(proposer.command, cwd=folder, stdin=brief, stdout=output, stderr=output)
        except OSError as error:
            raise UserError(
                f"The proposer {proposer.command[0]} cannot be started ({error.strerror}). Give a program "
                "on the PATH, or its whole path, in research.proposer.command."
            ) from None
        try:
            status = agent.wait(60 * proposer.minutes)
        except (psutil.TimeoutExpired, subprocess.TimeoutExpired):
            for process in (*agent.children(recursive=True), agent):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            agent.wait()
            raise RejectedError(f"It gave no answer in {proposer.minutes:g} minutes.") from None
    if status:
        raise UserError(f"The proposer ended with status {status}. See {log}, and run the command again.")
