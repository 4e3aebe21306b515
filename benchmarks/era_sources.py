"""The dated texts behind the detector's tables and error rates, split by author.

DATA holds books/ and modern/, each with a manifest.csv. A quarter of the authors, chosen by a hash of
the surname, are held out: no table counts their words and no threshold was chosen on them.
"""

import csv
import re
import zlib
from pathlib import Path
from typing import NamedTuple

HELD_OUT = 3
MACHINE_READ = ("philtrans/", "schoolbooks/")
# Second copies of a work, which would count twice or fall on both sides of the split.
COPIES = ("gutenberg/2009", "gutenberg/12439", "gutenberg/84-", "novels100/Cbronte_Jane")
WRAPPING = re.compile(r"^.*\*\*\* ?(?:START|END) OF .*$|^\*END[* ].*SMALL PRINT.*$", re.M)


class Source(NamedTuple):
    path: Path
    year: int
    author: str
    subject: str

    @property
    def fold(self):
        return zlib.crc32(self.author.encode()) % 4

    @property
    def proofread(self):
        return f"{self.path.parent.name}/" not in MACHINE_READ

    def text(self):
        """The body, less Gutenberg's wrapping and the 3% at each end where later editors write."""
        raw = self.path.read_bytes()
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = raw.decode("latin-1")
        body = max(WRAPPING.split(text.replace("\r\n", "\n")), key=len)
        margin = len(body) * 3 // 100
        return body[margin : len(body) - margin]


def surname(author):
    names = re.findall(r"[^\W\d]+", re.split(r",|;| and |\(", author)[0].lower())
    return names[-1] if names else ""


def sources(folder):
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as rows:
        return [
            Source(folder / row["file"], int(row["year"]), surname(row["author"]), row["subject"])
            for row in csv.DictReader(rows)
            if not row["file"].startswith(COPIES)
        ]
