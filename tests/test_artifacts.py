import json

import pytest

from erstwhile.artifacts import MANIFEST, Manifest, OutOfDateError, Vintage, atomic, claim, read_manifest
from erstwhile.errors import UserError


def request(size=1, text="a"):
    return Manifest(
        kind="thing", vintage=Vintage(), settings={"shape": {"size": size}}, inputs={"text": text}
    )


@pytest.fixture
def finished(tmp_path):
    with claim(tmp_path / "out", request()) as output:
        (output.path / "result").write_text("precious")
        (output.path / "cache").write_text("slow")
        output.finish({"answer": 42})
    return tmp_path / "out"


def test_finished_work_is_reused(finished):
    with claim(finished, request()) as output:
        assert output.finished
        assert output.manifest.facts == {"answer": 42}


def test_a_different_request_is_refused_and_its_changes_named(finished):
    expected = r"shape.size was 1, now 2; its input 'text' changed"
    with pytest.raises(OutOfDateError, match=expected), claim(finished, request(2, "b")):
        pass
    assert (finished / "result").read_text() == "precious"


def test_overwriting_spares_only_the_named_caches(finished):
    with claim(finished, request(2), overwrite=True, keep=["cache"]) as output:
        assert not output.finished
    assert not (finished / "result").exists()
    assert (finished / "cache").exists()


def test_a_folder_of_other_files_is_never_cleared(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(UserError, match="other files"), claim(tmp_path, request(), overwrite=True):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic(tmp_path / "file") as scratch:
        scratch.write_text(str(1 / 0))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}


def test_a_newer_format_is_refused(finished):
    stored = json.loads((finished / MANIFEST).read_text())
    (finished / MANIFEST).write_text(json.dumps(stored | {"format": 99}))
    with pytest.raises(UserError, match="newer Erstwhile"):
        read_manifest(finished, "thing")


def test_a_later_input_is_refused_unless_declared():
    inputs = {
        "books": Vintage(cutoff=1899, verified=True),
        "the tokenizer": Vintage(cutoff=1930, verified=True),
    }
    with pytest.raises(UserError, match=r"the tokenizer \(cutoff 1930\)"):
        Vintage.of(inputs, None)
    described = Vintage.of(inputs, None, allow_later=True).describe()
    assert described == "cutoff 1899; includes later text: the tokenizer (cutoff 1930)"


def test_one_unchecked_input_leaves_the_cutoff_unverified():
    combined = Vintage.of({"books": Vintage(cutoff=1899, verified=True), "notes": Vintage()}, None)
    assert combined.describe().startswith("cutoff unverified")
