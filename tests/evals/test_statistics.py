import numpy as np
import pytest

from erstwhile.errors import UserError
from erstwhile.evals.compare import pair
from erstwhile.evals.figures import Figure
from erstwhile.evals.records import Records
from erstwhile.evals.statistics import ratio_of_sums, share


@pytest.mark.parametrize("units", [40, 20_000])
def test_the_interval_covers_the_truth_about_as_often_as_it_says(units):
    rng, trials = np.random.default_rng(0), 100 if units < 100 else 8
    estimates = [ratio_of_sums(rng.normal(2, 0.3, units), np.ones(units)) for _ in range(trials)]
    assert np.mean([each.low <= 2 <= each.high for each in estimates]) >= 0.85
    assert np.mean([each.high - each.low for each in estimates]) == pytest.approx(
        3.92 * 0.3 / units**0.5, rel=0.1
    )


def test_a_share_of_none_is_still_uncertain_and_alike_trials_count_once():
    assert share([0] * 20).high > 0.1
    assert share([5, 0] * 10, [5] * 20).low == pytest.approx(share([1, 0] * 10).low)
    assert share([3, 2] * 10, [5] * 20).low == pytest.approx(share([1, 0] * 50).low)


@pytest.mark.parametrize(
    ("shift", "noise", "verdict"),
    [(-0.01, 0.01, "better"), (0.01, 0.01, "worse"), (0, 0.002, "equivalent"), (0.001, 0.05, "inconclusive")],
)
def test_pairing_sees_what_the_spread_between_documents_would_hide(shift, noise, verdict):
    rng = np.random.default_rng(0)
    bits = rng.normal(1.5, 0.3, 100)
    first, other = (
        Figure("", "bpb", "lower", {str(n): (each, 1) for n, each in enumerate(column)})
        for column in (bits, bits + rng.normal(shift, noise, 100))
    )
    assert pair(first, other)["verdict"] == verdict


def test_a_few_documents_seldom_give_a_false_verdict():
    def drawn(count):
        return Figure("", "bpb", "lower", {str(n): (rng.normal(1.5, 0.3), 1) for n in range(count)})

    rng = np.random.default_rng(0)
    assert np.mean([pair(drawn(3), drawn(3))["verdict"] != "inconclusive" for _ in range(200)]) < 0.08
    assert pair(drawn(1), drawn(1))["verdict"] == "inconclusive"


def test_a_few_items_that_agree_do_not_make_two_models_equivalent():
    few, many = (Figure("", "share", "higher", {str(n): (1, 1) for n in range(count)}) for count in (10, 300))
    assert [pair(few, few)["verdict"], pair(many, many)["verdict"]] == ["inconclusive", "equivalent"]


def test_records_outlast_a_failure_and_a_torn_line(tmp_path):
    def work(numbers):
        asked.extend(numbers)
        return [ValueError("Down.") if number in failing else {"square": number**2} for number in numbers]

    path, items, asked, failing = tmp_path / "records.jsonl", {str(n): n for n in range(6)}, [], {2}
    with pytest.raises(UserError, match="1 of 6 items have no result, and none was counted as wrong"):
        Records(path).fill(items, work, "Squares", 2)
    path.write_bytes(path.read_bytes()[:-4])
    asked, failing = [], set()
    for _ in range(2):
        assert [each["square"] for each in Records(path).fill(items, work, "").values()] == [
            0,
            1,
            4,
            9,
            16,
            25,
        ]
    assert asked == [2, 5]
