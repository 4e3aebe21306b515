"""`research run`: rounds from the plan, then from a proposer, and at last the sealed text."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from erstwhile.artifacts import claim, find_manifest, fingerprint, write_text
from erstwhile.errors import UserError
from erstwhile.evals.records import Record
from erstwhile.progress import say
from erstwhile.research.changes import Candidate, Variant, listed
from erstwhile.research.code import patch, require_editable
from erstwhile.research.judging import decide, screen
from erstwhile.research.lab import BASELINE, Lab, Order, open_lab
from erstwhile.research.ledger import STUDY, Ledger
from erstwhile.research.report import describe_proposal, describe_verdict, summarise, waiting, write_report
from erstwhile.research.settings import Change, Plan, Proposer
from erstwhile.research.statistics import Noise, gain, mean_score

Ask = Callable[[str], bool]


def run_study(
    plan: Plan, out: Path, *, keep_open: bool = False, ask: Ask | None = None, overwrite: bool = False
) -> Record:
    """Called again, it resumes, and takes up any changes that were added to the plan.

    With `keep_open` the sealed text stays sealed, so more may be tried later. `ask` is shown each proposal
    that needs approval; without it, the study pauses there.
    """
    _check(plan, keep_open)
    proposer = plan.research.proposer
    with open_lab(plan, out, STUDY, overwrite) as lab:
        rounds = {fingerprint(each.model_dump(exclude={"name"})): each for each in plan.research.changes}
        left = {name: change for name, change in rounds.items() if not lab.ledger.find("round", name)}
        is_unsealed = any(trial["half"] == "sealed" for trial in lab.ledger.entries("trial"))
        if is_unsealed and (left or (proposer and _wants_more(lab.ledger, proposer))):
            raise UserError(
                f"The study in {out} has opened its sealed text, so it can decide no more. Start another "
                f"from {out / 'best.json'}, with new research.heldout; --keep-open leaves a study open."
            )
        for at, (name, change) in enumerate(left.items(), 1):
            _try_change(lab, name, change, [*left.values()][at:])
        is_paused = proposer is not None and not _try_proposals(lab, proposer, ask)
        if not (is_paused or keep_open):
            lab.ledger.once("final", "", lambda: _final(lab))
            lab.output.finish({})
        _publish(lab)
        return summarise(lab.ledger)


def approve(out: Path, approved: bool = True) -> Record:
    """Answer the proposal that a study has paused at."""
    Ledger.open(out)
    manifest = find_manifest(out)
    assert manifest is not None
    with claim(out, manifest):
        ledger = Ledger(out)
        if not (proposal := waiting(ledger)):
            raise UserError(f"No proposal is waiting in {out}. `erstwhile research run` makes the next.")
        ledger.once("approval", proposal["number"], lambda: {"approved": approved})
    return {"name": proposal["candidate"]["name"], "approved": approved}


def _check(plan: Plan, keep_open: bool) -> None:
    """A mistake in the last change must not wait for all the others."""
    research, baseline = plan.research, Variant(plan.design)
    if not (research.changes or research.proposer or keep_open):
        raise UserError("The plan has nothing to try. Add [[research.changes]] or [research.proposer].")
    for change in research.changes:
        for candidate in listed(change):
            baseline.changed(candidate)
    require_editable(research.proposer.code if research.proposer else ())


def _try_change(lab: Lab, name: str, change: Change, later: Sequence[Change]) -> None:
    if change.ranges:
        from erstwhile.research.search import search

        screened = search(lab, change, name)
    else:
        ahead = [each for other in later[: lab.pool.width] if not other.ranges for each in listed(other)]
        screened = screen(lab, listed(change), ahead)
    _close_round(lab, name, "search" if change.ranges else "plan", decide(lab, screened))


def _close_round(lab: Lab, name: str, source: str, verdicts: list[Record]) -> None:
    lab.ledger.once("round", name, lambda: {"source": source, "verdicts": verdicts})
    for verdict in verdicts:
        say(describe_verdict(verdict))
    _publish(lab)


def _wants_more(ledger: Ledger, proposer: Proposer) -> bool:
    answered = sum(each["source"] == "proposer" for each in ledger.entries("round"))
    return answered < proposer.proposals and not any("stop" in each for each in ledger.entries("proposal"))


def _try_proposals(lab: Lab, proposer: Proposer, ask: Ask | None) -> bool:
    """False if it has paused for approval."""
    from erstwhile.research.proposing import propose

    ledger = lab.ledger

    def next_proposal() -> Record:
        made = propose(lab, proposer)
        needs_approval = bool(made.get("patch")) if proposer.approve is None else proposer.approve
        return made | {"number": number, "needs_approval": needs_approval and "candidate" in made}

    while _wants_more(ledger, proposer):
        number = sum(each["source"] == "proposer" for each in ledger.entries("round"))
        proposal = ledger.once("proposal", number, next_proposal)
        if "stop" in proposal:
            break
        if waiting(ledger):
            if not ask:
                return False
            ledger.once("approval", number, lambda: {"approved": ask(describe_proposal(proposal))})  # noqa: B023
        _close_round(lab, f"proposal {number}", "proposer", _judge_proposal(lab, proposal))
    return True


def _judge_proposal(lab: Lab, proposal: Record) -> list[Record]:
    if "error" in proposal:
        unnamed = asdict(Candidate(f"proposal {proposal['number'] + 1}", proposed=True))
        return [{"candidate": unnamed, "gates": {}, "verdict": "refused", "error": proposal["error"]}]
    if (approval := lab.ledger.find("approval", proposal["number"])) and not approval["approved"]:
        return [{"candidate": proposal["candidate"], "gates": {}, "verdict": "declined"}]
    return decide(lab, screen(lab, [Candidate(**proposal["candidate"])]))


def _final(lab: Lab) -> Record:
    """New seeds and unused text, so that neither kind of luck is in the figure that gets reported."""
    sides = {BASELINE: lab.first} | ({"final choice": lab.baseline} if lab.ledger.promotions() else {})
    count = lab.plan.research.fresh_seeds
    orders = [Order(name, "final", each, "final", count, half="sealed") for name, each in sides.items()]
    runs = [lab.require(each, least=2) for each in lab.run(orders, "Scoring on the sealed text")]
    first, last, scores = runs[0], runs[-1], {}
    for name in first[0]["scores"]:
        scores[name] = {
            "first": asdict(mean_score(first, name)),
            "final": asdict(mean_score(last, name)),
            "gain": asdict(gain(last, first, name, Noise.of(first, name))) if len(runs) > 1 else None,
        }
    return {"scores": scores}


def _publish(lab: Lab) -> None:
    best = lab.baseline
    write_text(lab.folder / "best.json", json.dumps(best.design.stored(), indent=2) + "\n")
    if best.code:
        write_text(lab.folder / "best.patch", patch(best.code, {}))
    write_report(lab.ledger)
