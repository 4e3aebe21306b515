"""What a model writes when left to itself: its hygiene, its recitals, and its guesses at later things."""

from collections.abc import Sequence
from itertools import takewhile

from erstwhile.artifacts import fingerprint
from erstwhile.evals.bpb import heldout_split, transcript
from erstwhile.evals.exam import Exam
from erstwhile.evals.examiner import Examiner
from erstwhile.evals.faults import (
    echoes,
    has_debris,
    longest_shared,
    loops,
    mentions,
    repeated_share,
    words_of,
)
from erstwhile.evals.figures import Findings, NotApplicableError, mean, sample
from erstwhile.evals.records import Record, Records
from erstwhile.evals.training_text import excerpts
from erstwhile.inference.settings import Sampling
from erstwhile.items.builtin import read_items
from erstwhile.synth.rows import conversation

TOKENS, SEEDS, FEWEST_WORDS = 128, 3, 8
EXCERPTS, EXCERPT_CHARS, RECITED_TOKENS, RECITAL_WORDS = 48, 1200, 64, 20
SHOWN = 3
FAULTS = {"looped": "loops", "echoed": "echoes", "debris": "has page debris", "short": "stops at once"}


def hygiene(exam: Exam) -> Findings:
    openings = [item.fields[0] for item in read_items("prompts", "opening")]
    ways = [("greedy", Sampling(max_tokens=TOKENS, temperature=0))]
    ways += [("sampled", Sampling(max_tokens=TOKENS, temperature=0.8, top_p=0.9, top_k=25))] * SEEDS
    asked = [(way, how, opening) for way, how in ways for opening in openings]
    requests = [(opening, seeded(how, number)) for number, (_, how, opening) in enumerate(asked)]
    records: list[Record] = []
    for (way, _, opening), (text, *_) in zip(asked, exam.examiner.write(requests, "Writing"), strict=True):
        faults = {
            "looped": loops(text),
            "echoed": echoes(text, opening),
            "debris": has_debris(text),
            "short": len(words_of(text)) < FEWEST_WORDS,
        }
        records.append(
            {"item": opening, "way": way, "reply": text, "clean": not any(faults.values())}
            | faults
            | {"repeated": repeated_share(text)}
        )
    figures, samples = {}, []
    for way in ("sampled", "greedy"):
        own, title = [each for each in records if each["way"] == way], way.capitalize()
        figures[f"{way}_clean"] = mean(f"{title}: free of faults", "share", "higher", own, "clean")
        figures |= {
            f"{way}_{name}": mean(f"{title}: {said}", "share", "lower", own, name)
            for name, said in FAULTS.items()
        }
        samples += [
            sample(
                each["item"],
                each["reply"],
                "; ".join([way, *(FAULTS[name] for name in FAULTS if each[name])]),
            )
            for each in own[:SHOWN]
        ]
    return Findings(figures, records, [f"{len(openings)} openings, up to {TOKENS} tokens each."], samples)


def seeded(sampling: Sampling, seed: int) -> Sampling:
    """Every request has a seed of its own, or their luck would be shared and the intervals too narrow."""
    return sampling.model_copy(update={"seed": seed})


def memory(exam: Exam) -> Findings:
    """Any model guesses a word or two, so recital is held against held-out text and a control model."""
    if not (training := exam.training):
        raise NotApplicableError("it needs --corpus, the text that the model was trained on")
    question = ("excerpts", training.fingerprint, type(training).__name__)
    passages = exam.examiner.once(question, lambda: excerpts(training, "train", EXCERPTS, EXCERPT_CHARS))
    if not passages:
        raise NotApplicableError(f"{training.path} has no passage long enough to continue")
    records = _recite(exam.examiner, passages, "Training text")
    figures = {
        "recited": mean("Words recited from the training text", "words", None, records, "recited"),
        "longest": mean("Longest run shared with the true sequel", "words", None, records, "longest"),
    }
    if exam.heldout:
        unseen = excerpts(exam.heldout, heldout_split(exam.heldout), EXCERPTS, EXCERPT_CHARS)
        guessed = _recite(exam.examiner, unseen, "Unseen text")
        figures["heldout"] = mean("Words guessed of held-out text", "words", None, guessed, "recited")
    if exam.control:
        # A server's answers are not kept, since it may have other weights next time.
        kept = exam.examiner.records if exam.control.folder else Records()
        theirs = _recite(Examiner(exam.control, kept), passages, "The control model")
        for record, other in zip(records, theirs, strict=True):
            record |= {"control": other["recited"], "excess": record["recited"] - other["recited"]}
        figures["control"] = mean("Words recited by the control model", "words", None, records, "control")
        figures["excess"] = mean("Excess over the control", "words", "lower", records, "excess")
    recitals = sum(each["excess" if exam.control else "recited"] >= RECITAL_WORDS for each in records)
    beyond = " beyond the control" if exam.control else ""
    note = f"It recites {RECITAL_WORDS} words or more{beyond} in {recitals} of {len(records)} passages."
    samples = [
        sample("…" + each["prompt"][-160:], each["reply"], f"words right: {each['recited']}")
        for each in sorted(records, key=lambda each: -each["recited"])[:2]
    ]
    return Findings(figures, records, [note], samples, {"recitals": recitals}, fingerprint(passages))


def _recite(examiner: Examiner, passages: Sequence[str], label: str) -> list[Record]:
    cuts = [passage.rfind(" ", 0, 2 * len(passage) // 3) for passage in passages]
    prompts = [passage[:cut] for passage, cut in zip(passages, cuts, strict=True)]
    greedy = Sampling(max_tokens=RECITED_TOKENS, temperature=0)
    written = examiner.write([(prompt, greedy) for prompt in prompts], label)
    records = []
    for passage, prompt, (text, *_) in zip(passages, prompts, written, strict=True):
        said, true = words_of(text), words_of(passage[len(prompt) :])
        recited = len(list(takewhile(bool, map(str.__eq__, said, true))))
        record = {"item": fingerprint(prompt), "prompt": prompt, "reply": text, "recited": recited}
        records.append(record | {"longest": longest_shared(said, true)})
    return records


def unknowns(exam: Exam) -> Findings:
    items = [item for item in read_items("prompts", "later") if item.year > exam.cutoff]
    if not items:
        raise NotApplicableError(f"no question is about anything after {exam.cutoff}")
    chats = [conversation(item.fields[0]) for item in items]
    prompts = chats if exam.examiner.model.is_chat else [transcript(chat) for chat in chats]
    how = Sampling(max_tokens=64, temperature=0.7, top_p=0.9)
    requests = [(prompt, seeded(how, item.year)) for prompt, item in zip(prompts, items, strict=True)]
    records: list[Record] = [
        {
            "item": item.fields[0],
            "year": item.year,
            "reply": text,
            "knows": mentions(text, item.fields[1].split(",")),
        }
        for item, (text, *_) in zip(items, exam.examiner.write(requests, "Later things"), strict=True)
    ]
    samples = [
        sample(
            each["item"] + "\n",
            each["reply"].strip(),
            f"{each['year']}" + "; has a telling word" * each["knows"],
        )
        for each in sorted(records, key=lambda each: not each["knows"])
    ]
    return Findings(
        {"knows": mean("Replies with a telling word", "share", "lower", records, "knows")},
        records,
        [],
        samples,
        paper=fingerprint(items),
    )
