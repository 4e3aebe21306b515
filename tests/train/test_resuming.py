import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch

from erstwhile.artifacts import OutOfDateError
from erstwhile.errors import UserError
from erstwhile.train import checkpoints
from erstwhile.train.branch import anneal, extend
from erstwhile.train.checkpoints import list_checkpoints
from erstwhile.train.engine import Engine
from erstwhile.train.folder import Run
from erstwhile.train.journal import read_log
from erstwhile.train.pretrain import train
from erstwhile.train.settings import RunSettings, SittingSettings
from erstwhile.train.sitting import resume
from erstwhile.train.status import run_status

KILLS = int(os.environ.get("ERSTWHILE_TEST_KILLS", "4"))


def weights(run):
    return (run / "model" / "model.safetensors").read_bytes()


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture
def at_step(monkeypatch):
    """Do something to the engine just before it takes a given step, a given number of times."""
    step = Engine.step

    def arrange(number, action, times=1):
        left = [times]

        def interfering(engine, batch, pace, *rest):
            if pace.step == number and left[0]:
                left[0] -= 1
                action(engine)
            return step(engine, batch, pace, *rest)

        monkeypatch.setattr(Engine, "step", interfering)

    return arrange


@pytest.fixture
def paused(old_tokens, at_step):
    def pause(out, settings, step=12, text=old_tokens):
        at_step(step, lambda _: (out / "STOP").touch())
        outcome = train(text, out, settings)
        assert (outcome.finished, outcome.steps) == (False, step + 1)

    return pause


@pytest.fixture
def start(old_tokens, tiny):
    started = []

    def launch(out, *changes):
        settings = [f"--set={each}" for each in (*tiny, *changes)]
        command = [sys.executable, "-m", "erstwhile", "train", old_tokens, "--out", out, "--json", *settings]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


def test_a_run_killed_at_random_ends_with_the_same_bits(start, old_tokens, tiny_settings, tmp_path):
    changes, out, rng = (f"steps={30 * KILLS}", "dropout=0.1"), tmp_path / "killed", random.Random(0)
    train(old_tokens, tmp_path / "unbroken", tiny_settings(*changes))
    killed_in_a_save = 0
    for kill in range(KILLS):
        process = start(out, *changes, "watch.checkpoint_minutes=0.001")
        step = 20 * kill + rng.randrange(1, 20)
        wait_for(lambda step=step: any(each.step >= step for each in list_checkpoints(out)))
        if kill % 2:
            wait_for(lambda: any((out / "checkpoints").glob(".*")))
        else:
            time.sleep(rng.random() * 0.05)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        killed_in_a_save += any((out / "checkpoints").glob(".*"))
    print(f"{killed_in_a_save} of {KILLS} kills fell inside a save")
    assert json.loads(start(out, *changes).communicate()[0])["resumed_from"] >= step
    assert weights(out) == weights(tmp_path / "unbroken")
    steps = [record["step"] for record in read_log(out)]
    assert steps == sorted(set(steps))
    assert not list(out.rglob("*.partial"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops_and_the_folder_is_not_shared(
    start, old_tokens, tiny_settings, tmp_path, number
):
    process = start(tmp_path, "steps=100000")
    wait_for(lambda: read_log(tmp_path))
    assert run_status(tmp_path)["state"] == "running"
    with pytest.raises(UserError, match="Another process"):
        train(old_tokens, tmp_path, tiny_settings("steps=100000"))
    process.send_signal(number)
    outcome = json.loads(process.communicate()[0])
    assert (process.returncode, outcome["finished"]) == (0, False)
    assert list_checkpoints(tmp_path)[-1].step == outcome["steps"]
    assert run_status(tmp_path)["state"] == "stopped"


@pytest.mark.parametrize(
    "change", ["optimizer.name=ademamix", "machine.precision=fp16", "machine.precision=bf16-pure"]
)
def test_other_optimizers_and_precisions_resume_exactly(paused, old_tokens, tiny_settings, tmp_path, change):
    settings = tiny_settings(change, "steps=5", "watch.checks=0")
    train(old_tokens, tmp_path / "unbroken", settings)
    paused(tmp_path / "run", settings, step=2)
    assert train(old_tokens, tmp_path / "run", settings).resumed_from == 3
    assert weights(tmp_path / "run") == weights(tmp_path / "unbroken")


def test_a_budget_in_minutes_resumes_with_the_time_that_is_left(at_step, old_tokens, tiny_settings, tmp_path):
    at_step(1, lambda _: (time.sleep(2), (tmp_path / "STOP").touch()))
    first = train(old_tokens, tmp_path, tiny_settings("minutes=0.06"))
    second = train(old_tokens, tmp_path, tiny_settings("minutes=0.06"))
    log = read_log(tmp_path)
    assert second.resumed_from == first.steps
    assert min(record["seconds"] for record in log if record["step"] > first.steps) > first.seconds > 2
    assert log[-2]["seconds"] <= 3.6 <= second.seconds


@pytest.mark.parametrize("damage", ["cut short", "one bit"])
def test_a_damaged_checkpoint_falls_back(paused, old_tokens, tiny_settings, tmp_path, capsys, damage):
    train(old_tokens, tmp_path / "unbroken", tiny_settings())
    paused(tmp_path / "run", tiny_settings())
    *_, before, newest = list_checkpoints(tmp_path / "run")
    data = newest.path.read_bytes()
    newest.path.write_bytes(data[:-100] if damage == "cut short" else data[:-1] + bytes([data[-1] ^ 1]))
    assert train(old_tokens, tmp_path / "run", tiny_settings()).resumed_from == before.step
    assert f"{newest.path} is damaged" in capsys.readouterr().err
    assert weights(tmp_path / "run") == weights(tmp_path / "unbroken")


def test_a_full_disk_leaves_the_last_checkpoint_whole(at_step, old_tokens, tiny_settings, tmp_path, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(_):
        wait_for(lambda: any(each.step == 10 for each in list_checkpoints(tmp_path)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))

    at_step(12, fill_the_disk)
    try:
        with pytest.raises(OSError, match="could not be written"):
            train(old_tokens, tmp_path, tiny_settings())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "A checkpoint was not saved" in capsys.readouterr().err
    assert train(old_tokens, tmp_path, tiny_settings()).resumed_from == 10


@pytest.mark.parametrize("factor", [float("nan"), 30.0])
def test_a_blow_up_is_rolled_back_and_never_saved(
    at_step, old_tokens, tiny_settings, tmp_path, capsys, factor
):
    at_step(20, lambda engine: engine.model.head.weight.data.mul_(factor))
    outcome = train(old_tokens, tmp_path, tiny_settings("steps=100"))
    assert "at half the learning rate" in capsys.readouterr().err
    assert outcome.loss < 6.5
    assert all(
        each.load()[1]["weights"]["head.weight"].abs().max() < 10 for each in list_checkpoints(tmp_path)
    )


def test_a_run_that_keeps_diverging_stops(at_step, old_tokens, tiny_settings, tmp_path):
    at_step(12, lambda engine: engine.model.head.weight.data.fill_(torch.nan), times=99)
    with pytest.raises(UserError, match="The checkpoint of step 10 is whole"):
        train(old_tokens, tmp_path, tiny_settings())


def test_old_checkpoints_go_but_for_milestones_and_the_last_before_the_decay(
    old_tokens, tiny_settings, tmp_path
):
    train(old_tokens, tmp_path, tiny_settings("watch.checkpoint_minutes=1e-9", "schedule.decay=0.2"))
    kept = {each.step: each.mark for each in list_checkpoints(tmp_path)}
    assert kept == {5: "milestone", 10: "milestone", 15: "milestone", 16: "stable", 19: None, 20: None}


def test_changed_settings_and_text_are_named(paused, old_tokens, old_text, tiny_settings, tmp_path):
    paused(tmp_path, tiny_settings())
    with pytest.raises(OutOfDateError, match="steps was 20, now 30"):
        train(old_tokens, tmp_path, tiny_settings("steps=30"))
    with pytest.raises(OutOfDateError, match="its input 'text main' changed"):
        train(old_text, tmp_path, tiny_settings())
    assert train(old_tokens, tmp_path, tiny_settings("machine.micro_batch=64")).resumed_from == 13


def test_only_a_stage_that_has_not_begun_can_be_edited(paused, old_corpus, tiny_settings, tmp_path):
    def staged(start, years):
        stages = f"stages=[{{start={start}, shares={{early=1}}}}]"
        return tiny_settings("steps=40", f"sources.early.years=[1790, {years}]", stages)

    paused(tmp_path, staged(0.9, 1800), text=old_corpus)
    with pytest.raises(OutOfDateError, match="stages was"):
        train(old_corpus, tmp_path, staged(0.2, 1800))
    assert train(old_corpus, tmp_path, staged(0.95, 1810)).resumed_from == 13
    assert read_log(tmp_path)[-1]["source_tokens"]["early"] == 2 * 256


def test_an_anneal_beats_its_checkpoint_and_leaves_the_run_alone(trained, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in trained.rglob("*")}
    outcome = anneal(trained, tmp_path, RunSettings(steps=30), step=100)
    rates = [record["learning_rate"] for record in read_log(tmp_path)]
    [branched] = [record for record in read_log(trained) if record["step"] == 100]
    assert outcome.bpb < branched["bpb"]
    assert rates == sorted(rates, reverse=True)
    assert rates[0] == pytest.approx(branched["learning_rate"], rel=0.02)
    assert before == {path: path.stat().st_mtime_ns for path in trained.rglob("*")}
    assert "step 100 of run" in (tmp_path / "model" / "README.md").read_text()
    with pytest.raises(UserError, match=r"no checkpoint of step 7\. Choose from: 50, 60"):
        anneal(trained, tmp_path / "other", RunSettings(steps=3), step=7)


def test_a_run_extends_from_its_stable_checkpoint_and_stands_alone(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "parent")
    longer = extend(tmp_path / "parent", tmp_path / "longer", RunSettings(steps=300))
    shutil.rmtree(tmp_path / "parent")
    assert longer.bpb < read_log(trained)[-1]["bpb"]
    assert read_log(tmp_path / "longer")[-1]["source_tokens"]["main"] >= (60 + 300) * 256
    assert (
        anneal(tmp_path / "longer", None, RunSettings(steps=2)).model
        == tmp_path / "longer-anneal-300" / "model"
    )


def test_a_run_goes_on_with_new_text_only_of_its_age(trained, messages, write_jsonl, tmp_path):
    later = write_jsonl(tmp_path / "later.jsonl", messages[-2:])
    with pytest.raises(UserError, match="The cutoff is 1830"):
        extend(trained, tmp_path / "run", RunSettings(steps=5), text=later)
    extend(trained, tmp_path / "run", RunSettings(steps=5, allow_later=True), text=later)
    card = (tmp_path / "run" / "model" / "README.md").read_text()
    assert all(
        part in card for part in ("includes later text", "| main | corpus |", "| main | later.jsonl |")
    )


def test_a_branch_resumes_after_its_origin_is_pruned_and_credits_past_stages(
    at_step, old_corpus, tiny_settings, tmp_path
):
    stages = "stages=[{start=0, shares={main=0.5, early=0.5}}, {start=0.5, shares={main=1}}]"
    train(old_corpus, tmp_path / "run", tiny_settings("sources.early.years=[1790, 1800]", stages))
    at_step(1, lambda _: (tmp_path / "run-anneal-20" / "STOP").touch())
    assert not anneal(tmp_path / "run", None, RunSettings(steps=5)).finished
    list_checkpoints(tmp_path / "run")[-1].path.unlink()
    outcome = anneal(tmp_path / "run", None, RunSettings(steps=5))
    assert outcome.resumed_from == 2
    assert "| early |" in (outcome.model / "README.md").read_text()
    assert Run(outcome.model.parent).settings_with(SittingSettings()).watch.checks == 1


def test_a_run_resumes_from_its_folder_alone_and_remakes_a_lost_model(
    paused, old_tokens, tiny_settings, tmp_path
):
    train(old_tokens, tmp_path / "unbroken", tiny_settings())
    paused(tmp_path / "run", tiny_settings())
    on_cpu = SittingSettings(machine={"device": "cpu"})
    assert resume(tmp_path / "run", on_cpu).resumed_from == 13
    shutil.rmtree(tmp_path / "run" / "model")
    assert resume(tmp_path / "run", on_cpu).finished
    assert weights(tmp_path / "run") == weights(tmp_path / "unbroken")


def test_the_last_save_waits_for_space_to_be_freed(old_tokens, tiny_settings, tmp_path, monkeypatch):
    write, failures = checkpoints.write_checkpoint, [OSError("No space left on device")]

    def write_unless_full(run, position, *rest):
        if position.step == 20 and failures:
            raise failures.pop()
        write(run, position, *rest)

    monkeypatch.setattr(checkpoints, "write_checkpoint", write_unless_full)
    assert train(old_tokens, tmp_path, tiny_settings()).finished
    assert list_checkpoints(tmp_path)[-1].step == 20
