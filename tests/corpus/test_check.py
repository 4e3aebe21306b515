import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erstwhile.corpus.check import check_file
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.era.settings import EraSettings
from erstwhile.errors import UserError

OLD, LATER = "I rode to the town, and dined with my aunt.", "I saw it on the television last night."


def chat(answer):
    turns = [{"role": "user", "content": "What did you do?"}, {"role": "assistant", "content": answer}]
    return {"messages": turns, "source": "https://www.example.org/chats"}


ROWS = [chat(OLD), chat(f"{OLD}\n\n{LATER}"), chat(OLD)]


def write_lines(path):
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS))


@pytest.mark.parametrize(
    ("name", "write", "place"),
    [
        ("chat.jsonl", write_lines, "line 2"),
        ("chat.json", lambda path: path.write_text(json.dumps(ROWS, indent=1)), "item 2"),
        ("chat.parquet", lambda path: pq.write_table(pa.Table.from_pylist(ROWS), path), "row 2"),
    ],
)
def test_a_turn_of_a_chat_is_marked_and_the_other_rows_are_kept(tmp_path, name, write, place):
    write(tmp_path / name)
    report = check_file(tmp_path / name, 1899, out=tmp_path / "kept.jsonl")
    (found,) = report.findings
    assert (found.place, found.field, found.line, found.not_before) == (place, "messages[1].content", 3, 1900)
    assert "«television»" in found.text
    assert (report.items, report.flagged) == (3, 1)
    assert [json.loads(row) for row in (tmp_path / "kept.jsonl").read_text().splitlines()] == ROWS[::2]


def test_a_table_is_checked_in_every_column(tmp_path):
    (tmp_path / "pairs.csv").write_text(f'Question;Answer\nWhere?;"{OLD}"\n\nWhat?;{LATER}\n')
    report = check_file(tmp_path / "pairs.csv", 1899, out=tmp_path / "kept.jsonl")
    assert [(found.place, found.field) for found in report.findings] == [("line 4", "Answer")]
    assert json.loads((tmp_path / "kept.jsonl").read_text()) == {"Question": "Where?", "Answer": OLD}


@pytest.mark.parametrize(
    "rows", [["Who ruled?,Adolf Hitler", f'Where?,"{OLD}"'], [f'Where?,"{OLD}"', "A,Nylon"]]
)
def test_a_short_row_is_not_taken_for_a_header(tmp_path, rows):
    (tmp_path / "pairs.csv").write_text("\n".join(rows))
    report = check_file(tmp_path / "pairs.csv", 1899, out=tmp_path / "kept.jsonl")
    assert (report.items, report.flagged) == (2, 1)
    assert json.loads((tmp_path / "kept.jsonl").read_text()) == {"column 1": "Where?", "column 2": OLD}


def test_the_tier_rule_marks_whole_rows(tmp_path):
    write_lines(tmp_path / "chat.jsonl")
    (found,) = check_file(tmp_path / "chat.jsonl", 1899, EraSettings(rule="tiers")).findings
    assert (found.place, found.not_before) == ("line 2", 1900)


def test_the_input_is_never_overwritten(tmp_path):
    write_lines(path := tmp_path / "chat.jsonl")
    with pytest.raises(UserError, match="Choose another --out"):
        check_file(path, 1899, out=path, overwrite=True)


def test_the_command_gives_lines_of_a_text(tmp_path, erstwhile):
    (tmp_path / "book.txt").write_text(f"{OLD}\n\n{OLD}\n\nIt was\nreprinted 1956.\n\n{OLD}\n")
    done = erstwhile("check", tmp_path / "book.txt", "--cutoff", 1899, "--strict", fails=True)
    assert "book.txt:6: the year 1956" in done.stdout
    result = json.loads(erstwhile("check", tmp_path / "book.txt", "--cutoff", 1956, "--json").stdout)
    assert (result["items"], result["findings"]) == (1, [])


def test_compressed_chat_files_are_read_alone_and_in_folders(tmp_path):
    write_lines(plain := tmp_path / "chat.jsonl")
    (tmp_path / "chat.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    for path, place in ((tmp_path / "chat.jsonl.gz", "line 2"), (tmp_path, "chat.jsonl.gz, line 2")):
        (found,) = check_file(path, 1899).findings
        assert found.place.endswith(place)
        assert found.field == "messages[1].content"


def test_the_settings_for_reading_count(tmp_path, erstwhile):
    (path := tmp_path / "pairs.csv").write_text(f'body,note\n"Да. {OLD}",{LATER}\n', encoding="cp1251")
    settings = ["--set", "read.encoding=cp1251", "--set", "read.columns.text=Body"]
    erstwhile("check", path, "--cutoff", 1899, "--strict", "--out", tmp_path / "kept.jsonl", *settings)
    assert json.loads((tmp_path / "kept.jsonl").read_bytes())["body"].startswith("Да")
    with pytest.raises(UserError, match="no 'story' column"):
        check_file(path, 1899, read=ReadSettings(columns={"text": "story"}))
