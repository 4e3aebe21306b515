import gzip
import json
import os
import pickle

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from erstwhile.errors import UserError

ROWS = [{"text": f"Row {n} of Zoöl.\n" * (n % 9), "year": 1800 + n % 99} for n in range(30_000)]


def test_a_missing_path_and_an_empty_folder_say_what_to_do(reading, folder, tmp_path):
    with pytest.raises(UserError, match=r"absent does not exist\. Check the spelling"):
        reading(tmp_path / "absent")
    with pytest.raises(UserError, match=f"{tmp_path} is empty. Put there"):
        reading(tmp_path)
    with pytest.raises(UserError, match=r"holds no text, only \.docx \(1\)"):
        reading(folder({"book.docx": b"PK"}))


def test_hidden_files_outputs_and_readmes_are_not_text(reading, folder):
    others = {
        "README.md": "R",
        "._a.txt": "H",
        ".git/b.txt": "G",
        "out/erstwhile.json": "{}",
        "out/c.txt": "C",
    }
    root = folder({"a.txt": "A."} | others)
    (root / "loop").symlink_to(root)
    assert reading(root).only.id == "a.txt"


def test_a_pattern_is_expanded(reading, folder):
    assert list(reading(folder({"a/x.txt": "X", "b/y.txt": "Y", "b/z.md": "Z"}) / "*/*.txt").years) == [
        "a/x.txt",
        "b/y.txt",
    ]


def test_only_the_stamps_of_what_changed_change(reading, folder):
    def changed(files):
        before = {unit.label: unit.stamp for unit in reading(root).units}
        return [unit.label for unit in reading(folder(files)).units if before[unit.label] != unit.stamp]

    root = folder({"a.txt": "A.", "b_djvu.txt": "B.", "manifest.csv": "file,year\na.txt,1850"})
    assert changed({}) == []
    assert changed({"manifest.csv": "file,year\na.txt,1851"}) == ["a.txt"]
    assert changed({"b_meta.xml": "<metadata/>"}) == ["b_djvu.txt"]
    assert changed({"a.txt": "Longer."}) == ["a.txt"]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows.jsonl.gz", "rows.csv", "rows.parquet"])
def test_a_split_file_gives_the_same_documents(reading, tmp_path, name):
    path, lines = tmp_path / name, "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(ROWS), path, row_group_size=11_000)
    elif name.endswith("csv"):
        path.write_bytes(
            ("text,year\n" + "".join(f'"{row["text"]}",{row["year"]}\n' for row in ROWS)).encode()
        )
    else:
        path.write_bytes(gzip.compress(lines, 1) if name.endswith("gz") else lines)
    whole, split = reading(path), reading(path, unit_mb=0.02)
    assert len(whole.units) == 1 < len(split.units)
    assert pickle.loads(pickle.dumps(split.units)) == split.units
    assert [document.text for document in whole.documents] == [row["text"] for row in ROWS]
    assert sorted(split.documents, key=lambda d: d.id) == sorted(whole.documents, key=lambda d: d.id)


def test_a_fault_deep_in_a_split_file_has_its_true_line(reading, folder):
    root = folder({"rows.jsonl": '{"text": "Row."}\n' * 900 + "oops\n" + '{"text": "Row."}\n' * 99})
    result = reading(root, unit_mb=0.001)
    assert len(result.documents) == 999
    assert [failure.partition(":")[0] for failure in result.failures] == [f"{root}/rows.jsonl, line 901"]


def test_each_piece_of_a_huge_text_has_the_year_of_its_title_page(reading, folder):
    text = "A BOOK\n\nCopyright 1912\n\n" + "A line of it.\n" * 1000
    result = reading(folder({"book_1900.txt": text}), unit_mb=0.002)
    assert len(result.years) > 2
    assert set(result.years.values()) == {1912}
    assert "".join(document.text for document in result.documents) == text


def test_an_fsspec_address_is_read_like_a_folder(reading):
    fsspec.filesystem("memory").pipe({"/shelf/a.txt": b"A.", "/shelf/manifest.csv": b"file,year\na.txt,1850"})
    assert reading("memory://shelf").years == {"a.txt": 1850}
    with pytest.raises(UserError, match="could not be read"):
        reading("memory://absent")


@pytest.mark.parametrize(
    ("name", "year"),
    [
        ("Mill_1850.txt", 1850),
        ("1850.txt", 1850),
        ("PA1850.txt", 1850),
        ("courier_18500512_0001.txt", 1850),
        ("courier-1850-05-12.txt", 1850),
        ("letters 1850-1915.txt", 1915),
        ("mill_1850_scanned_2019.txt", 1850),
        ("1850/mill.txt", 1850),
        ("after_1850/mill.txt", None),
        ("pg1850.txt", None),
        ("The_War_of_1812.txt", None),
        ("jstor-101850.txt", None),
        ("page_1850.txt", None),
        ("a3f1850c9.txt", None),
    ],
)
def test_years_in_names(reading, folder, name, year):
    assert reading(folder({name: "Text."})).year == year


def test_a_folder_above_the_source_dates_nothing(reading, folder):
    root = folder({"1899/books/mill.txt": "Text.", "1899/books/1850/ford.txt": "Text."})
    assert reading(root / "1899" / "books").years == {"1850/ford.txt": 1850, "mill.txt": None}
    assert reading(root / "1899" / "books" / "1850").year == 1850


@pytest.mark.skipif(os.name != "posix" or os.getuid() == 0, reason="needs a file that cannot be read")
def test_mending_a_files_permissions_changes_its_stamp(reading, folder):
    book = folder({"a.txt": "A."}) / "a.txt"
    book.chmod(0)
    locked = reading(book)
    book.chmod(0o600)
    assert "cannot be opened" in locked.failures[0]
    assert reading(book).units[0].stamp != locked.units[0].stamp


def test_a_serial_number_is_no_year(reading, folder):
    assert set(reading(folder({f"doc_{n}.txt": "Text." for n in (1399, 1850)})).years.values()) == {None}
    root = folder({"short/1850.txt": "Text.", "short/7.txt": "Text."})
    assert set(reading(root / "short").years.values()) == {None}


def test_a_title_page_overrules_the_name(reading, folder):
    assert reading(folder({"questions_1900.txt": "QUESTIONS\n\nCopyright 1912, by Hale\n"})).year == 1912
