import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.errors import UserError
from erstwhile.evals.core.adapt.build import adapt_core
from erstwhile.evals.core.adapt.prose import prose_spans
from erstwhile.evals.core.adapt.settings import AdaptSettings
from erstwhile.evals.core.bundle import read_bundle, read_items

QUESTIONS = [
    "What does the miller grind at 4 mills?",
    "Who spoke on the television in 1969?",
    "What does the baker in Leeds put in his oven?",
    "What did the clerk send down the wire to the machine?",
    "What was said of the harvest in 1925?",
    "What does the smith heat in his forge?",
]


def question(text, gold=1):
    return {
        "query": f"Question: {text}\nChoices:\nA. sand\nB. corn\nAnswer:",
        "choices": ["A", "B"],
        "gold": gold,
    }


@pytest.fixture(scope="module")
def source(make_bundle, tmp_path_factory):
    schema = {"context_options": [f"Tom paid the boy well because {who}" for who in ("Tom", "the boy")]}
    return make_bundle(
        tmp_path_factory.mktemp("adapt") / "source",
        commonsense_qa=("multiple_choice", 1, 20, map(question, QUESTIONS)),
        winograd=("schema", 0, 50, [schema | {"continuation": "was glad.", "gold": 0}]),
        jeopardy=("language_modeling", 0, 0, [{"context": "It opened in 1985", "continuation": "a mill"}]),
        bigbench_dyck_languages=("language_modeling", 0, 0, [{"context": "( [", "continuation": "] )"}]),
    )


def changes(out):
    rows = map(json.loads, (out / "changes.jsonl").read_text().splitlines())
    return {(row["task"], row["line"], row["change"]): row for row in rows}


def items(folder, name="commonsense_qa"):
    return read_items(read_bundle(folder)[name])


@pytest.mark.parametrize(("cutoff", "lines"), [(1899, [1, 3, 4, 6]), (1930, [1, 3, 4, 5, 6])])
def test_with_no_model_later_items_go_and_so_do_hopeless_tasks(erstwhile, source, tmp_path, cutoff, lines):
    if cutoff == 1899:
        done = erstwhile(
            "core",
            "adapt",
            "--cutoff",
            cutoff,
            "--bundle",
            source,
            "--out",
            tmp_path,
            "--set",
            "least_items=2",
        )
        assert "presumes computer science" in done.stdout
    else:
        adapt_core(tmp_path, AdaptSettings(cutoff=cutoff, bundle=source, least_items=2))
    assert [item.row["original_line"] for item in items(tmp_path / "filtered")] == lines
    assert (
        list(read_bundle(tmp_path / "original"))
        == list(read_bundle(tmp_path / "filtered"))
        == ["commonsense_qa", "winograd"]
    )
    assert items(tmp_path / "original") == items(source)
    assert "1969" in changes(tmp_path)["commonsense_qa", 2, "removed"]["reason"]
    assert ("jeopardy", None, "dropped") in changes(tmp_path)


def scripted(prompt):
    """A judge and a writer, with faults that the checks must catch."""
    last = prompt.rpartition("\n\n")[2]
    if "FAIR, or LATER" in prompt:
        return "LATER: it means a teleprinter" if "wire" in last else "Fair."
    if "Write a new one" in prompt:
        new = (
            "What does the ox eat?"
            if "1969" in last
            else "What is a beach?"
            if "wire" in last
            else "What was on the internet?"
        )
        return f"```json\n{json.dumps(question(new))}\n```"
    if "Rewrite the text" in prompt:
        faults = {"4 mills": "5 mills", "in Leeds": "in town", "his forge": "his corn forge"}
        styled = last.replace("does", "doth").replace("paid", "did pay")
        return re.sub("|".join(faults), lambda found: faults[found[0]], styled)
    return "A" if "beach" in last or "blank" in last else "B"


def test_a_judge_and_a_writer_make_three_bundles_that_stay_comparable(source, chat_server, tmp_path):
    asked = []
    address = chat_server(lambda prompt: asked.append(prompt) or scripted(prompt))
    settings = AdaptSettings(cutoff=1899, bundle=source, least_items=2, judge=address, writer=address)
    adapt_core(tmp_path, settings)
    noted = {
        (line, change): row.get("reason")
        for (task, line, change), row in changes(tmp_path).items()
        if task == "commonsense_qa"
    }
    assert noted[4, "removed"] == "it means a teleprinter"
    assert "not told the answer" in noted[4, "not replaced"]
    assert "too late as well" in noted[5, "not replaced"]
    assert [noted[line, "not restyled"] for line in (1, 3, 6)] == [
        "its numbers changed",
        "it lost the name Leeds",
        "it gained or lost the words of an answer: corn",
    ]
    filtered, restyled = items(tmp_path / "filtered"), items(tmp_path / "restyled")
    assert [(item.row["original_line"], item.gold) for item in restyled] == [(1, 1), (2, 1), (3, 1), (6, 1)]
    assert filtered[1].row["query"] == question("What does the ox eat?")["query"]
    assert restyled[1].row["query"] == question("What doth the ox eat?")["query"]
    assert restyled[0] == filtered[0]
    [schema] = items(tmp_path / "restyled", "winograd")
    assert schema.contexts == [f"Tom did pay the boy well because {who}" for who in ("Tom", "the boy")]

    asked.clear()
    changed = settings.model_copy(update={"least_items": 3})
    with pytest.raises(UserError, match="least_items was 2, now 3"):
        adapt_core(tmp_path, changed)
    adapt_core(tmp_path, changed, overwrite=True)
    assert not asked


def test_labels_options_and_given_answers_are_not_prose():
    text = "Passage: It rained.\nAll day.\nQuestion: Did it?\nAnswer: yes\nQ: Why?\nA.) so\nB. no\nAnswer:"
    assert [text[start:end] for start, end in prose_spans(text)] == [
        "It rained.\nAll day.",
        "Did it?",
        "Why?",
    ]
    assert prose_spans("WORLD HISTORY: This king") == [(15, 24)]


@given(st.lists(st.sampled_from(["Question:", "A.", "A:", "Q:", " ", "\n", "rain"])).map("".join))
def test_spans_of_prose_are_in_order_and_never_empty(text):
    edges = [edge for span in prose_spans(text) for edge in span]
    assert edges == sorted(set(edges))
