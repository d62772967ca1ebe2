"""Conditions have R's three values. N stands for missing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from betaline.engine.data.frame import ColumnNeeds
from betaline.engine.data.named_arrays import frame_of
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.variables import bind_to_frame

N = np.nan
ROWS = {
    "a": np.repeat([1, 0, N], 3),
    "b": np.tile([1, 0, N], 3),
    "g": np.array(["u", "v", None] * 3, dtype=object),
    "h": np.array(["u"] * 4 + ["v"] * 5),
    "flag": np.array([True, False, None] * 3, dtype=object),
    "day": np.array(["2023-12-31", "2024-01-01", "2024-01-01 09:30"] * 3),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a & b", [1, 0, N, 0, 0, 0, N, 0, N]),
        ("a | b", [1, 1, 1, 1, 0, N, 1, N, N]),
        ("!a == b", [0, 1, N, 1, 0, N, N, N, N]),
        ("a > 0 | b > 0 & h == 'v'", [1, 1, 1, 0, 0, N, 1, N, N]),
        ("-a^2 + 2 * b >= 1", [1, 0, N, 1, 0, N, N, N, N]),
        ("ifelse(a, b, 7)", [1, 0, N, 7, 7, 7, N, N, N]),
        ("ifelse(b == 0, NA, 5)", [5, N, N] * 3),
        ("pmin(a, b, 0.5)", [0.5, 0, N, 0, 0, N, N, N, N]),
        ('g != "u"', [0, 1, N] * 3),
        ("g == h", [1, 0, N, 1, 1, N, 0, 1, N]),
        ('g %in% c("u", "w")', [1, 0, 0] * 3),
        ("b %in% 0:1", [1, 1, 0] * 3),
        ("!is.na(b) & b < 1", [0, 1, 0] * 3),
        ("!flag", [0, 1, N] * 3),
        ("flag == TRUE & b == TRUE", [1, 0, N] * 3),
        ('day >= "2024-01-01"', [0, 1, 1] * 3),
        ('as.Date("2024-01-01") < day', [0, 0, 1] * 3),
    ],
)
def test_values_are_those_of_r_and_gaps_are_where_they_are_missing(text, expected):
    written = RowFilter.parse(text)
    needs = ColumnNeeds()
    written.add_needs(needs)
    frame = frame_of(ROWS, needs)
    (transform,) = bind_to_frame([written.condition], frame)
    assert_array_equal(transform.evaluate(frame), expected)
    assert_array_equal(
        np.any([np.zeros(9), *(gap.rows for gap in transform.missing_rows(frame))], axis=0), np.isnan(expected)
    )
