"""An item's prose in the period's manner. The model never sees or touches the options and the gold answer."""

import re
from collections.abc import Sequence
from functools import partial

from erstwhile.evals.core.adapt.judging import solves
from erstwhile.evals.core.adapt.prose import labels, prose_spans
from erstwhile.evals.core.adapt.screening import FORMAL, anachronisms, whole_text
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.answers import words
from erstwhile.evals.core.bundle import FIELDS, Item, Task, item_of
from erstwhile.evals.core.protocol import shared_length
from erstwhile.synth.engine.caller import Caller, RejectedError

LEAST_WORDS, KEPT_ENDING = 4, 3
UNSTYLED = (*FORMAL, "bigbench_qa_wikidata", "vintage_qa")
"""Beside the formal tasks: one of bare facts, and one that is of the period already."""
_PROMPT = """\
Rewrite the text below in the plain English prose of the years up to {cutoff}. Keep its meaning, every name
and number, and roughly its length. If it is a question, do not answer it.
Reply with the rewritten text alone.{demands}

{text}"""
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"(?<=[a-z,;] )[A-Z][a-z]+")
_CLOSED = re.compile(r"[.?!][\"”’')]?$")


def restyled(writer: Caller, judge: Caller | None, task: Task, item: Item, settings: AdaptSettings) -> Item:
    # Of a schema's contexts, only the words before they part are prose.
    first = item.contexts[0]
    text = first[: shared_length(item.contexts)].rpartition(" ")[0] if task.kind == "schema" else first
    rests = [context[len(text) :] for context in item.contexts]
    size = len(text)
    for start, end in reversed(prose_spans(text)):
        prose = text[start:end]
        if len(prose.split()) >= LEAST_WORDS:
            runs_on = end == size and task.delimiter == " " and not _CLOSED.search(prose)
            text = text[:start] + _rewritten(writer, prose, runs_on, item, settings.cutoff) + text[end:]
    contexts = [text + rest for rest in rests]
    field = FIELDS[task.kind][0]
    new = item_of(
        task.kind, {**item.row, field: contexts if task.kind == "schema" else contexts[0]}, item.line
    )
    if new.contexts == item.contexts:
        return item
    if later := anachronisms(task, [whole_text(new)], settings)[0]:
        raise RejectedError(f"it became too late: {later}")
    if not solves(judge or writer, task, new) and solves(judge or writer, task, item):
        raise RejectedError("a model that answers the original no longer gives the gold answer")
    return new


def _rewritten(writer: Caller, prose: str, runs_on: bool, item: Item, cutoff: int) -> str:
    ending = " ".join(prose.split()[-KEPT_ENDING:]) if runs_on else ""
    demand = f"\nIt breaks off on purpose. Do not finish it: end on the same words, {ending!r}." * runs_on
    messages = [{"role": "user", "content": _PROMPT.format(cutoff=cutoff, demands=demand, text=prose)}]
    check = partial(_checked, prose, ending, _telling(item))
    return writer.ask(messages, check, max_tokens=40 + len(prose), temperature=0.3)


def _telling(item: Item) -> Sequence[str]:
    """Words whose presence in the prose bears on the answer: each option, less what they all share."""
    if len(item.contexts) > 1:
        shared = len(item.contexts[0][: shared_length(item.contexts)].rpartition(" ")[0])
        return [context[shared:] for context in item.contexts]
    listed = re.findall(r"^[A-Z]\.\)? (.+)", item.contexts[0], re.MULTILINE)
    return listed or [answer for answer in item.answers if answer not in ("yes", "no")]


def _checked(prose: str, ending: str, telling: Sequence[str], reply: str) -> str:
    new = reply.strip()
    if not 0.5 * len(prose) <= len(new) <= 2 * len(prose) + 30:
        raise RejectedError("its length changed too much")
    if labels(new) != labels(prose) or new.count("\n") > prose.count("\n"):
        raise RejectedError("it has a heading or a remark of the writer's")
    if sorted(_NUMBER.findall(new)) != sorted(_NUMBER.findall(prose)):
        raise RejectedError("its numbers changed")
    if lost := sorted(name for name in _NAME.findall(prose) if name not in new):
        raise RejectedError(f"it lost the name {lost[0]}")
    if not " ".join(new.split()).endswith(ending) or new.endswith("?") != prose.endswith("?"):
        raise RejectedError("it no longer ends as it did")
    before, after = (f" {' '.join(words(text))} " for text in (prose, new))
    for option in telling:
        if ((phrase := f" {' '.join(words(option))} ") in before) != (phrase in after):
            raise RejectedError(f"it gained or lost the words of an answer: {option.strip()}")
    return new
