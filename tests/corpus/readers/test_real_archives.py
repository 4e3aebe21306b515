import csv
import re
import shutil

import pytest

# Their own title pages or headers name a later edition than their manifest does.
LATER = {
    "eltec/level1_ENG18652_Carroll.xml": 1869,
    "eltec/level1_ENG18872_Lyall.xml": 1890,
    "eltec/level2_ENG18872_Lyall.xml": 1890,
    "gutenberg/14474-8.txt": 1908,
    "gutenberg/70955-0.txt": 1925,
}


def years_by_file(result, folder):
    return {d.source.removeprefix(f"{folder}/"): result.years[d.id] for d in result.documents}


def manifest_years(folder):
    with (folder / "manifest.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not re.search(r"meta|mets|\.rdf", row["file"])]
    return {row["file"]: LATER.get(row["file"], int(row["year"])) for row in rows}


@pytest.mark.parametrize("name", ["formats", "ocr", "modern"])
def test_every_text_is_read_with_its_year_and_no_metadata_is(reading, real_data, name):
    result = reading(real_data / name)
    assert not result.failures
    assert years_by_file(result, real_data / name) == manifest_years(real_data / name)
    for document in result.documents:
        assert len(re.findall(r"\bthe\b", document.text, re.IGNORECASE)) > len(document.text) / 600
        assert not re.search(r"</(?:p|l|hi|span|String)>|〈◊〉", document.text)


def test_formats_without_their_manifest(reading, real_data, tmp_path):
    copy = shutil.copytree(
        real_data / "formats", tmp_path / "formats", ignore=shutil.ignore_patterns("manifest.csv")
    )
    silent = ["alto/chronam_ocr.txt", "alto/chronam_ocr.xml", "hocr/tesseract_alice.hocr"]
    silent += ["gutenberg/1408.txt", "gutenberg/frank10.txt", "gutenberg/pg11.epub"]
    by_death = dict.fromkeys(["gutenberg/84.txt", "gutenberg/84-h.htm"], 1851)
    expected = manifest_years(real_data / "formats") | dict.fromkeys(silent) | by_death
    assert years_by_file(reading(copy), copy) == expected


def test_a_title_page_overrules_a_name_and_a_modern_note_overrules_nothing(reading, real_data, tmp_path):
    assert (
        reading(
            shutil.copy(real_data / "books/schoolbooks/New_common_school_question_book_1900.txt", tmp_path)
        ).year
        == 1912
    )
    assert reading(real_data / "books/gutenberg/18993.txt").year == 1919
