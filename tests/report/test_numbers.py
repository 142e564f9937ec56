import math

import pytest

from gpjax_mm.report.numbers import round_ticks, significant


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.00031234, "0.000312"),
        (312.34, "312"),
        (12345.6, "12346"),
        (0.99996, "1.00"),
        (3.1234e-9, "3.12e-09"),
        (0, "0"),
        (None, "–"),
        (math.nan, "undefined"),
        (math.inf, "∞"),
    ],
)
def test_significant_digits(value, text):
    assert significant(value) == text


@pytest.mark.parametrize(
    ("low", "high"),
    [(0, 0), (5, 5), (-3, -3), (0, 3e-7), (-1580, -1490), (1e6, 1e6 + 0.3), (1, 1.05), (0, 1e30)],
)
def test_ticks_enclose_the_range_with_distinct_labels(low, high):
    ticks = round_ticks(low, high)
    assert min(ticks) <= low and high <= max(ticks) * (1 + 1e-12)
    assert 2 <= len(set(ticks.values())) == len(ticks) <= 7
    assert [float(label) for label in ticks.values()] == pytest.approx(list(ticks))
