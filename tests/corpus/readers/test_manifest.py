import pytest

from erstwhile.errors import UserError

BOOKS = {"a.txt": "One.", "old/Zoë.txt": "Two."}
CLEAN = 'file,year,title\na.txt,1850,"Mills, and more"\nold/Zoë.txt,1860,Zoë\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("old/", "C:\\Users\\ann\\old\\"),
        CLEAN.replace("\n", "\r"),
        "file\tyear\ttitle\r\na.txt\t1850\tMills, and more\r\nold/Zoë.txt\t1860\tZoë\r\n".encode("utf-16"),
        "sep=;\nFile;Year;Title\na.txt;1850,0;Mills, and more\nold\\Zoë.txt;1.860;Zoë\n",
        'My books,,\n,,\n File Name , Publication Year ,TITLE,,\n\n./A.TXT, 1850.0, "Mills, and more",,\n'
        ",,\nZoe\u0308,03/04/1860,Zoë\nTotal,2 books\n",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(reading, folder, saved):
    result = reading(folder(BOOKS | {"manifest.csv": saved}))
    assert result.years == {"a.txt": 1850, "old/Zoë.txt": 1860}
    assert [document.title for document in result.documents] == ["Mills, and more", "Zoë"]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("file,year\n\na.txt,3/4/50\n", r"line 3: year is '3/4/50'.*all four digits"),
        ("file,title,year\na.txt,Mills, and more,1850\n", "line 2: it has 4 cells.*quotation marks"),
        ('file,title,year\na.txt,"Mills,1850\nb.txt,B,1860\n', "line 2: a quoted cell.*Close the quotation"),
        ("a.txt,1850\n", "line 1: no header row.*file,year"),
        ("", "line 1: no header row"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_cure(reading, folder, manifest, message):
    with pytest.raises(UserError, match=f"manifest.csv, {message}"):
        reading(folder(BOOKS | {"manifest.csv": manifest}))


def test_a_manifest_above_the_source_still_applies(reading, folder):
    root = folder(BOOKS | {"manifest.csv": CLEAN})
    assert reading(root / "old").year == 1860
    assert reading(root / "a.txt").year == 1850


def test_the_latest_of_two_rows_or_columns_counts(reading, folder):
    assert reading(folder({"a.txt": "A.", "manifest.csv": "file,year\na.txt,1912\na.txt,1850"})).year == 1912
    assert reading(folder({"manifest.csv": "file,year,year\na.txt,1912,1850"})).year == 1912


def test_a_bare_name_is_not_spread_over_namesakes(reading, folder):
    root = folder({"a.txt": "A.", "later/a.txt": "B.", "manifest.csv": "file,year\na.txt,1850"})
    assert reading(root).years == {"a.txt": 1850, "later/a.txt": None}
    assert reading(root / "later").year is None


def test_a_row_that_matches_nothing_is_mentioned(reading, folder, capsys):
    reading(folder(BOOKS | {"manifest.csv": CLEAN + "b.txt,1870\n"}))
    assert "line 4: no file was found for 'b.txt'" in capsys.readouterr().err


def test_the_manifest_can_be_given_the_last_word(reading, folder):
    root = folder({"a.txt": "A\n\nCopyright 1912\n", "manifest.csv": "file,year\na.txt,1850"})
    assert reading(root).year == 1912
    assert reading(root, trust_manifest=True).year == 1850
