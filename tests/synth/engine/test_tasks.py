import json
import re
from collections import Counter
from itertools import pairwise

import pytest

from erstwhile.artifacts import Vintage
from erstwhile.corpus.store import Corpus
from erstwhile.corpus.texts import open_texts
from erstwhile.errors import UserError
from erstwhile.synth.engine import checks
from erstwhile.synth.engine.caller import RejectedError
from erstwhile.synth.engine.passages import Passages
from erstwhile.synth.engine.running import synthesize
from erstwhile.synth.engine.settings import SynthSettings
from erstwhile.synth.engine.task import built_in, load_task
from erstwhile.synth.rows import conversation

LATER = "The astronauts watched television and sent email over the Internet in 1997."


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def long_words(text):
    return re.findall(r"\b[a-z]{8,}\b", text)


@pytest.fixture
def run(server, tmp_path):
    """The kept rows, and how many each rule dropped."""

    def run(task, source, reply, check=None, **settings):
        server.reply, out = reply, tmp_path / "out.jsonl"
        made = synthesize(
            task, source, server.address, out, SynthSettings(**settings), check=check, overwrite=True
        )
        run.vintage = made.manifest.vintage
        return lines(out), made.manifest.facts["dropped"]

    return run


@pytest.fixture(scope="module")
def works(old_corpus):
    return {row["id"]: row for row in Corpus(old_corpus).table().to_pylist()}


def test_passages_cover_the_training_works_once_and_no_held_out_one(old_corpus, works):
    passages = sorted(Passages(old_corpus, 50, 3), key=lambda each: (each.document["id"], each.offset))
    texts = dict.fromkeys(works, "")
    for passage in passages:
        texts[passage.document["id"]] += passage.text
    assert any(work["split"] == "heldout" for work in works.values())
    for name, work in works.items():
        assert "".join(texts[name].split()) == "".join(work["text"].split()) * (work["split"] == "train")


def test_grounded_answers_are_the_books_words_in_many_categories_and_turns(run, old_corpus, works):
    def question(prompt):
        words = long_words(prompt.rpartition("Answer: ")[2])
        return f'Question: "Why is {words[0]} thought {words[1]}?"' if len(words) > 1 else "No."

    rows, _ = run("grounded", old_corpus, question, count=90)
    assert len(rows) > 75
    assert len({row["category"] for row in rows}) >= 6
    assert sum(len(row["messages"]) > 2 for row in rows) / len(rows) == pytest.approx(1 / 3, abs=0.06)
    for row in rows:
        work = works[row["source"]["id"]]
        assert (work["split"], work["year"]) == ("train", row["year"])
        assert all(turn["content"] in work["text"] for turn in row["messages"][1::2])
        assert row["messages"][0]["content"].startswith("Why is")
    assert run.vintage == Vintage(cutoff=1830, verified=True, modern_model=True, synthetic=True)


def test_a_stock_opening_is_kept_only_a_few_times(run, old_corpus):
    rows, dropped = run(
        "grounded", old_corpus, lambda text: f"What can one say of {long_words(text)[0]}?", count=20
    )
    assert len(rows) == 3
    assert dropped["stock phrasing"] >= 15


@pytest.mark.parametrize(
    ("question", "needs"),
    [
        ("What was the nationality and age of the captain of the corsair?", True),
        ("What error does the writer discover in the note from the Insurance Society?", True),
        ("According to the passage, why do tides rise?", True),
        ("Why does he refuse to sail?", True),
        ("Why does the old man weep?", True),
        ("What kind of engine is described?", True),
        ("What is the cause of the tides?", False),
        ("What was the cure, as given in 1857, for the staggers in cattle?", False),
        ("Who was the author of Waverley?", False),
        ("Why did Cromwell dismiss his parliament?", False),
        ("Why do swallows leave their nests in autumn?", False),
    ],
)
def test_a_question_that_needs_the_unseen_passage_is_known(question, needs):
    assert checks.needs_the_passage(question) == needs


def test_pairs_must_stand_in_their_chunk(run, old_corpus):
    def pairs(text):
        first, second, third = long_words(text)[:3]
        return (
            f"1. **Question:** Is {first} needful?\n**Answer:** It is {second} and {third}.\n"
            "Q: Do whales sing?\nA: Walruses yodel beautifully.\n"
            "Q2. What does the text say?\nA2. Much.\nQ: Is it?\nA: It"
        )

    rows, dropped = run("pairs", old_corpus, pairs, count=3)
    assert len(rows) == 3
    assert dropped == {"not in the passage": 3, checks.UNSEEN: 3, "cut off": 3}


def test_growth_makes_new_questions_and_no_later_answer_passes(run, tmp_path):
    seeds, new = tmp_path / "seeds.txt", iter(["Why is ice cold?", "How is ink made?", "What flies highest?"])
    seeds.write_bytes(b"\xef\xbb\xbfWhy is ice cold?\r\n\r\nWho keeps the gate?\r\n")
    answers = {"How is ink made?": "Of oak galls and copperas.", "What flies highest?": LATER}
    with pytest.raises(UserError, match="--cutoff"):
        run("grow", seeds, str)
    calls = {"attempts": 1, "concurrency": 1}
    rows, dropped = run(
        "grow", seeds, lambda text: answers.get(text) or next(new), count=3, cutoff=1850, calls=calls
    )
    assert [row["messages"] for row in rows] == [
        conversation("How is ink made?", "Of oak galls and copperas.")
    ]
    assert dropped == {"repeats a seed": 1, "anachronism": 1}


def test_restyling_keeps_the_figures_or_drops_the_row(run, write_jsonl, tmp_path):
    modern = [{"instruction": "How many eggs?", "output": f"Just {n} eggs."} for n in (3, 12)]
    source = write_jsonl(tmp_path / "modern.jsonl", modern)
    rows, dropped = run(
        "restyle", source, lambda text: text[8:].replace("Just", "But").replace("12", "20"), cutoff=1850
    )
    assert [row["messages"] for row in rows] == [conversation("How many eggs?", "But 3 eggs.")]
    assert dropped == {"changes a number": 1}
    assert (run.vintage.verified, run.vintage.modern_model) == (False, True)


def test_enriching_keeps_the_books_pair_where_the_model_fails(run, write_jsonl, tmp_path):
    terse = [
        {"q": "Capital of Spain?", "a": "Madrid.", "heldout": True},
        {"q": "Capital of Peru?", "a": "Lima."},
    ]
    reply = "Question: What is the capital of Spain?\nAnswer: The capital is Madrid."
    rows, _ = run("enrich", write_jsonl(tmp_path / "terse.jsonl", terse), lambda _: reply, cutoff=1850)
    assert [(row["messages"][1]["content"], row["heldout"]) for row in rows] == [
        ("The capital is Madrid.", True),
        ("Lima.", False),
    ]


def test_grading_subtracts_the_faults_of_each_rows_category(run, write_jsonl, tmp_path):
    verdicts = {
        "a": "Faults: none",
        "b": "Faults: Bare, eventless.",
        "c": "faults: bare and eventless",
        "d": "Fine!",
    }
    verdicts["e"] = "<think>Faults: none?</think>Faults: unrelated, anachronism, false"
    given = [{"q": name, "a": "So.", "category": "narrative" if name == "c" else "x"} for name in verdicts]
    rows, dropped = run(
        "grade", write_jsonl(tmp_path / "rows.jsonl", given), lambda text: verdicts[text[6]], min_grade=1
    )
    assert [row["grade"] for row in rows] == [100, 75, 60]
    assert dropped == {"not in the form asked for": 1, "graded too low": 1}
    assert not run.vintage.modern_model


def test_graded_documents_can_be_trained_on(run, old_corpus, works, tmp_path):
    rows, dropped = run(
        "quality", old_corpus, lambda text: f"Score: {len(text) % 2 * 5}", count=12, min_grade=50
    )
    assert len(rows) + dropped["graded too low"] == 12
    assert all(row["grade"] > 50 and row["text"] == works[row["id"]]["text"] for row in rows)
    texts = open_texts(tmp_path / "out.jsonl")
    assert (texts.vintage, texts.holds_heldout_of) == (Vintage(cutoff=1830, verified=True), None)


@pytest.mark.parametrize(("task", "declared"), [("story", None), ("complete", 1830)])
def test_new_texts_become_a_marked_corpus_that_names_its_parents(
    server, old_corpus, works, tmp_path, task, declared
):
    prose = max(works.values(), key=lambda work: len(work["text"]))["text"].split(". ")
    texts = iter([LATER * 9, *(f" {a}. {b}. And so" for a, b in pairwise(prose[::3]) if len(a + b) > 400)])
    server.reply = lambda _: next(texts)
    settings = SynthSettings(count=6, calls={"model_cutoff": declared, "attempts": 1})
    synthesize(task, old_corpus, server.address, tmp_path / "new", settings)
    corpus = Corpus(tmp_path / "new")
    assert corpus.manifest.vintage == Vintage(
        cutoff=1830, verified=True, modern_model=not declared, synthetic=True
    )
    documents = corpus.table().to_pylist()
    assert Counter(each["split"] for each in documents) == {"train": 5}
    assert all(each["text"].endswith(".") for each in documents)
    for written in lines(tmp_path / "new.texts.jsonl"):
        parent, offset = works[written["parent"]], int(written["id"].rpartition("@")[2])
        assert parent["split"] == "train"
        assert parent["text"].encode()[offset:].decode().startswith(written["parent_passage"])
        assert written["id"] in {each["id"] for each in documents}


def test_a_user_adds_a_task_with_a_prompt_file_and_a_check(run, server, write_jsonl, tmp_path):
    def no_cats(reply):
        if "CAT" in reply:
            raise RejectedError("a cat")

    task = tmp_path / "shout.toml"
    task.write_text('method = "restyle"\n[prompt]\ntext = "$text"\n[prompt.check.forbid]\n"a dog" = "DOG"\n')
    source = write_jsonl(
        tmp_path / "rows.jsonl", [{"q": "Which?", "a": each} for each in ("$text", "dog", "cat")]
    )
    rows, dropped = run(task, source, str.upper, no_cats, cutoff=1850)
    assert (rows[0]["messages"], rows[0]["generator"]) == (
        conversation("WHICH?", "$TEXT"),
        "import; shout by scribe",
    )
    assert dropped == {"a dog": 1, "a cat": 1}
    task.write_text(task.read_text().replace("$text", "$txet"))
    with pytest.raises(UserError, match=r"shout.toml.*no field \$txet"):
        load_task(task)


@pytest.mark.parametrize("name", built_in())
def test_a_built_in_tasks_examples_pass_its_own_check(name):
    task = load_task(name)
    assert task.description
    for prompt in filter(None, (task.prompt, task.answer)):
        assert not any(prompt.check.fault(example["reply"]) for example in prompt.examples)
