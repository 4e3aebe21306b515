"""What a corpus build does about anachronisms: it cuts later passages and drops later documents."""

import numpy as np
import pyarrow as pa

from erstwhile.era.settings import EraSettings
from erstwhile.era.verdicts import Cut, Verdicts, Weighing

__all__ = ["Cut", "Verdicts", "select"]


def select(evidence: pa.Array | pa.ChunkedArray, cutoff: int, settings: EraSettings) -> Verdicts:
    """Turn the stored evidence of some documents into cuts and drops, for any cutoff."""
    dropped = np.zeros(len(evidence), np.bool_)
    if settings.rule == "off" or not len(evidence):
        return Verdicts(dropped, {}, [])
    weighing = Weighing(evidence, cutoff, settings)
    if settings.rule == "evidence":
        later = weighing.later_passages()
        findings = weighing.later_documents(later)
    else:
        later = np.zeros(len(weighing.sizes), np.bool_)
        findings = weighing.listed_documents()
    dropped[list(findings)] = True
    reasons = {
        row: f"{finding}: {weighing.explain(*weighing.offsets[row : row + 2])[1]}"
        for row, finding in sorted(findings.items())
    }
    return Verdicts(
        dropped, reasons, list(weighing.cuts(later & ~np.repeat(dropped, np.diff(weighing.firsts))))
    )
