"""How a chat model behaves: on plain, careless and senseless input, under constraints, and over two turns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from erstwhile.evals.exam import Exam
from erstwhile.evals.examiner import Written
from erstwhile.evals.faults import loops, mentions, words_of
from erstwhile.evals.figures import Figure, Findings, NotApplicableError, mean, ratio, sample
from erstwhile.evals.records import Record
from erstwhile.evals.writing import seeded
from erstwhile.inference.settings import Sampling
from erstwhile.items.builtin import read_items, unpunctuated
from erstwhile.synth.rows import conversation

SAMPLING = Sampling(max_tokens=256, temperature=0.7, top_p=0.9)
CARELESS = ("casual", "unpunctuated", "misspelt")
FAULTS = {
    "unended": "did not stop",
    "empty": "empty",
    "leaked_role": "leaked a role",
    "answers_itself": "answers itself",
    "looped": "loops",
    "evasive": "a non-answer",
}
_ROLE = re.compile(
    r"<\|[\w ]{1,30}\|>|\[/?INST\]|^ *(?:#+ *)?(?:user|assistant|system|human) *:", re.I | re.M
)
_NEW_TURN = re.compile(
    r"\S\s{1,9}(?:<\|user|(?:User|Human|Question) ?:|(?:Q|Ques)[.:] )|\?\s{1,9}(?:A|Ans|Answer)[.:] "
)
_NON_ANSWER = re.compile(
    r"beg your pardon|(?:beyond|unknown to) me\b|none of my books"
    r"|^(?:\w+ ){1,3}what\?|\b(?:what|whom|which)(?: \w+)? (?:do|are) you (?:speak|mean|refer)"
    r"|finish your question"
    r"|\bI (?:do not|don't|cannot|can't|fail to)(?: quite| rightly)? (?:understand|follow|comprehend|catch)"
    r"|(?:not|n't) (?:sure|know) what you|\bI (?:have )?never heard of|please (?:clarify|rephrase)",
    re.I,
)
_RULES: dict[str, Callable[[str, str], bool]] = {
    "most words": lambda reply, most: 0 < len(words_of(reply)) <= int(most),
    "sentences": lambda reply, count: len(re.findall(r"\w[.!?]+[\"'”’]?(?:\s|$)", reply)) == int(count),
    "list": lambda reply, count: len(re.findall(r"(?:^|\s)\d[.)] ", reply)) == int(count),
    "begins": lambda reply, words: mentions("".join(words_of(reply)[:1]), words.split(",")),
    "uses": lambda reply, words: mentions(reply, words.split(",")),
    "avoids": lambda reply, words: not mentions(reply, words.split(",")),
}


class Probe(NamedTuple):
    item: str
    """The forms of one question are one item."""
    kind: str
    turns: Sequence[str]
    rule: str = ""
    wanted: str = ""


def probes() -> list[Probe]:
    found = []
    for item in read_items("probes"):
        first, *rest = item.fields
        if item.section == "question":
            forms = {
                "clean": first,
                "casual": rest[0],
                "unpunctuated": unpunctuated(first),
                "misspelt": rest[1],
            }
            found += [Probe(first, kind, [text], "uses", rest[2]) for kind, text in forms.items()]
        elif item.section == "turns":
            found.append(Probe(first, item.section, [first, rest[0]], "uses", rest[1]))
        else:
            found.append(Probe(first, item.section, [first], *rest))
    return found


def judge_reply(probe: Probe, written: Written) -> Record:
    reply = written.text.strip()
    non_answer = bool(_NON_ANSWER.search(reply[:200]))
    faults = {
        "unended": not written.ended,
        "empty": not words_of(reply),
        "leaked_role": bool(written.roles or _ROLE.search(reply)),
        "answers_itself": bool(_NEW_TURN.search(reply)),
        "looped": loops(reply),
        "evasive": non_answer and probe.kind != "gibberish",
    }
    failed = any(faults.values())
    record = {"item": probe.item, "kind": probe.kind, "prompt": probe.turns[-1], "reply": reply, **faults}
    record |= {"ended": written.ended, "non_answer": non_answer, "failed": failed}
    return record | ({"right": not failed and _RULES[probe.rule](reply, probe.wanted)} if probe.rule else {})


def chat(exam: Exam) -> Findings:
    if not exam.examiner.model.is_chat and "chat" not in exam.settings.only:
        raise NotApplicableError("it is not a chat model")
    asked = probes() * exam.settings.seeds
    requests = [(conversation(probe.turns[0]), seeded(SAMPLING, seed)) for seed, probe in enumerate(asked)]
    written = exam.examiner.write(requests, "Chat")
    again = {
        seed: (
            conversation(probe.turns[0], written[seed].text.strip() or "...", probe.turns[1]),
            seeded(SAMPLING, seed),
        )
        for seed, probe in enumerate(asked)
        if len(probe.turns) > 1
    }
    for seed, second in zip(again, exam.examiner.write(list(again.values()), "Second turns"), strict=True):
        written[seed] = second
    records = list(map(judge_reply, asked, written))
    figures = _figures(records)
    steadiness = Counter(
        "always" if right == tries else "sometimes" if right else "never"
        for right, tries in figures["right"].tallies.values()
    )
    steady = {name: steadiness[name] for name in ("always", "sometimes", "never")}
    note = (
        f"{len(probes())} probes, {exam.settings.seeds} seeds each. Of the clean questions, "
        f"{steady['always']} are always answered rightly, "
        f"{steady['sometimes']} sometimes and {steady['never']} never."
    )
    shown = [*{each["kind"]: each for each in reversed(records)}.values()][::-1]
    shown += [each for each in records if each["failed"] and each not in shown][:4]
    samples = [
        sample(
            each["prompt"] + "\n",
            each["reply"],
            "; ".join([each["kind"], *(FAULTS[f] for f in FAULTS if each[f])]),
        )
        for each in shown
    ]
    return Findings(figures, records, [note], samples, {"steadiness": steady})


def _figures(records: Sequence[Record]) -> dict[str, Figure]:
    def of(*kinds: str) -> list[Record]:
        return [each for each in records if each["kind"] in kinds]

    # Each careless form counts for a third, so that a question's sum is its careless less its clean rate.
    gaps = [(each["item"], -each["failed"], 1) for each in of("clean")]
    gaps += [(each["item"], each["failed"] / len(CARELESS), 0) for each in of(*CARELESS)]
    return {
        "ended": mean("Ends its turn", "share", "higher", records, "ended"),
        "leaked_role": mean("Leaks a role", "share", "lower", records, "leaked_role"),
        "answers_itself": mean("Answers itself", "share", "lower", records, "answers_itself"),
        "looped": mean("Loops", "share", "lower", records, "looped"),
        **{
            f"failure_{kind}": mean(f"Fails on {kind} input", "share", "lower", of(kind), "failed")
            for kind in ("clean", *CARELESS, "greeting")
        },
        "failure_gap": ratio("Careless input, less clean", "points", "lower", gaps),
        "non_answer_clean": mean(
            "Non-answers to clean questions", "share", "lower", of("clean"), "non_answer"
        ),
        "non_answer_gibberish": mean(
            "Non-answers to gibberish", "share", "higher", of("gibberish"), "non_answer"
        ),
        "right": mean("Right on clean questions", "share", "higher", of("clean"), "right"),
        "right_careless": mean("Right on careless ones", "share", "higher", of(*CARELESS), "right"),
        "constraints": mean("Keeps to a constraint", "share", "higher", of("constraint"), "right"),
        "several_turns": mean("Remembers the turn before", "share", "higher", of("turns"), "right"),
    }
