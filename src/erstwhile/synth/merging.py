"""`chat-data merge`: any sets of chat data as one, at one cutoff."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from erstwhile.artifacts import Manifest, Vintage
from erstwhile.errors import UserError
from erstwhile.progress import progress
from erstwhile.synth.datasets import provenance, write_rows
from erstwhile.synth.importing import import_rows
from erstwhile.synth.rows import Rejection, Row
from erstwhile.synth.screening import Judged
from erstwhile.synth.settings import ChatSettings, MergeSettings

_CASTING = re.compile(
    r"(?i:\brole[- ]?play|\b(?:(?:stay|remain|keep|answer|reply|respond)\w* in|break\w*) character\b"
    r"|\{\{(?:char|user)\}\}"
    r"|\b(?:pretend|imagine)(?: that)? you(?: are|'re|’re| were)\b"
    r"|(?:^|[.?!] |you to |you will |please )(?:pretend to be|act as)\b"
    r"|\b(?:play|assume|adopt|take on) the (?:role|part|persona|character) of\b"
    r"|\b(?:speak|answer|respond|reply|write) (?:as (?:if|though) you|in the (?:voice|persona) of)\b)"
    r"|\b(?:[Ss]peak|[Aa]nswer|[Rr]espond|[Rr]eply) as (?:the )?[A-Z][a-z]+"
    r"|(?:^|[.?!] )(?:You are|You['’]re|Thou art) (?:now )?(?:the )?[A-Z][a-z]+"
)
_PERSONA = re.compile(
    r"^(?:You are|You['’]re|Thou art) (?![^.\n]*\b(?:assistant|helpful|model|AI|expert|chatbot)\b)[^.\n]"
    r"{1,60}"
)
_ACTION = re.compile(r"^\*(?:(?:[Hh]e|[Ss]he) )?(?:[a-z]+ly )?[a-z]+s\b[^*\n]{3,100}\*(?!\*)", re.MULTILINE)


def merge(
    files: Sequence[Path],
    out: Path,
    cutoff: int | None = None,
    settings: ChatSettings | None = None,
    *,
    evaluation: Iterable[str] = (),
    overwrite: bool = False,
) -> Manifest:
    """With no cutoff given, the files' manifests must agree on one."""
    settings = settings or ChatSettings()
    origins = {path: provenance(path) for path in files}
    if any(out.exists() and out.samefile(path) for path in files):
        raise UserError(f"{out} is one of the inputs. Choose another --out.")
    stated = {vintage.cutoff for vintage, _ in origins.values()} - {None}
    if cutoff is None and len(stated) != 1:
        raise UserError("Say which year is the last, such as --cutoff 1899.")
    vintages = {path.name: vintage for path, (vintage, _) in origins.items()}
    if len(vintages) < len(origins):
        vintages = {str(path): vintage for path, (vintage, _) in origins.items()}
    try:
        vintage = Vintage.of(vintages, cutoff or stated.pop(), settings.merge.allow_later)
    except UserError as error:
        raise UserError(str(error).replace("allow_later", "merge.allow_later")) from None
    if settings.merge.modern_model:
        vintage = vintage.model_copy(update={"modern_model": True, "synthetic": True})
    return write_rows(
        out,
        _rows(files, settings.merge),
        vintage=vintage,
        settings={"merge": settings.merge.model_dump(mode="json")},
        inputs={f"file {number}": content for number, (_, content) in enumerate(origins.values(), 1)},
        screening=settings,
        evaluation=evaluation,
        overwrite=overwrite,
    )


def roleplay_in(row: Row) -> str | None:
    """The words that cast the model as a character, or in which it acts one."""
    for turn in row.messages:
        role, text = turn["role"], turn["content"]
        found = _ACTION.search(text) if role == "assistant" else _CASTING.search(text)
        if found := found or (_PERSONA.search(text) if role == "system" else None):
            return found[0].strip(".?! ")
    return None


def _rows(files: Sequence[Path], settings: MergeSettings) -> Iterator[Judged]:
    with progress("Merging") as bar:
        for path in files:
            for number, (row, fault) in enumerate(import_rows(path, settings.read), 1):
                # In a book, "You are Mr. Brown" casts nobody.
                authentic = row.generator.startswith(("extract", "code"))
                if not (fault or settings.roleplay or authentic) and (casting := roleplay_in(row)):
                    fault = Rejection("role-play", casting)
                if not settings.system:
                    row = replace(row, messages=[turn for turn in row.messages if turn["role"] != "system"])
                yield row, fault
                if number % 1000 == 0:
                    bar.advance(1000, path.name)
