"""What a model is asked about an item: whether it is fair at the cutoff, and what its answer is."""

import json
import re

from erstwhile.evals.core.bundle import FIELDS, Item, Task
from erstwhile.evals.core.generation import ask, instruction, mark, room
from erstwhile.synth.engine.caller import Caller, RejectedError

_VERDICT = re.compile(r"\W{0,4}(fair|later)\b\W{0,4}(.*)", re.IGNORECASE)
_JUDGE = """\
A test item follows, as JSON. It is to be put to a well-read person at the end of {cutoff}.
Does understanding or answering it need a thing, person, event, word or discovery from after {cutoff}?
Modern phrasing alone does not count. Reply with one line: FAIR, or LATER and then the reason.

{item}"""


def as_json(task: Task, item: Item) -> str:
    shown = [*FIELDS[task.kind], *["gold"] * (task.kind != "language_modeling")]
    return json.dumps({name: item.row[name] for name in shown}, ensure_ascii=False)


def judged_later(judge: Caller, task: Task, item: Item, cutoff: int) -> str | None:
    """The judge's reason, if it finds the item too late."""

    def read(reply: str) -> str | None:
        if not (found := _VERDICT.match(reply.strip())):
            raise RejectedError("the judge said neither FAIR nor LATER")
        return None if found[1].lower() == "fair" else found[2].strip() or "no reason given"

    prompt = _JUDGE.format(cutoff=cutoff, item=as_json(task, item))
    return judge.ask([{"role": "user", "content": prompt}], read, max_tokens=80, temperature=0.0, whole=False)


def solves(solver: Caller, task: Task, item: Item) -> bool:
    """Whether a model that is not told the gold answer arrives at it."""
    messages = [{"role": "user", "content": f"{instruction(task)}\n\n{ask(task, item)}"}]
    reply = solver.ask(messages, str, max_tokens=room(task, item), temperature=0.0, whole=False)
    return bool(mark(task, item, reply)["right"])
