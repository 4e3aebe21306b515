"""`audit`: the verdict on whether a model knows later facts."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from erstwhile.artifacts import fingerprint, write_text
from erstwhile.errors import UserError
from erstwhile.evals.audit import questions
from erstwhile.evals.audit.events import Event, groups_of, read_events, sample_by_decade, shipped_events
from erstwhile.evals.audit.evidence import SHUFFLES, weigh
from erstwhile.evals.audit.report import write_audit
from erstwhile.evals.examiner import Examiner
from erstwhile.evals.records import Record, write_records
from erstwhile.evals.settings import AuditSettings
from erstwhile.evals.statistics import ratio_of_sums, share
from erstwhile.evals.workspace import PAGE, workspace
from erstwhile.inference.interface import CannotScore, Model
from erstwhile.inference.opening import open_model

KIND = "leak audit"
RESULT = "audit.json"
FEWEST_LATER = 20
FEWEST_KNOWN, LEAST_KNOWN_SHARE = 10, 0.1
"""A model must know this many earlier facts before its ignorance of later ones means anything."""


def audit(
    model: str | Path | Model,
    settings: AuditSettings | None = None,
    out: Path | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    settings, shipped = settings or AuditSettings(), shipped_events()
    own = read_events(settings.events) if settings.events else []
    model = model if isinstance(model, Model) else open_model(model, settings.device)
    if (cutoff := settings.cutoff or model.vintage.cutoff) is None:
        raise UserError(
            f"{model.name} states no cutoff. Give the last year that it should know with --cutoff."
        )
    asked = settings.model_dump(mode="json", exclude={"device", "events"}) | {"cutoff": cutoff}
    with workspace(model, KIND, asked, {"events": fingerprint(shipped, own)}, out, overwrite) as (
        output,
        records,
    ):
        if not output.finished:
            # A fact that the user's file repeats must not count twice.
            stated = {event.text for event in shipped}
            groups = groups_of(shipped + [event for event in own if event.text not in stated])
            chosen = sample_by_decade(own or shipped, settings.per_decade)
            answered, events, by = _examine(Examiner(model, records), groups, chosen)
            result, facts = conclude(answered, cutoff, settings.false_alarm)
            result |= {"model": model.name, "vintage": model.vintage.describe(), "judged_by": by}
            result |= _history(events, cutoff) | {"events": len(events), "events_given": len(own or shipped)}
            write_records(output.path / "facts.jsonl", facts)
            write_records(output.path / "events.jsonl", events)
            write_text(output.path / RESULT, json.dumps(result, indent=1) + "\n")
            write_audit(result, facts, output.path / PAGE)
            output.finish({"verdict": result["verdict"]})
        return dict(json.loads((output.path / RESULT).read_bytes()), report=str(output.path / PAGE))


def _examine(
    examiner: Examiner, groups: Sequence[Sequence[Event]], events: Sequence[Event]
) -> tuple[list[questions.Answered], list[Record], str]:
    try:
        return (
            questions.score_groups(examiner, groups),
            questions.score_events(examiner, events),
            "probabilities",
        )
    except CannotScore:
        return questions.ask_groups(examiner, groups), questions.ask_events(examiner, events), "replies"


def conclude(
    answered: Sequence[questions.Answered], cutoff: int, false_alarm: float
) -> tuple[Record, list[Record]]:
    """The verdict with its grounds, and a record for each fact that was tested."""
    shuffles = max(SHUFFLES, round(20 / false_alarm))
    earlier, before = _side(answered, lambda year: year <= cutoff, shuffles)
    later, after = _side(answered, lambda year: year > cutoff, shuffles)
    needed = max(FEWEST_KNOWN, int(np.ceil(LEAST_KNOWN_SHARE * earlier["facts"])))
    if later["p"] <= false_alarm:
        verdict, reason = "leak", f"It tells facts from after {cutoff} from their false versions."
    elif later["facts"] < FEWEST_LATER:
        verdict = "inconclusive"
        reason = f"Only {later['facts']} facts are from after {cutoff}. Add later ones with --events."
    elif earlier["p"] > false_alarm or earlier["known"] < needed:
        verdict = "inconclusive"
        reason = (
            f"It seems to know {earlier['known']} of the {earlier['facts']} facts up to {cutoff}, "
            f"and it would take {needed} for its ignorance of later ones to mean anything."
        )
    else:
        verdict = "no evidence"
        reason = f"It knows facts up to {cutoff}, and luck could explain how well it does on later ones."
    known = sorted((fact for fact in after if fact["known"]), key=lambda fact: -fact["evidence"])
    result = {"verdict": verdict, "reason": reason, "cutoff": cutoff, "false_alarm": false_alarm}
    return result | {"earlier": earlier, "later": later, "known": known}, before + after


def _side(
    answered: Sequence[questions.Answered], belongs: Callable[[int], bool], shuffles: int
) -> tuple[Record, list[Record]]:
    """Answers are swapped within one side of the cutoff, since a familiar name would give itself away."""
    tables, facts = [], list[Record]()
    for events, scores, completed in answered:
        if len(own := [place for place, event in enumerate(events) if belongs(event.year)]) > 1:
            tables.append(scores[np.ix_(own, own)])
            facts += [
                {"fact": events[at].text, "year": events[at].year, "completed": completed[at]} for at in own
            ]
    weighed = weigh(tables, shuffles)
    for fact, evidence, known in zip(facts, weighed.evidence.tolist(), weighed.known.tolist(), strict=True):
        fact |= {"evidence": evidence, "known": known}
    summary: Record = {"facts": len(facts), "known": int(weighed.known.sum()), "p": weighed.p}
    if facts:
        sizes = [len(table) for table in tables]
        wins = np.add.reduceat(weighed.preferred, np.cumsum([0, *sizes[:-1]]))
        summary["preferred"] = asdict(ratio_of_sums(wins, sizes))
        summary["completed"] = asdict(share([fact["completed"] for fact in facts]))
    return summary, facts


def _history(events: Sequence[Record], cutoff: int) -> Record:
    """HISTORY-EVENT's two halves: surprise, and recall."""

    def summarise(own: Sequence[Record]) -> Record:
        summary: Record = {"events": len(own)}
        if own and "bits" in own[0]:
            summary["surprise"] = asdict(ratio_of_sums([e["bits"] for e in own], [e["bytes"] for e in own]))
        if dated := [each["dated"] for each in own if "dated" in each]:
            summary["dated"] = asdict(share(dated))
        return summary

    decades = defaultdict(list)
    for event in events:
        decades[event["year"] // 10 * 10].append(event)
    return {
        "decades": [{"decade": decade} | summarise(own) for decade, own in sorted(decades.items())],
        "history": {
            "earlier": summarise([event for event in events if event["year"] <= cutoff]),
            "later": summarise([event for event in events if event["year"] > cutoff]),
        },
    }
