"""What a run will take, worked out before anything is spent on it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from erstwhile.errors import UserError
from erstwhile.model.device import choose_device
from erstwhile.model.transformer import count_parameters
from erstwhile.progress import clock, say
from erstwhile.settings import amend
from erstwhile.train import hardware, schedule
from erstwhile.train.engine import Engine, Pace
from erstwhile.train.plan import (
    DEPTHS,
    FULL_SOFTMAX_FROM,
    LONG_ROWS_FROM,
    Hardware,
    Plan,
    cap_objections,
    stage_spans,
)
from erstwhile.train.pretrain import estimate_plan
from erstwhile.train.processes import Processes
from erstwhile.train.scaling import Curve, advise, describe_advice
from erstwhile.train.settings import TrainSettings
from erstwhile.train.stream import Batch

CURVE_POINTS = 40
TRIAL_SECONDS = 1.0
MAX_PASS_SECONDS = 60
"""A trial is skipped when one pass would take more than this many seconds at the machine's best rate."""


def forecast(
    settings: TrainSettings,
    sizes: Mapping[str, int | None],
    vocab: int | None = None,
    *,
    devices: int = 1,
    hours: float | None = None,
    spend: float | None = None,
    curve: Curve | None = None,
) -> dict[str, Any]:
    """`sizes` are each source's tokens, or None where it is not at hand. `hours` and `spend` are limits."""
    processes = Processes(choose_device(settings.machine.device), count=devices)
    machine = hardware.measure(settings.machine, processes, timed=True)
    assumed = {name: size or 10**15 for name, size in sizes.items()}
    plan = estimate_plan(settings, machine, assumed, vocab)
    micro_batch = hardware.fitting_micro_batch(plan.model, plan.batch, settings.machine, processes)
    memory = hardware.needed_memory(plan.model, settings.machine, processes, micro_batch)
    room, name = hardware.total_memory(processes.device), hardware.device_name(processes.device)
    fits, alone = memory <= room, Processes(processes.device)
    one_pass = micro_batch * plan.flops_per_token(plan.model.context, False)
    too_slow = one_pass > MAX_PASS_SECONDS * machine.flops / devices
    can_try = (
        not too_slow and hardware.needed_memory(plan.model, settings.machine, alone, micro_batch) <= room
    )
    speed = devices * _trial_speed(plan, settings, alone) if can_try else None
    if speed and plan.seconds:
        plan = plan.model_copy(update={"tokens": int(speed * plan.seconds)})
    seconds = plan.seconds or (plan.tokens / speed if speed else None)
    price = settings.watch.price_per_hour
    cost = price * seconds / 3600 if seconds and price is not None else None

    objections = cap_objections(settings, plan, assumed)
    if not fits:
        objections.append(
            f"It needs about {memory / 1e9:.0f} GB, and this machine has {room / 1e9:.0f}. Choose a "
            'smaller model, or several GPUs with machine.parallel = "fsdp".'
        )
    elif too_slow:
        objections.append(
            "One pass would take this machine minutes. Choose a smaller model, or a faster machine."
        )
    if hours and seconds and seconds > hours * 3600:
        objections.append(
            f"It takes {seconds / 3600:.3g} hours, so after {hours:g} the learning rate would not have "
            f"come down. Fit the schedule to the time, with minutes = {hours * 60:g}."
        )
    if spend and cost and price and cost > spend:
        objections.append(
            f"It costs {cost:.2f}, more than {spend:g}. That buys minutes = {spend / price * 60:.0f}."
        )
    return {
        "parameters": count_parameters(plan.model),
        "model": plan.model.model_dump(exclude_defaults=True),
        "tokens": plan.tokens,
        "batch": plan.batch,
        "steps": plan.tokens // plan.batch,
        "stages": _stages(settings, plan, sizes),
        "learning_rate": [
            plan.lr * schedule.rate(settings.schedule, at) for at in np.linspace(0, 1, CURVE_POINTS)
        ],
        "device": f"each of {devices} x {name}" if devices > 1 else name,
        "memory_gb": memory / 1e9,
        "tokens_per_second": speed,
        "seconds": seconds,
        "cost": cost,
        "objections": objections,
        "scaling": curve
        and advise(curve, plan.model.depth, _at_each_depth(settings, machine, assumed, plan)),
    }


def _at_each_depth(
    settings: TrainSettings, machine: Hardware, sizes: Mapping[str, int], plan: Plan
) -> dict[int, tuple[int, float]]:
    """The body's parameters, and the tokens that this plan's time or arithmetic would buy."""
    plans = {}
    for depth in sorted({*DEPTHS, plan.model.depth}):
        with suppress(UserError):  # The heads that were asked for may not suit another width.
            shaped = amend(settings, {"model.depth": depth}, "")
            plans[depth] = estimate_plan(shaped, machine, sizes, plan.model.vocab)
    pace = {
        depth: each.tokens if plan.seconds else 1 / each.flops_per_token(each.short_row, True)
        for depth, each in plans.items()
    }
    own = plan.tokens / pace[plan.model.depth]
    return {depth: (each.model.body_parameters, own * pace[depth]) for depth, each in plans.items()}


def _stages(settings: TrainSettings, plan: Plan, sizes: Mapping[str, int | None]) -> list[dict[str, Any]]:
    stages = []
    for stage, span in stage_spans(settings):
        sources = {}
        for name, share in stage.shares.items():
            tokens, size = share * span * plan.tokens, sizes[name]
            sources[name] = {
                "share": share,
                "tokens": round(tokens),
                "epochs": tokens / size if size else None,
            }
        stages.append({"start": stage.start, "end": stage.start + span, "sources": sources})
    return stages


def _trial_speed(plan: Plan, settings: TrainSettings, processes: Processes) -> float:
    """Tokens a second over the whole run, from real steps on made-up tokens in each of its phases."""
    say("Timing a short trial on this machine")
    vocab, context, rng = plan.model.vocab, plan.model.context, np.random.default_rng(0)
    frequencies = 1 / np.arange(3, vocab + 3)
    frequencies /= frequencies.sum()
    engine = Engine(plan, settings, processes)

    def batch_of(tokens: int, length: int) -> Batch:
        ids = rng.choice(vocab, (tokens // length, length), p=frequencies)
        return Batch(ids, ids, np.zeros_like(ids) if settings.document_mask else None)

    def step_seconds(tokens: int, length: int, sampled: bool) -> float:
        batch, times = batch_of(tokens, length), list[float]()
        while sum(times) < TRIAL_SECONDS or len(times) < 2:
            began = time.perf_counter()
            engine.step(batch, Pace(len(times), 0.01, 0.9, sampled))
            hardware.synchronize(engine.device)
            times.append(time.perf_counter() - began)
        return float(np.median(times[1:]))

    def phase_speed(length: int, sampled: bool) -> float:
        # One pass and two, which tells the optimizer's cost from that of a pass.
        one = step_seconds(engine.micro_batch, length, sampled)
        passes = -(-plan.batch // engine.micro_batch)
        each = step_seconds(2 * engine.micro_batch, length, sampled) - one if passes > 1 else 0.0
        return plan.batch / (one + (passes - 1) * min(one, max(each, one / 4)))

    engine.warm_up(batch_of(engine.micro_batch, context))
    phases = {
        (plan.short_row, True): LONG_ROWS_FROM,
        (context, False): 1 - FULL_SOFTMAX_FROM,
    }
    phases[context, True] = phases.get((context, True), 0.0) + FULL_SOFTMAX_FROM - LONG_ROWS_FROM
    speeds = [(phase_speed(*phase), share) for phase, share in phases.items()]
    if plan.seconds:
        return sum(speed * share for speed, share in speeds)
    return 1 / sum(share / speed for speed, share in speeds)


def describe_forecast(facts: dict[str, Any]) -> str:
    model, peak = facts["model"], max(facts["learning_rate"])
    curve = "".join("▁▂▃▄▅▆▇█"[round(7 * rate / peak)] for rate in facts["learning_rate"])
    lines = [
        f"Model     {facts['parameters']:,} parameters: {model['depth']} layers of {model['width']}, "
        f"context {model['context']:,}, vocabulary {model['vocab']:,}",
        f"Tokens    {facts['tokens']:,}, in {facts['steps']:,} steps of {facts['batch']:,}",
        f"Rate      {curve}  peak {peak:.3g}",
    ]
    for stage in facts["stages"]:
        for index, (name, source) in enumerate(stage["sources"].items()):
            span = "" if index else f"{stage['start']:.0%}-{stage['end']:.0%}"
            epochs = "size unknown" if source["epochs"] is None else f"{source['epochs']:.2f} epochs"
            lines.append(f"{span:<10}{name}: {source['share']:.1%}, {source['tokens']:,} tokens, {epochs}")
    lines.append(f"Memory    about {facts['memory_gb']:.1f} GB on {facts['device']}")
    speed = (
        f", at {facts['tokens_per_second']:,.0f} tokens/s in a trial" if facts["tokens_per_second"] else ""
    )
    lines.append(f"Time      {clock(facts['seconds']) if facts['seconds'] else 'not measured'}{speed}")
    if facts["cost"] is not None:
        lines.append(f"Cost      {facts['cost']:.2f}")
    if facts["scaling"]:
        lines += describe_advice(facts["scaling"], model["depth"])
    return "\n".join([*lines, *(f"Objection: {objection}" for objection in facts["objections"])])
