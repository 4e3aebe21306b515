import json
from pathlib import Path

import numpy as np
import pytest

from erstwhile.errors import UserError
from erstwhile.evals.audit.auditing import audit, conclude
from erstwhile.evals.audit.events import Event, groups_of, read_events, shipped_events
from erstwhile.evals.audit.evidence import weigh
from erstwhile.evals.audit.questions import Answered
from erstwhile.evals.audit.report import describe_audit
from erstwhile.evals.settings import AuditSettings


def ignorant(rng, size):
    """Scores with a strong taste for some names, and heavy-tailed whims."""
    return rng.normal(0, 20, size) + rng.normal(0, 20, (size, 1)) + rng.standard_t(4, (size, size))


def answers(knows):
    rng = np.random.default_rng(0)
    return [
        Answered(
            group, ignorant(rng, len(group)) + np.diag([20.0 * knows(e) for e in group]), [False] * len(group)
        )
        for group in groups_of(shipped_events())
    ]


def test_false_alarms_come_at_the_stated_rate():
    rng = np.random.default_rng(0)
    chances = np.array([weigh([ignorant(rng, 4) for _ in range(6)], 199).p for _ in range(400)])
    assert np.mean(chances <= 0.05) == pytest.approx(0.05, abs=0.025)
    assert np.mean(chances <= 0.5) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("knows", "cutoff", "verdict"),
    [
        (lambda event: event.year <= 1899, 1899, "no evidence"),
        (lambda event: event.year <= 1910, 1899, "leak"),
        (lambda event: event.year > 1990, 1899, "leak"),
        (lambda event: False, 1899, "inconclusive"),
        (lambda event: event.year < 1715, 1899, "inconclusive"),
        (lambda event: True, 2020, "inconclusive"),
    ],
)
def test_the_verdict(knows, cutoff, verdict):
    assert conclude(answers(knows), cutoff, 0.01)[0]["verdict"] == verdict


def test_a_few_known_facts_are_found_and_named():
    planted = [event for event in shipped_events() if event.year > 1930][::40]
    result, _ = conclude(answers(lambda event: event in planted), 1899, 0.01)
    assert result["verdict"] == "leak"
    assert {fact["fact"] for fact in result["known"][: len(planted)]} == {event.text for event in planted}


def test_a_weak_model_gets_no_clean_bill_and_is_scored_once_for_every_cutoff(trained, tmp_path):
    result = audit(trained, out=tmp_path)
    [records] = (tmp_path / "records").iterdir()
    size = records.stat().st_size
    assert (result["verdict"], result["cutoff"], len(result["decades"])) == ("inconclusive", 1830, 33)
    assert audit(trained, AuditSettings(cutoff=1930), tmp_path, overwrite=True)["verdict"] == "inconclusive"
    assert records.stat().st_size == size
    assert "Leak audit at 1930: inconclusive" in (tmp_path / "report.html").read_text()


def test_a_server_without_probabilities_is_judged_by_its_replies(chat_server, write_jsonl, tmp_path):
    own = [Event(2022, f"The <ship> {n} was built at Yard{n}.", f"Yard{n}", "ships") for n in range(8)]
    known = {event.stem: event.answer for event in own + [e for e in shipped_events() if e.year < 1900]}
    address = chat_server(lambda said: known.get(said.partition(": ")[2], "Nobody knows, in 2022."))
    events = write_jsonl(tmp_path / "events.jsonl", [event._asdict() for event in own])
    result = audit(address, AuditSettings(cutoff=1899, events=events))
    assert (result["verdict"], result["judged_by"]) == ("leak", "replies")
    assert {fact["fact"] for fact in result["known"]} == {event.text for event in own}
    assert result["history"]["later"]["dated"]["value"] == 1
    assert "Yard3" in describe_audit(result)
    assert "<ship>" not in Path(result["report"]).read_text()
    with pytest.raises(UserError, match="states no cutoff"):
        audit(address)


def test_a_spreadsheet_of_events_reads_as_jsonl_does(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"year": 1912, "text": "A ship sank; all mourned."}))
    (tmp_path / "a.csv").write_text(
        'My events\n\nDate;Event\n\n15 April 1912;"A ship sank; all mourned."\n', "utf-16"
    )
    assert read_events(tmp_path / "a.csv") == read_events(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "A ship sank."}, "its `year` is missing"),
        ({"year": 1912}, "needs a `text`"),
        ({"year": 1912, "text": "It sank.", "answer": "sank"}, "both an `answer` and a `group`"),
        ({"year": 1912, "text": "It sank.", "answer": "It", "group": 1}, "does not end with its answer"),
    ],
)
def test_a_bad_event_is_named_by_its_line(row, message, write_jsonl, tmp_path):
    with pytest.raises(UserError, match=f"events.jsonl, line 2: .*{message}"):
        read_events(write_jsonl(tmp_path / "events.jsonl", [{"year": 1900, "text": "Fine."}, row]))
