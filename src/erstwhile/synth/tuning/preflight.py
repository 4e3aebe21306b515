"""What a run is about to train on, shown before its first step."""

from typing import Any

import numpy as np

from erstwhile.model.loss import IGNORED
from erstwhile.synth.tuning.conversations import DROPPED, Conversations, Intake
from erstwhile.synth.tuning.curriculum import pools_of
from erstwhile.synth.tuning.settings import FinetuneSettings
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.train.plan import Plan
from erstwhile.train.stream import Batch

FILE = "preflight.json"
EXAMPLES, EXAMPLE_CHARS, CATEGORIES_SHOWN = 3, 600, 25


def survey(
    conversations: Conversations, intake: Intake, plan: Plan, settings: FinetuneSettings
) -> dict[str, Any]:
    sizes = np.bincount(conversations.categories, conversations.tokens)
    counts = np.bincount(conversations.categories)
    lessons = settings.lessons
    ends = [*(lesson.start for lesson in lessons[1:]), 1.0]
    stages, used = [], conversations.heldout.copy()
    for lesson, end in zip(lessons, ends, strict=True):
        budget, pools = (end - lesson.start) * plan.tokens, []
        for label, members, share in pools_of(lesson, conversations):
            used[members] = True
            epochs = share * budget / int(conversations.tokens[members].sum())
            pools.append({"label": label, "rows": len(members), "share": share, "epochs": epochs})
        stages.append({"start": lesson.start, "replay": lesson.replay, "pools": pools})
    return {
        "read": intake.read,
        "kept": len(conversations),
        "shortened": intake.shortened,
        "dropped": dict(intake.dropped.most_common()),
        "heldout": int(conversations.heldout.sum()),
        "in_no_stage": int((~used).sum()),
        "tokens": int(conversations.tokens.sum()),
        "reply_tokens": int(conversations.reply_tokens.sum()),
        "categories": {
            conversations.names[at]: {"rows": int(counts[at]), "tokens": int(sizes[at])}
            for at in np.argsort(-sizes, kind="stable")
        },
        "stages": stages,
        "steps": plan.steps,
        "batch": plan.batch,
        "row_length": plan.model.context,
    }


def masked_examples(batch: Batch, tokenizer: Tokenizer) -> list[str]:
    """Texts as a real batch holds them, with what the loss falls on between « and »."""
    assert batch.documents is not None
    texts = []
    for inputs, targets, documents in zip(batch.inputs, batch.targets, batch.documents, strict=True):
        for document in np.unique(documents[targets != IGNORED]):
            [places] = np.nonzero(documents == document)
            places = places[: np.flatnonzero(targets[places] != IGNORED)[-1] + 1]
            ids = np.append(inputs[places], targets[places[-1]])
            counted = np.append(False, targets[places] != IGNORED)
            runs = np.split(ids, np.flatnonzero(np.diff(counted)) + 1)
            spelled = [tokenizer.backend.decode(run.tolist(), skip_special_tokens=False) for run in runs]
            texts.append("".join(f"«{text}»" if number % 2 else text for number, text in enumerate(spelled)))
    return [texts[(2 * n + 1) * len(texts) // (2 * EXAMPLES)] for n in range(EXAMPLES)] if texts else []


def describe_preflight(facts: dict[str, Any]) -> str:
    lines = [
        f"{facts['kept']:,} of {facts['read']:,} conversations are kept: {facts['tokens']:,} tokens, "
        f"{facts['reply_tokens'] / facts['tokens']:.0%} of them in replies."
    ]
    notes = {f"dropped: {rule} (see {DROPPED})": count for rule, count in facts["dropped"].items()} | {
        "lose their last exchanges to fit the context": facts["shortened"],
        "are held out for scoring": facts["heldout"],
        "are read by no stage, for their grade or category": facts["in_no_stage"],
    }
    lines += [f"{count:>10,}  {note}" for note, count in notes.items() if count]
    categories = list(facts["categories"].items())[:CATEGORIES_SHOWN]
    shares = (f"{name} {each['tokens'] / facts['tokens']:.1%}" for name, each in categories)
    lines.append(f"Tokens by category: {', '.join(shares)}")
    for stage in facts["stages"]:
        parts = [
            f"{pool['label']} {pool['share']:.0%}" + f" ({pool['epochs']:.2f} epochs)" * bool(facts["steps"])
            for pool in stage["pools"]
        ]
        parts += [f"replay {stage['replay']:.0%}"] * bool(stage["replay"])
        lines.append(f"From {stage['start']:.0%} of the budget: {', '.join(parts)}")
    lines.append("The loss falls between « and »:")
    for text in dict.fromkeys(facts["examples"]):
        half = EXAMPLE_CHARS // 2
        short = text if len(text) <= EXAMPLE_CHARS else f"{text[:half]} ... {text[-half:]}"
        lines.append("  " + short.replace("\n", "\\n"))
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)
