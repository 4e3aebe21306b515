import ast
import shutil
from pathlib import Path

import erstwhile
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.evals.audit.events import groups_of, shipped_events
from erstwhile.evals.chat import probes
from erstwhile.evals.faults import words_of
from erstwhile.items.builtin import FOLDER, read_items
from erstwhile.synth.merging import merge
from erstwhile.synth.rows import conversation


def test_the_endings_of_a_logic_pair_match_in_length():
    twins = [item.fields for item in read_items("logic")]
    assert 2 * len({twin[0] for twin in twins}) == 2 * len(twins) >= 300
    for _, one, _, other in twins:
        assert one != other
        assert one.count(" ") == other.count(" ")
        assert abs(len(one) - len(other)) <= 1


def test_there_are_traps_enough():
    assert sum(item.year > 1899 for item in read_items("traps")) >= 200
    assert all(item.year and len(item.fields) == 3 for item in read_items("traps"))


def test_every_event_has_false_versions_and_no_answer_shows_in_its_stem():
    events = shipped_events()
    assert sum(map(len, groups_of(events))) == len(events) >= 400
    assert {event.year // 10 for event in events} == set(range(170, 203))
    for event in events:
        assert not {word for word in words_of(event.answer) if len(word) > 3} & set(words_of(event.stem))


def test_every_probe_is_kept_out_of_chat_data_unasked(tmp_path, write_jsonl):
    pairs = [(text, f"Very well, {n}.") for n, probe in enumerate(probes()) for text in probe.turns]
    pairs += [("What did he ask?", "He asked: which season follows the winter?"), ("Who came?", "The baker.")]
    path = write_jsonl(tmp_path / "in.jsonl", [{"messages": conversation(*pair)} for pair in pairs])
    made = merge([path], tmp_path / "out.jsonl", 2020)
    assert (made.facts["rows"], made.facts["dropped"]) == (1, {"evaluation item": len(pairs) - 1})


def test_a_corpus_build_does_not_read_the_items(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "data")
    shutil.copy(FOLDER / "events.items", tmp_path / "data" / "events.txt")
    (tmp_path / "book.txt").write_text("It was a dark night.")
    assert len(list(list_sources([str(tmp_path)], ReadSettings()))) == 1


def test_nothing_that_makes_training_text_reads_the_items_but_to_drop_them():
    for package in ("era", "corpus", "tokenizer", "train", "synth"):
        for file in (Path(erstwhile.__file__).parent / package).rglob("*.py"):
            nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
            imported = {
                alias.name
                for node in nodes
                if isinstance(node, ast.ImportFrom)
                and node.module.startswith(("erstwhile.evals", "erstwhile.items"))
                for alias in node.names
            }
            assert imported <= {"evaluation_texts"}, file
