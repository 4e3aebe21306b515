"""Time reading and dating alone, in CPU time of one process.

python benchmarks/reading.py SOURCE...
python benchmarks/reading.py --rows 1000000     short rows, written as JSONL, CSV and Parquet
"""

import argparse
import tempfile
import time
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from erstwhile.corpus.dating import decide
from erstwhile.corpus.document import Document
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.settings import ReadSettings


def measure(source):
    settings, documents, characters = ReadSettings(), 0, 0
    began = time.process_time()
    units = list_sources([str(source)], settings)
    for unit in units:
        for result in read(unit, settings):
            if isinstance(result, Document):
                decide(result)
                documents += 1
                characters += len(result.text)
    seconds = time.process_time() - began
    print(
        f"{Path(source).name}: {len(units):,} units, {documents:,} documents, {characters / 1e6:.0f} MB, "
        f"{seconds / characters * 1e9:.1f} ms per MB, {seconds / documents * 1e6:.1f} µs per document"
    )


def short_rows(count, folder):
    sentence = "The mill at the weir was sold on Monday to a gentleman of this town for {} pounds. "
    rows = [{"id": f"a{n}", "year": 1800 + n % 99, "text": sentence.format(n) * 7} for n in range(count)]
    with (folder / "rows.jsonl").open("wb") as file:
        file.writelines(orjson.dumps(row) + b"\n" for row in rows)
    table = pa.Table.from_pylist(rows)
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    pyarrow.parquet.write_table(table, folder / "rows.parquet")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--rows", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.rows:
            short_rows(arguments.rows, Path(scratch))
        for source in [*arguments.sources, *sorted(Path(scratch).iterdir())]:
            measure(source)
