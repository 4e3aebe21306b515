import pytest

from erstwhile.errors import UserError
from erstwhile.settings import resolve
from erstwhile.train import schedule
from erstwhile.train.hardware import peak_flops
from erstwhile.train.plan import Hardware, make_plan
from erstwhile.train.settings import OptimizerSettings, ScheduleSettings, TrainSettings

CPU, GPU = Hardware(gpu=False, flops=2e11), Hardware(gpu=True, flops=6e14)


def plan(*changes, hardware=CPU, size=10**11):
    return make_plan(resolve(TrainSettings, overrides=changes), hardware, {"main": size}, 32_768, False)


def test_a_larger_budget_gets_a_larger_model_and_batch():
    plans = [
        plan("minutes=3"),
        plan("minutes=300"),
        plan("minutes=30", hardware=GPU),
        plan("minutes=7000", hardware=GPU),
    ]
    for smaller, larger in zip(plans, plans[1:], strict=False):  # noqa: RUF007
        assert smaller.model.body_parameters < larger.model.body_parameters
        assert smaller.batch < larger.batch
    assert all(5 < each.tokens / each.model.body_parameters < 60 for each in plans)
    assert not any(each.model.special_parts for each in plans)


@pytest.mark.parametrize(("minutes", "hardware"), [(4, CPU), (4, Hardware(False, 1e10)), (1, GPU)])
def test_beyond_a_few_minutes_the_context_is_at_least_1024(minutes, hardware):
    assert plan(f"minutes={minutes}", hardware=hardware).model.context >= 1024


def test_a_small_corpus_gets_a_smaller_and_regularised_model():
    plenty, scarce = plan("minutes=60"), plan("minutes=60", size=300_000)
    assert scarce.model.body_parameters < plenty.model.body_parameters
    assert scarce.weight_decay > plenty.weight_decay
    assert scarce.dropout > plenty.dropout == 0


def test_what_is_given_is_obeyed():
    made = plan("tokens=1000000", "model.depth=5", "model.kv_heads=2", "batch=8192", "optimizer.lr=0.003")
    assert (made.model.depth, made.model.kv_heads, made.batch, made.lr, made.steps) == (
        5,
        2,
        8192,
        0.003,
        123,
    )


def test_an_impossible_shape_is_explained():
    with pytest.raises(UserError, match="must divide"):
        plan("steps=10", "model.heads=4", "model.kv_heads=3")


def test_a_round_batch_gives_way_to_the_context():
    made = plan("minutes=30", "batch=500000", hardware=GPU)
    assert (made.model.context, made.batch) == (1024, 488 * 1024)


@pytest.mark.parametrize(
    ("shape", "halfway_down"), [("linear", 0.5), ("sqrt", 1 - 0.5**0.5), ("cosine", 0.5), ("constant", 1)]
)
def test_schedules_rise_and_fall_as_named(shape, halfway_down):
    settings = ScheduleSettings(shape=shape, warmup=0.1, decay=0.2, floor=0.05)
    middle = (schedule.decay_start(settings) + 1) / 2
    rates = [schedule.rate(settings, at) for at in (0.05, 0.1, middle, 1)]
    assert rates == pytest.approx([0.5, 1, 0.05 + 0.95 * halfway_down, 1 if shape == "constant" else 0.05])


def test_scheduled_momentum_rises_then_eases():
    optimizer, shape = OptimizerSettings(momentum=0.97, scheduled_momentum=True), ScheduleSettings(decay=0.5)
    values = [schedule.momentum(optimizer, shape, step / 2000, step) for step in (0, 500, 2000)]
    assert values == pytest.approx([0.85, 0.97, 0.9])


def test_an_unknown_gpu_has_no_peak():
    names = [
        "NVIDIA H100 80GB HBM3",
        "NVIDIA H100 PCIe",
        "NVIDIA RTX A1000",
        "NVIDIA GeForce RTX 4090 Laptop GPU",
    ]
    assert [peak_flops(name) for name in names] == [989e12, 756e12, None, None]
