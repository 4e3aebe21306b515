"""Names a corpus's sources without the folders that they all lie in."""

from os.path import commonprefix

import pyarrow as pa
import pyarrow.compute as pc

from erstwhile.corpus.store import Corpus


def shared_folder(corpus: Corpus) -> str:
    """The beginning that every kept document's `source` has, up to a separator."""
    extremes = [pc.min_max(batch["source"]).as_py() for batch in corpus.batches("documents", ["source"])]
    shared: str = commonprefix([path for pair in extremes for path in pair.values()])  # noqa: RUF071
    return shared[: max(shared.rfind("/"), shared.rfind("\\")) + 1]


def below(folder: str, paths: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_replace_slice(paths, 0, len(folder), "")


def collections(folder: str, paths: pa.ChunkedArray) -> pa.ChunkedArray:
    """The entry of the shared folder, be it a file, an archive or a folder, that each path leads through."""
    return pc.replace_substring_regex(below(folder, paths), r"(?s)(.)[/\\].*", r"\1")
