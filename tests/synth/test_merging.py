import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erstwhile.artifacts import OutOfDateError, Vintage
from erstwhile.errors import UserError
from erstwhile.synth.datasets import dropped_path, provenance, write_rows
from erstwhile.synth.importing import read_rows
from erstwhile.synth.merging import merge, roleplay_in
from erstwhile.synth.rows import LATER, Row, Source, conversation
from erstwhile.synth.settings import ChatSettings, ScreenSettings

ASKED, SAID = "Where do swallows go, in winter?", "They fly to the south."
TURNS = conversation(ASKED, SAID)
LAYOUTS = [
    {"messages": TURNS},
    {"conversations": [{"from": "human", "value": ASKED}, {"from": "gpt", "value": SAID}]},
    {"instruction": ASKED, "input": "", "output": SAID},
    {"Question": ASKED.replace(" ", "\xa0"), "Answer": SAID, "Grade": "n/a"},
    {"prompt": TURNS[:1], "completion": TURNS[1:]},
    {"messages": [{"role": "User", "content": [{"type": "text", "text": ASKED}]}, TURNS[1], TURNS[0]]},
    {"conversation": [{"human": ASKED, "assistant": SAID}]},
    {"dialog": [ASKED, SAID]},
]


def chat(*turns, **fields):
    return {"messages": conversation(*turns), **fields}


def rules(out):
    return [json.loads(line)["rule"] for line in dropped_path(out).read_text("utf-8").splitlines()]


def test_every_layout_reads_the_same(tmp_path, write_jsonl):
    rows = read_rows(write_jsonl(tmp_path / "mixed.jsonl", LAYOUTS))
    assert [row.messages for row in rows] == [TURNS] * len(LAYOUTS)


def write_table(path):
    with path.open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [["Birds"], [], ["ANSWER", "Question "], [SAID, ASKED], ["", ""]]
        )


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.json", lambda path: path.write_text(json.dumps(LAYOUTS[1:2], indent=1))),
        ("a.json", lambda path: path.write_text(json.dumps({"data": LAYOUTS[2:3]}))),
        ("a.jsonl.gz", lambda path: path.write_bytes(gzip.compress(json.dumps(LAYOUTS[0]).encode()))),
        ("a.parquet", lambda path: pq.write_table(pa.Table.from_pylist(LAYOUTS[:1]), path)),
        ("a.csv", write_table),
    ],
)
def test_every_container_reads_the_same(tmp_path, name, write):
    write(tmp_path / name)
    assert [row.messages for row in read_rows(tmp_path / name)] == [TURNS]


def test_alpaca_s_input_joins_its_instruction(tmp_path, write_jsonl):
    record = {"system": "Be brief.", "instruction": "Spell it.", "input": "Cat", "output": 3}
    [row] = read_rows(write_jsonl(tmp_path / "a.jsonl", [record]))
    assert [turn["content"] for turn in row.messages] == ["Be brief.", "Spell it.\n\nCat", "3"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"text": "A book."}, "holds no conversation, only text"),
        ({"messages": "hello"}, "not a list"),
        ({"messages": [{"content": "hello"}]}, "who speaks"),
        (chat(ASKED, SAID, year="soon"), "its year"),
        (chat(ASKED, SAID, grade=120), "its grade"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(tmp_path, write_jsonl, bad, message):
    path = write_jsonl(tmp_path / "a.jsonl", [LAYOUTS[0], bad])
    with pytest.raises(UserError, match=f"a.jsonl, line 2: .*{message}"):
        merge([path], tmp_path / "out.jsonl", 1899)
    assert list(tmp_path.iterdir()) == [path]


def test_each_dropped_row_keeps_its_reason(tmp_path, write_jsonl):
    (tmp_path / "exam.txt").write_text("How many legs has a spider?\nWho rang?\n")
    faults = {
        "duplicate": {"system": "Be kind.", "question": ASKED.upper().replace(",", ""), "answer": SAID},
        "anachronism": chat("What did you see?", "I saw it on the television."),
        "after the cutoff": chat("Who came?", "The baker.", year="c. 1905"),
        "role-play": chat("Pretend you are a pirate.", "Ahoy."),
        "evaluation item": chat("Pray, how many legs has a spider, sir", "Eight."),
        "no conversation": chat("Who came?", " "),
    }
    sound = [
        chat("What is television?", "I have never heard of it.", category=LATER),
        chat("Who rang the bell?", "The sexton."),
    ]
    more = [
        chat("Is television good?", "Yes."),
        chat("What?", "Television.", category=LATER),
        chat("who rang", "I."),
    ]
    path = write_jsonl(tmp_path / "a.jsonl", [LAYOUTS[0], *faults.values(), *more, *sound])
    made = merge(
        [path], out := tmp_path / "out.jsonl", 1899, ChatSettings(evaluation=[tmp_path / "exam.txt"])
    )
    assert rules(out) == [*faults, "anachronism", "anachronism", "evaluation item"]
    assert [row.messages for row in read_rows(out)] == [TURNS, *(row["messages"] for row in sound)]
    assert made.vintage == Vintage(cutoff=1899, verified=False)


@pytest.mark.parametrize(
    ("role", "text", "is_roleplay"),
    [
        ("system", "You are Archimedes of Syracuse.", True),
        ("system", "You are a weary innkeeper in a country town.", True),
        ("user", "Act as my butler.", True),
        ("assistant", "*bows low and smiles* Welcome.", True),
        ("system", "You are a helpful assistant.", False),
        ("user", "Why does salt act as a preservative?", False),
        ("user", "How do the two differ in character?", False),
        ("assistant", "*Ivanhoe* is a novel.", False),
    ],
)
def test_roleplay(role, text, is_roleplay):
    assert bool(roleplay_in(Row([{"role": role, "content": text}]))) == is_roleplay


def ours(out, cutoff=1899, **options):
    row = Row(TURNS, "knowledge", 1850, Source("birds.txt", "Birds", 7, "Q. Where?"), "extract qa", 91.5)
    vintage = Vintage(cutoff=cutoff, verified=True)
    write_rows(out, [row], vintage=vintage, settings={}, inputs={}, screening=ScreenSettings(), **options)
    return row


def test_the_cutoff_and_every_field_travel_through_a_merge(tmp_path):
    row = ours(path := tmp_path / "a.jsonl")
    assert merge([path], tmp_path / "b.jsonl").vintage == Vintage(cutoff=1899, verified=True)
    assert list(read_rows(tmp_path / "b.jsonl")) == [row]
    with pytest.raises(UserError, match=r"merge\.allow_later"):
        merge([path], tmp_path / "c.jsonl", 1860)
    made = merge([path], tmp_path / "c.jsonl", 1860, ChatSettings(merge={"allow_later": True}))
    assert made.vintage.later_inputs == ("a.jsonl (cutoff 1899)",)


def test_an_output_is_reused_and_never_replaced_unasked(tmp_path):
    ours(path := tmp_path / "a.jsonl")
    stamp = path.stat().st_mtime_ns
    ours(path)
    assert path.stat().st_mtime_ns == stamp
    with pytest.raises(OutOfDateError, match="now cutoff 1900"):
        ours(path, 1900)
    path.write_text(path.read_text().replace("south", "moon"))
    assert not provenance(path)[0].verified
    with pytest.raises(OutOfDateError, match="edited"):
        ours(path)
    ours(path, overwrite=True)
    assert provenance(path)[0].verified
    with pytest.raises(UserError, match="one of the inputs"):
        merge([path], path, overwrite=True)
