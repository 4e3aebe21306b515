"""Generation mode: the model writes its answer. It suits an API that gives no probabilities."""

from collections.abc import Sequence
from string import ascii_uppercase

from erstwhile.evals.core.answers import LEAST_OVERLAP, begins_with, chosen_option, overlap
from erstwhile.evals.core.bundle import Item, Task
from erstwhile.evals.core.protocol import Question, shared_length
from erstwhile.evals.records import Record
from erstwhile.inference.echo import EchoModel
from erstwhile.inference.interface import Model, Prompt, Reply
from erstwhile.inference.settings import Sampling

CHOICE_TOKENS, MOST_TOKENS = 24, 200
_LOOSELY_MARKED = "vintage_qa"


def write_answers(model: Model, task: Task, questions: Sequence[Question]) -> list[Record]:
    prompts: list[Prompt] = []
    for item, examples in questions:
        text = "".join(f"{ask(task, each)} {_gold(task, each)}\n\n" for each in examples) + ask(task, item)
        prompts.append(
            [{"role": "user", "content": f"{instruction(task)}\n\n{text}"}] if model.is_chat else text
        )
    stop = () if model.is_chat else ("\n\n",)
    samplings = [Sampling(temperature=0, max_tokens=room(task, item), stop=stop) for item, _ in questions]
    replies = model.complete(prompts, samplings)
    return [
        mark(task, item, reply.text) | {"cut": outgrew(model, reply, sampling)}
        for (item, _), reply, sampling in zip(questions, replies, samplings, strict=True)
    ]


def outgrew(model: Model, reply: Reply, sampling: Sampling) -> bool:
    """Whether the prompt left the reply too little of the context. Another's server cuts none."""
    needed = reply.prompt_tokens + min(sampling.max_tokens, model.context // 2)
    return needed >= model.context and not isinstance(model, EchoModel)


def instruction(task: Task) -> str:
    if task.kind == "language_modeling":
        return "Give only the words that come next at the end of this text."
    return "Answer the last question with the letter of the best choice, and nothing else."


def ask(task: Task, item: Item) -> str:
    """An item up to where its answer goes."""
    if task.kind == "language_modeling" or is_lettered(item):
        return (item.contexts[0] + task.delimiter).rstrip()
    options, question = item.options, item.contexts[0].strip()
    if task.kind == "schema":
        shared = options[0][: shared_length(options)].rpartition(" ")[0]
        options = [option.removeprefix(shared).strip() for option in options]
        question = f"{shared} ____{task.delimiter}{item.answers[0]}\nWhat fills the blank?".strip()
    listed = "".join(
        f"{letter}. {option}\n" for letter, option in zip(ascii_uppercase, options, strict=False)
    )
    return f"{question}\n{listed}Answer:"


def room(task: Task, item: Item) -> int:
    """The most tokens that an answer may take."""
    if task.kind != "language_modeling":
        return CHOICE_TOKENS
    return min(MOST_TOKENS, 3 * len(item.answers[0].split()) + 8)


def mark(task: Task, item: Item, reply: str) -> Record:
    if task.kind != "language_modeling":
        chosen = chosen_option(reply, _labels(item), item.row.get("choice_labels") or item.options)
        return {"right": chosen == item.gold, "gold": item.gold, "answer": chosen, "reply": reply}
    said, gold = reply.strip().partition("\n\n")[0], item.answers[0]
    right = overlap(said, gold) >= LEAST_OVERLAP if task.name == _LOOSELY_MARKED else begins_with(said, gold)
    return {"right": right, "gold": gold, "answer": said or None, "reply": reply}


def is_lettered(item: Item) -> bool:
    """Its options are listed in the question already."""
    return list(item.answers) == list(ascii_uppercase[: len(item.answers)])


def _labels(item: Item) -> list[str]:
    return list(ascii_uppercase[: len(item.options)])


def _gold(task: Task, item: Item) -> str:
    return item.answers[0] if task.kind == "language_modeling" else _labels(item)[item.gold]
