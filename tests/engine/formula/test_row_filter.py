"""`where` chooses rows after lags are taken, and before anything is learnt."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.models.model import RowCounts
from tests.engine.conformance.formulas import EVENTS, rows_with_gaps
from tests.engine.support import assert_same_model, figures, fitted, in_partitions, refusal, take

ROWS = rows_with_gaps(EVENTS, 400)
FORMULA = "y ~ ns(impute(x), df=2) + scale(z) + woe(g)"


def test_a_filter_equals_fitting_the_rows_that_pass_in_memory_and_streamed():
    passing = (ROWS["x"] > 3) & np.isin(ROWS["h"], ["a", "b"])
    expected = fitted("logistic", FORMULA, take(ROWS, passing))
    for rows in (ROWS, in_partitions(ROWS, 45)):
        model = fitted("logistic", FORMULA, rows, where='x > 3 & h != "c"')
        assert_same_model(model, expected, ROWS)
        assert model.rows == RowCounts(expected.rows.used, expected.rows.dropped, int((~passing).sum()))


def test_a_row_that_is_left_out_is_still_history_and_is_never_an_error():
    rows = {"x": np.arange(9.0) ** 2, "y": np.array([0, 1, 2, 9, 3, 5, 4, 8, 6.0]), "w": np.ones(9)}
    rows["w"][3] = -1
    model = fitted("ols", "y ~ lag(x)", rows, where="w > 0", weights="w")
    kept = np.array([1, 2, 4, 5, 6, 7, 8])
    assert_allclose(figures(model), np.polyfit(rows["x"][kept - 1], rows["y"][kept], 1)[::-1])


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("x > 99", "none of the 400 rows"),
        ("x + 1", "true or false"),
        ("g", "not true or false"),
        ("1 < 2", "on columns"),
        ("scale(x) > 0", "before anything is learnt"),
        ('x == "a"', "compared with the text 'a'"),
        ("x = 1", "write =="),
        ("__import__('os')", "not a function"),
        ('g < "2024-01-31"', "written as 2024-01-31"),
    ],
)
def test_a_bad_filter_names_its_fault(where, said):
    error = refusal("logistic", "y ~ z", ROWS, where=where)
    assert said in error.detail
    assert error.faults[0].field == "where"
