import json
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.corpus.readers.jsonl import read_rows
from erstwhile.corpus.readers.libraries import marc_dates
from erstwhile.era.dates import OPEN
from erstwhile.errors import UserError


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


ROW = {"id": 7, "text": "Zoöl", "year": 1850}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\ufeff\r\n" + lines(ROW).replace("\n", "\r\n\r\n")),
        ("a.jsonl", lines(ROW).encode("utf-16")),
        ("a.jsonl", '{"ID": "7", "Text": "Zoöl", "Year": "1850", "score": NaN}'.encode("latin-1")),
        ("a.jsonl", lines(ROW | {"text": "Zoöl\ud83d"})),
        ("a.jsonl", lines(ROW | {"date": "2021-05-01"})),
        ("a.jsonl", lines({"id": 7, "content": "Zoöl", "metadata": {"date": "1850-05-12"}})),
        ("a.jsonl", lines({"id": 7, "text": "Zoöl", "meta": json.dumps({"year": 1850})})),
        ("a.json", json.dumps(ROW, indent=2)),
        ("a.json", json.dumps([ROW])),
        ("a.json", json.dumps({"7": {"text": "Zoöl", "year": 1850}})),
        ("a.jsonl", json.dumps([ROW], indent=2)),
        ("a.jsonl", "\r" + lines(ROW).replace("\n", "\r")),
        ("before_1900.jsonl", lines(ROW)),
        ("a.json", json.dumps({"count": 1, "books": [ROW]})),
        ("a.json", json.dumps({"id": {"0": 7}, "text": {"0": "Zoöl"}, "year": {"0": 1850}})),
        ("a.csv", "Export\n\nID;Text;Year\n7;Zoöl;1850\n;;\n"),
    ],
)
def test_rows_as_people_save_them(reading, folder, name, content):
    result = reading(folder({name: content}))
    assert (result.only.id, result.only.text, result.year) == ("7", "Zoöl", 1850)


def test_the_name_of_a_file_of_rows_dates_none_of_them(reading, folder):
    assert reading(folder({"mixed_1899.jsonl": lines({"text": "When?"})})).year is None


def test_columns_can_be_mapped(reading, folder):
    root = folder(
        {"a.jsonl": lines({"text": "no", "year": 2020, "book": {"prose": "Yes.", "printed": "188u"}})}
    )
    result = reading(root, columns={"text": "book.prose", "year": "book.printed"})
    assert (result.only.text, result.year) == ("Yes.", 1889)


def test_a_mapped_year_column_that_is_absent_is_not_replaced_by_another(reading, folder):
    result = reading(folder({"a.jsonl": lines(ROW)}), columns={"year": "printed"})
    assert result.year is None


def test_an_early_timestamp_as_spark_stores_it_keeps_its_year(reading, tmp_path):
    table = pa.table({"text": ["One"], "date": [datetime(1623, 11, 8)]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert reading(tmp_path).year == 1623


def test_parquet_with_dates_and_pages(reading, tmp_path):
    table = pa.table({"pages": [["One", "Two"]], "date": [date(1850, 5, 12)], "language": ["English"]})
    pq.write_table(table, tmp_path / "a.parquet")
    result = reading(tmp_path, columns={"text": "pages"})
    assert (result.only.text, result.year, result.only.language) == ("One\fTwo", 1850, "en")


def test_each_malformed_row_is_named_and_the_rest_are_read(reading, folder):
    faulty = lines({"words": "x"}, {"text": 5}, {"text": "x", "year": "18"}, [1]) + '{"text": "cut'
    result = reading(folder({"a.jsonl": lines(ROW) + faulty}))
    assert len(result.documents) == 1
    cures = [
        "read.columns.text",
        "Make it a string",
        "all four digits",
        "one whole JSON object",
        "Mend or delete",
    ]
    for line, (failure, cure) in enumerate(zip(result.failures, cures, strict=True), 2):
        assert f"a.jsonl, line {line}: " in failure
        assert cure in failure


def test_a_long_row_is_read_and_one_past_the_limit_is_refused(reading, folder):
    root = folder({"a.jsonl": lines({"text": "word " * 600_000}, ROW), "b.csv": "text\n" + "word " * 600_000})
    assert [len(document.text) for document in reading(root).documents] == [3_000_000, 4, 3_000_000]
    limited = reading(root, max_document_mb=1)
    assert ["read.max_document_mb" in failure for failure in limited.failures] == [True, True]


def test_only_a_row_that_is_a_whole_book_has_a_title_page(reading, folder):
    front = "A BOOK\n\nCopyright 1912\n\n"
    rows = [
        {"id": "short", "year": 1850, "text": front},
        {"id": "book", "year": 1850, "text": front + "word " * 20_000},
    ]
    assert reading(folder({"a.jsonl": lines(*rows)})).years == {"short": 1850, "book": 1912}


@given(
    st.lists(st.dictionaries(st.text(max_size=5), st.text() | st.integers(-99, 99), max_size=3)),
    st.booleans(),
)
def test_any_rows_come_back_with_their_lines(tmp_path_factory, rows, escaped):
    path = tmp_path_factory.mktemp("rows") / "a.jsonl"
    path.write_bytes("\n".join(json.dumps(row, ensure_ascii=escaped) for row in rows).encode())
    assert list(read_rows(path)) == list(enumerate(rows, 1))


def test_read_rows_stops_at_a_fault(folder):
    with pytest.raises(UserError, match=r"a\.jsonl, line 2: it is not valid JSON.*Mend"):
        list(read_rows(folder({"a.jsonl": "{}\n{"}) / "a.jsonl"))


@pytest.mark.parametrize(
    ("kind", "first", "second", "year"),
    [
        ("Single known date/probable date", "188u", None, 1889),
        ("Multiple dates", "1850", "1915", 1915),
        ("Multiple dates", "1850", "9999", OPEN),
        ("Questionable date", "1850", "uuuu", OPEN),
        ("Continuing resource ceased publication (Dead status)", "1850", "1915", 1915),
        ("Continuing resource currently published", "1850", "9999", OPEN),
        ("Continuing resource status unknown", "1850", "uuuu", OPEN),
        ("Reprint/reissue date and original date", "1956", "1850", 1956),
        ("Reprint/reissue date and original date", "uuuu", "1850", None),
        ("Publication date and copyright date", "1899", "1901", 1901),
        ("Detailed date", "1100", "1225", 1100),
        ("No attempt to code", "1850", None, None),
    ],
)
def test_marc_dates(kind, first, second, year):
    assert [found.latest for found in marc_dates(kind, first, second)] == ([year] if year else [])


def test_institutional_books(reading, tmp_path):
    row = {
        "barcode_src": "3204", "title_src": "Mills", "date1_src": "1850", "date2_src": None,
        "language_gen": "eng",
        "date_types_src": "Single known date/probable date", "ocr_score_src": 1,
        "topic_or_subject_gen": "SCIENCE",
        "identifiers_src": {"ocolc": ["1"]}, "text_by_page_src": ["a-\nb", "c"], "text_by_page_gen": None,
    }  # fmt: skip
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    result = reading(tmp_path)
    book = result.only
    assert (book.id, book.text, result.year, book.ocr_score) == ("3204", "a-\nb\fc", 1850, 0.01)
    assert (book.language, book.subject, book.identifiers) == ("en", "SCIENCE", ["harvard:3204"])


def test_american_stories_in_each_form(reading, folder):
    scan = {
        "lccn": {"title": "The Courier"}, "edition": {"date": "1850-05-12"}, "page_number": "2", "scan": {},
        "bboxes": [{"id": 0, "legibility": "Legible"}, {"id": 1, "legibility": "Illegible"}],
        "full articles": [
            {"id": "1_x", "object_ids": [0, 1], "headline": "FIRE", "article": "A mill burnt."}
        ],
    }  # fmt: skip
    article = {
        "article_id": "1_x",
        "date": "1850-05-12",
        "page": "p2",
        "headline": "FIRE",
        "article": "A mill burnt.",
    }
    files = {
        "a.json": json.dumps(scan),
        "b.jsonl": lines({"raw_data_string": json.dumps(scan)}),
        "c.jsonl": lines(article),
    }
    result = reading(folder(files))
    assert [(d.text, d.first_page) for d in result.documents] == [("FIRE\n\nA mill burnt.", 2)] * 3
    assert [d.ocr_score for d in result.documents] == [0.5, 0.5, None]
    assert result.years == {"1_x": 1850}


def test_british_library_pages_join_into_volumes(reading, folder):
    pages = [("a", 1), ("a", 2), ("a", 1), ("b", 2)] * 50
    rows = [{"record_id": r, "pg": n, "text": f"{r}{n}", "date": 1850, "mean_wc_ocr": 0.5} for r, n in pages]
    result = reading(folder({"a.jsonl": lines(*rows)}), unit_mb=0.0003)
    assert [document.text for document in result.documents] == ["a1\fa2", "a1", "b2"] * 50
    assert list(result.years.values()) == [1850] * 150
