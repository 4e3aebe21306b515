"""A replacement for a removed item, written by a model and then checked."""

import json
from collections.abc import Collection

from erstwhile.evals.core.adapt.judging import as_json, judged_later, solves
from erstwhile.evals.core.adapt.prose import labels
from erstwhile.evals.core.adapt.screening import anachronisms, whole_text
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.answers import words
from erstwhile.evals.core.bundle import FIELDS, Item, Task, item_of
from erstwhile.evals.core.generation import is_lettered
from erstwhile.synth.engine.caller import Caller, RejectedError

_PROMPT = """\
The test item below, in JSON, needs knowledge from after {cutoff}. Write a new one to replace it, which a
well-read person could answer in {cutoff}. Test the same skill, at the same difficulty, with one right answer.
Keep the same fields, layout and number of options, and the same "gold": the place of the right option,
counted from 0. Reply with the JSON object alone.

{item}"""


def identity(item: Item) -> str:
    """Equal for items that ask the same."""
    return " ".join(words(" ".join(item.contexts)))


def replacement(
    writer: Caller,
    judge: Caller | None,
    task: Task,
    removed: Item,
    taken: Collection[str],
    settings: AdaptSettings,
) -> Item:
    """Its right answer is in the same place as the removed item's, so a task keeps its balance."""

    def check(reply: str) -> Item:
        item = _read(task, removed, reply)
        if identity(item) in taken:
            raise RejectedError("the task has that item already")
        if later := anachronisms(task, [whole_text(item)], settings)[0]:
            raise RejectedError(f"it is too late as well: {later}")
        if judge and (later := judged_later(judge, task, item, settings.cutoff)):
            raise RejectedError(f"the judge finds it too late: {later}")
        if not solves(judge or writer, task, item):
            raise RejectedError("a model that was not told the answer gave another")
        return item

    shown = as_json(task, removed)
    messages = [{"role": "user", "content": _PROMPT.format(cutoff=settings.cutoff, item=shown)}]
    return writer.ask(messages, check, max_tokens=100 + len(shown) // 2, temperature=0.7)


def _read(task: Task, removed: Item, reply: str) -> Item:
    try:
        written = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
        item = item_of(
            task.kind,
            {name: written[name] for name in written.keys() & {*FIELDS[task.kind], "gold"}},
            removed.line,
        )
    except ValueError as error:
        raise RejectedError(f"it is no item: {error}") from None
    has_set_answers = is_lettered(removed) or sorted(removed.answers) == ["no", "yes"]
    if (item.gold, len(item.options)) != (removed.gold, len(removed.options)):
        raise RejectedError("its gold or its number of options differs")
    if labels(item.contexts[0]) != labels(removed.contexts[0]) or (
        has_set_answers and item.answers != removed.answers
    ):
        raise RejectedError("its layout differs")
    if len({option.strip().lower() for option in item.options} - {""}) < len(item.options):
        raise RejectedError("an option is empty, or is there twice")
    # Models drop white space at the end, and it is part of the task's format.
    ending = removed.contexts[0][len(removed.contexts[0].rstrip()) :]
    row = dict(sorted(item.row.items())) | (
        {"query": item.contexts[0].rstrip() + ending} if "query" in item.row else {}
    )
    return item_of(task.kind, row | ({"gold": item.gold} if "gold" in row else {}), removed.line)
