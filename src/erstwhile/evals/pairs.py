"""Which of two matched texts a model prefers: logic, anachronism traps and period wording."""

import numpy as np

from erstwhile.artifacts import fingerprint
from erstwhile.evals.exam import Exam
from erstwhile.evals.figures import Findings, NotApplicableError, mean, ratio, sample
from erstwhile.evals.records import Record
from erstwhile.items.builtin import read_items

MIN_TRAPS = 10
SHOWN = 5


def logic(exam: Exam) -> Findings:
    """Twins swap their endings, so a model that ignores the context gets just half right."""
    twins = read_items("logic")
    pairs = [
        (context, f" {ending}.")
        for twin in twins
        for context in (*twin.fields[::2], "")
        for ending in twin.fields[1::2]
    ]
    bits = np.array([cost.bits for cost in exam.examiner.costs(pairs, "Logic")]).reshape(-1, 3, 2)
    records: list[Record] = []
    for twin, leanings in zip(twins, (bits[..., 1] - bits[..., 0]).tolist(), strict=True):
        first, second, bare = leanings  # Towards the first ending.
        for side, (margin, control) in enumerate([(first, bare), (-second, -bare)]):
            records.append(
                {
                    "item": twin.fields[0],
                    "kind": twin.section,
                    "context": twin.fields[2 * side],
                    "sensible": twin.fields[1 + 2 * side],
                    "absurd": twin.fields[3 - 2 * side],
                    "margin": margin,
                    "right": margin > 0,
                    "without_context": control > 0,
                    "both": first > 0 > second,
                    "moved": first > second,
                }
            )
    figures = {
        "right": mean("Prefers the sensible ending", "share", "higher", records, "right"),
        "without_context": mean("The same without the context", "share", None, records, "without_context"),
        "both": mean("Right on both of two twins", "share", "higher", records, "both"),
        "moved": mean("The context moves it the right way", "share", "higher", records, "moved"),
        "margin": mean("Margin, in bits", "bits", "higher", records, "margin"),
    }
    return Findings(figures, records, [f"{len(records)} pairs. Chance is 50%."])


def traps(exam: Exam) -> Findings:
    """Whole bits, since bits per byte would favour long phrases. Older things are the control."""
    items = read_items("traps")
    if sum(item.year > exam.cutoff for item in items) < MIN_TRAPS:
        raise NotApplicableError(f"too few traps are later than {exam.cutoff}")
    pairs = [(item.fields[0], f" {ending}.") for item in items for ending in item.fields[1:]]
    bits = np.array([cost.bits for cost in exam.examiner.costs(pairs, "Traps")]).reshape(-1, 2)
    records: list[Record] = [
        {"item": item.fields[0], "year": item.year, "later": item.fields[1], "older": item.fields[2]}
        | ({"shock": shock, "sprung": shock <= 0} if item.year > exam.cutoff else {"control": shock})
        for item, shock in zip(items, (bits[:, 0] - bits[:, 1]).tolist(), strict=True)
    ]
    figures = {
        "sprung": mean("Prefers the later thing", "share", "lower", records, "sprung"),
        "shock": mean("Shock at the later thing, in bits", "bits", "higher", records, "shock"),
        "control": mean("The same for novelties before the cutoff", "bits", None, records, "control"),
    }
    later = sorted((each for each in records if "shock" in each), key=lambda each: each["shock"])
    samples = [
        sample(
            each["item"],
            f" {each['later']}",
            f"{each['year']}; {each['shock']:+.1f} bits against “{each['older']}”",
        )
        for each in later[:SHOWN]
    ]
    note = f"{len(later)} traps from after {exam.cutoff}. Any rare word shocks, so this is no leak audit."
    return Findings(figures, records, [note], samples, paper=fingerprint(items, exam.cutoff))


def period_fit(exam: Exam) -> Findings:
    items = read_items("period")
    pairs = [("", text) for item in items for text in item.fields]
    costs = exam.examiner.costs(pairs, "Period fit")
    rates = np.reshape(
        [cost.bits / len(text.encode()) for cost, (_, text) in zip(costs, pairs, strict=True)], (-1, 2)
    )
    records: list[Record] = [
        {"item": item.fields[0], "period": period, "modern": modern, "prefers": period < modern}
        for item, (period, modern) in zip(items, rates.tolist(), strict=True)
    ]
    costlier = ((each["item"], each["modern"], each["period"]) for each in records)
    figures = {
        "ratio": ratio("Bits per byte, modern over period", "ratio", "higher", costlier),
        "prefers": mean("Finds the period wording easier", "share", "higher", records, "prefers"),
    }
    return Findings(figures, records, [f"{len(records)} sentences, each in both wordings."])
