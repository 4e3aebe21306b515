"""The methods that write new conversations: for excerpts, from chunks, and from seed questions."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from erstwhile.decoding import decode
from erstwhile.errors import UserError
from erstwhile.synth.engine import checks
from erstwhile.synth.engine.caller import RejectedError
from erstwhile.synth.engine.excerpts import CELL_WORDS, Excerpt, choose_excerpts
from erstwhile.synth.engine.job import Job, Work
from erstwhile.synth.engine.passages import Passage, Passages
from erstwhile.synth.importing import read_rows
from erstwhile.synth.rows import Rejection, Row, Source, conversation
from erstwhile.synth.screening import Judged

SEEDS_SHOWN, GROUNDED_SHARE = 3, 0.5


def _unless_stock(row: Row, stock: checks.StockPhrases) -> Judged:
    return row, None if stock.admit(row.prompts[0]) else Rejection("stock phrasing", row.prompts[0])


def rejected(row: Row, error: RejectedError) -> Judged:
    return row, Rejection(error.rule, error.evidence)


def questions(job: Job) -> Work[Excerpt, list[str]]:
    """The answers are the corpus's own words, so a modern model writes nothing that the loss falls on."""
    task, settings, stock = job.task, job.settings, checks.StockPhrases()
    if unknown := {*settings.categories} - task.categories.keys():
        raise UserError(
            f"The task has no category {min(unknown)}. Choose from: {', '.join(task.categories)}."
        )
    categories = {name: task.categories[name] for name in settings.categories or task.categories}
    passages = Passages(job.source, max(CELL_WORDS, 6 * job.passage_words), settings.seed)
    excerpts = choose_excerpts(passages, categories, job.passage_words, task.several_turns, settings.seed)

    def exchange(excerpt: Excerpt, earlier: list[str], answer: str) -> list[str]:
        said = "".join(f"{('Question', 'Answer')[n % 2]}: {text}\n" for n, text in enumerate(earlier))
        wording = categories[excerpt.category].wording
        fields = excerpt.passage.fields | {"passage": answer, "earlier": said, "wording": wording}

        def parse(reply: str) -> str:
            if (question := checks.question_for(reply, answer, opens=not earlier)) in earlier:
                raise RejectedError("asks the same again")
            return question

        return [job.ask(fields, parse), answer]

    def write(excerpt: Excerpt) -> list[str]:
        turns = exchange(excerpt, [], excerpt.answers[0])
        try:
            for answer in excerpt.answers[1:]:
                turns += exchange(excerpt, turns, answer)
        except RejectedError:
            pass  # The exchanges so far are a conversation too.
        return turns

    def collect(excerpt: Excerpt, turns: list[str] | RejectedError) -> Iterator[Judged]:
        passage = excerpt.passage
        messages = [] if isinstance(turns, RejectedError) else conversation(*turns)
        row = Row(messages, excerpt.category, passage.document["year"], passage.source, job.generator)
        yield rejected(row, turns) if isinstance(turns, RejectedError) else _unless_stock(row, stock)

    return Work(islice(excerpts, job.count), min(job.count, len(passages)), write, collect)


def pairs(job: Job) -> Work[Passage, list[Judged]]:
    passages, stock = Passages(job.source, job.passage_words, job.settings.seed), checks.StockPhrases()

    def row_of(passage: Passage, *turns: str) -> Row:
        return Row(
            conversation(*turns), job.task.category, passage.document["year"], passage.source, job.generator
        )

    def judge(passage: Passage, question: str, answer: str) -> Judged:
        row = row_of(passage, question, answer)
        if answer.rstrip('"”’)')[-1:] not in (".", "!", "?"):
            return row, Rejection("cut off", answer)
        if checks.needs_the_passage(question) or checks.needs_the_passage(answer, opens=False):
            return row, Rejection(checks.UNSEEN, question)
        grounded = checks.share_within(answer, passage.text) >= GROUNDED_SHARE
        return row, None if grounded else Rejection("not in the passage", answer)

    def write(passage: Passage) -> list[Judged]:
        found = job.ask(passage.fields, checks.labelled_pairs, whole=False)
        return [judge(passage, *pair) for pair in found]

    def collect(passage: Passage, judged: list[Judged] | RejectedError) -> list[Judged]:
        if isinstance(judged, RejectedError):
            return [rejected(row_of(passage), judged)]
        return [(row, fault) if fault else _unless_stock(row, stock) for row, fault in judged]

    return Work(islice(passages, job.count), min(job.count, len(passages)), write, collect)


def growth(job: Job) -> Work[int, list[str]]:
    seeds, stock = _seed_questions(job.source), checks.StockPhrases()
    known = {tuple(checks.words_of(seed)) for seed in seeds}

    def shown(number: int) -> str:
        return "\n".join(Random(f"{job.settings.seed} {number}").sample(seeds, min(SEEDS_SHOWN, len(seeds))))

    def new_question(reply: str) -> str:
        question = checks.bare(reply.partition("\n")[0])
        if question[-1:] not in ("?", "."):
            raise RejectedError("not a question")
        if tuple(checks.words_of(question)) in known:
            raise RejectedError("repeats a seed")
        if checks.needs_the_passage(question, opens=False):
            raise RejectedError(checks.UNSEEN)
        return question

    def answer(reply: str) -> str:
        checks.require_no_loop(reply)
        return reply

    def write(number: int) -> list[str]:
        question = job.ask({"seeds": shown(number), "question": ""}, new_question, key=number)
        return [question, job.ask({"seeds": "", "question": question}, answer, prompt=job.task.answer)]

    def collect(number: int, turns: list[str] | RejectedError) -> Iterator[Judged]:
        source = Source(job.source.name, passage=shown(number))
        messages = [] if isinstance(turns, RejectedError) else conversation(*turns)
        row = Row(messages, job.task.category, None, source, job.generator)
        yield rejected(row, turns) if isinstance(turns, RejectedError) else _unless_stock(row, stock)

    return Work(range(job.count), job.count, write, collect)


def _seed_questions(path: Path) -> list[str]:
    """One on each line of a text file, or the first of each conversation in chat data."""
    is_list = path.suffix.lower() in (".txt", ".md", "")
    lines = decode(path.read_bytes()).splitlines() if is_list else (row.prompts[0] for row in read_rows(path))
    if seeds := list(dict.fromkeys(filter(None, (" ".join(line.split()) for line in lines)))):
        return seeds
    raise UserError(f"{path} holds no seed question. Write one on each line.")
