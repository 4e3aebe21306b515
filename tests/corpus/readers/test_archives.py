import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

WORDS = random.Random(0).randbytes(100_000).hex(" ").encode()
FILES = {
    "shelf/a.txt": b"One.",
    "shelf/b.txt": WORDS,
    "shelf/manifest.csv": b"file,year\na.txt,1850\nb.txt,1860",
}
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", True),
}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def parquet(text):
    pq.write_table(pa.table({"text": [text], "year": [1850]}), buffer := io.BytesIO())
    return buffer.getvalue()


ARCHIVES = {"a.zip": zipped(FILES), "a.tar": tarred(FILES)}
ARCHIVES |= {f"a.tar.{ending}": pack(tarred(FILES)) for ending, pack in PACKERS.items()}


@pytest.mark.parametrize("name", ARCHIVES)
@pytest.mark.parametrize("unit_mb", [16, 0.01])
def test_an_archive_reads_like_its_folder(reading, folder, name, unit_mb):
    root = folder({name: ARCHIVES[name]})
    result = reading(root, unit_mb=unit_mb)
    assert result.years == {f"{name}/shelf/a.txt": 1850, f"{name}/shelf/b.txt": 1860}
    assert [d.source for d in result.documents] == [f"{root}/{name}/shelf/{leaf}.txt" for leaf in "ab"]
    assert not result.failures


def test_nested_archives_and_an_outer_manifest(reading, folder):
    inner = zipped(
        {"a.txt.gz": gzip.compress(b"One."), "b.parquet": parquet("Two."), "__MACOSX/._a.txt": b"\0"}
    )
    result = reading(folder({"a.tar": tarred({"b.zip": inner}), "manifest.csv": "file,year\na.tar,1870"}))
    assert [document.text for document in result.documents] == ["One.", "Two."]
    assert set(result.years.values()) == {1870}


def test_members_are_never_written_under_their_names(reading, folder):
    root = folder({"in/a.tar": tarred({"../escaped.txt": b"One."})})
    assert reading(root / "in").only.text == "One."
    assert sorted(path.name for path in root.rglob("*")) == ["a.tar", "in"]


@pytest.mark.parametrize("name", [*ARCHIVES, *(f"a.txt.{ending}" for ending in PACKERS), "a.parquet"])
@pytest.mark.parametrize("unit_mb", [16, 0.01])
def test_a_truncated_file_is_listed_once_and_the_rest_is_read(reading, folder, name, unit_mb):
    whole = ARCHIVES.get(name) or PACKERS.get(name.rpartition(".")[2], parquet)(WORDS)
    result = reading(folder({name: whole[: len(whole) // 2], "good.txt": "Good."}), unit_mb=unit_mb)
    assert result.failures
    assert len(set(result.failures)) == len(result.failures)
    assert all(name in failure and "corrupt or truncated" in failure for failure in result.failures)
    assert {document.text for document in result.documents} - {"One."} == {"Good."}


def test_bombs_are_refused(reading, folder):
    lines = gzip.compress(b'{"text": "a"}' + b" " * (8 << 20) + b"\n") * 200
    nested = zipped({"a.txt": b"Deep."})
    for _ in range(4):
        nested = zipped({"a.zip": nested})
    spread = zipped({f"{n}.zip": zipped({"a.bin": bytes(20 << 20), "a.txt": b"A."}) for n in range(5)})
    bombs = {"a.jsonl.gz": lines, "b.tar.gz": lines, "c.zip": zipped({"a.txt": bytes(80 << 20)})}
    result = reading(folder(bombs | {"d.zip": spread, "e.zip": nested}))
    assert ["archive bomb" in failure for failure in result.failures] == [True] * 4 + [False]
    assert "more than 3 deep" in result.failures[-1]


def test_a_bad_manifest_inside_an_archive_is_named(reading, folder):
    result = reading(folder({"a.zip": zipped({"a.txt": b"A.", "manifest.csv": b"file,year\na.txt,soon"})}))
    assert not result.documents
    assert "a.zip: manifest.csv, line 2: year is 'soon'" in result.failures[0]


SMALL = {"a.txt": b"Some words.", "b.jsonl": b'{"text": "Row."}'}
SOUND = {"a.zip": zipped(SMALL), "a.tar": tarred(SMALL)[:3072], "a.parquet": parquet("Some words.")}


@pytest.mark.parametrize("name", SOUND)
@given(changes=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=6))
def test_no_damage_escapes_as_an_exception(reading, tmp_path_factory, name, changes):
    content = bytearray(SOUND[name])
    for place, byte in changes:
        content[int(place * len(content))] = byte
    path = tmp_path_factory.mktemp("damaged") / name
    path.write_bytes(content)
    result = reading(path)
    assert result.documents or result.failures
