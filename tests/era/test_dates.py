from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.era.dates import OPEN, parse_interval, says_unknown

EXACT = [
    1850, 1850.0, "1850.", " 1,850 ", "1 850", "1850,0", "'1850", '="1850"', "[1850?]", "c1850", "A.D. 1850",
    date(1850, 5, 12), "1850-05-12", "1850-05", "18500512", "12/05/1850", "12.5.1850", "May 12th, 1850",
    "1850-05-12T19:20:30+01:00", "12-May-1850", "MDCCCL", "M.DCCC.L.", "London: Murray, 1850",
]  # fmt: skip


@pytest.mark.parametrize("value", EXACT)
def test_spellings_of_one_year(value):
    assert parse_interval(value) == (1850, 1850)


@pytest.mark.parametrize(
    ("value", "interval"),
    [
        ("18uu", (1800, 1899)),
        ("188u", (1880, 1889)),
        ("1uuu", (1000, 1999)),
        ("[188-?]", (1880, 1889)),
        ("1706 [1705]", (1705, 1706)),
        ("MDCCLXXVI. [1776]", (1776, 1776)),
        ("c. 1850", (1845, 1855)),
        ("1670 or so", (1665, 1675)),
        ("1850-1915", (1850, 1915)),
        ("1850–59", (1850, 1859)),
        ("1899-00", (1899, 1900)),
        ("1898-15", (1898, 1915)),
        ("1898-05", (1898, 1898)),
        ("1699/1700", (1699, 1700)),
        ("1850s", (1850, 1859)),
        ("1800s", (1800, 1899)),
        ("late nineteenth century", (1800, 1899)),
        ("19th-20th century", (1800, 1999)),
        ("1850-", (1850, OPEN)),
        ("1850-9999", (1850, OPEN)),
        ("after 1850", (1850, OPEN)),
        ("not after 1850", (None, 1850)),
        ("44 B.C.", (-44, -44)),
        (["1850", "1912"], (1850, 1912)),
    ],
)
def test_intervals(value, interval):
    assert parse_interval(value) == interval


@pytest.mark.parametrize(
    "value", [None, "", "n.d.", "N/A", "#N/A", "uuuu", "||||", "0000", 0, "?", float("nan")]
)
def test_ways_to_say_unknown(value):
    assert parse_interval(value) is None
    assert says_unknown(value)


@pytest.mark.parametrize("value", ["3/4/50", "50", "18264", "18x5", "l850", "mix", True, "1850 " * 1000])
def test_a_doubtful_value_is_neither_a_date_nor_unknown(value):
    assert parse_interval(value) is None
    assert not says_unknown(value)


@given(
    st.lists(st.sampled_from(["1850", "19", "u", "-", "c.", " ", "s", "BC", "MDC", "th century", "/", "0"]))
)
def test_any_interval_is_in_order(parts):
    interval = parse_interval("".join(parts))
    assert interval is None or interval.earliest is None or interval.earliest <= interval.latest


@given(
    st.dates(date(1500, 1, 1), date(2050, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%B %d, %Y", "%Y%m%d"]),
)
def test_any_full_date_gives_its_year(day, form):
    assert parse_interval(day.strftime(form)) == (day.year, day.year)
