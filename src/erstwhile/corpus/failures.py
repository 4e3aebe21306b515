"""Lists what could not be read, and stops the build when that is too much."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from erstwhile.artifacts import atomic
from erstwhile.corpus.document import Failure
from erstwhile.corpus.scan import Shard
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.errors import UserError
from erstwhile.progress import say

SHOWN = 10


def account_for_failures(shards: list[Shard], settings: CorpusSettings, listing: Path) -> int:
    """Write the listing and return its length. One bad row stops a small file, but not a large one."""
    read: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for shard in shards:
        facts = shard.facts()
        read.update(facts["documents"])
        failed.update(failure["source"] for failure in facts["failures"])
    files = len(read.keys() | failed.keys())
    lost = [name for name, count in failed.items() if count > settings.max_failed_rows * (count + read[name])]
    shown = "".join(f"\n  {failure}" for failure in islice(_failures(shards), SHOWN))
    shown += f"\n  and {failed.total() - SHOWN:,} more" * (failed.total() > SHOWN)
    if len(lost) > settings.max_failed_files * files:
        raise UserError(
            f"{len(lost):,} of {files:,} files could not be read, or had over "
            f"{settings.max_failed_rows:.0%} bad rows. The limit is {settings.max_failed_files:.0%} of files."
            f"{shown}\n"
            "Mend them, or build without what is unreadable: --set max_failed_files=1"
        )
    with atomic(listing) as scratch, scratch.open("w", encoding="utf-8") as file:
        for shard in shards:
            file.writelines(json.dumps(failure) + "\n" for failure in shard.facts()["failures"])
    if failed:
        say(f"Left out as unreadable, and listed in {listing}:{shown}")
    return failed.total()


def _failures(shards: Iterable[Shard]) -> Iterator[Failure]:
    return (Failure(**failure) for shard in shards for failure in shard.facts()["failures"])
