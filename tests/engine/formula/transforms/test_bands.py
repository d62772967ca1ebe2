import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.engine.support import fitted, notices, predicted, predictions, refusal, terms

X = np.arange(1.0, 92)
ROWS = {"x": X, "y": X}


@pytest.mark.parametrize(
    ("term", "bands"),
    [
        ("cut(x, c(0, 25, 60, Inf))", pd.cut(X, [0, 25, 60, np.inf])),
        ("cut(x, c(1, 25, 92), right=FALSE)", pd.cut(X, [1, 25, 92], right=False)),
        ("cut(x, seq(1, 91, 30), include.lowest=TRUE)", pd.cut(X, [1, 31, 61, 91], include_lowest=True)),
        ("bins(x, 10)", pd.cut(X, [0, *range(10, 92, 9)])),
        ("bins(x, 45)", pd.cut(X, [0, *range(3, 92, 2)])),
    ],
)
def test_each_row_is_predicted_by_the_mean_of_its_band(term, bands):
    expected = pd.Series(X).groupby(bands, observed=True).transform("mean")
    assert_allclose(predictions(fitted("ols", f"y ~ {term}", ROWS), ROWS), expected)


def test_bins_are_open_at_both_ends_and_missing_is_a_band_if_training_had_it():
    model = fitted("ols", "y ~ bins(x, 3)", {"x": np.append(X, np.nan), "y": np.append(X, 500)})
    assert terms(model)[1:] == ["bins(x, 3)[(31, 61]]", "bins(x, 3)[(61, Inf]]", "bins(x, 3)[missing]"]
    assert_allclose(predictions(model, {"x": [-1e9, 1e9, np.nan]}), [16, 76.5, 500])
    assert model.optional_inputs == {"x"}
    complete = fitted("ols", "y ~ bins(x, 3)", ROWS)
    assert predicted(complete, {"x": [5, np.nan]}, on_invalid="null").valid.tolist() == [True, False]
    assert complete.optional_inputs == set()


def test_equal_breaks_merge_and_leave_no_band_empty():
    x = np.array([0, 0, 0, 0, 0, 0, 1, 2, 9, 9, 9, 9.0])
    model = fitted("ols", "y ~ bins(x, 6)", {"x": x, "y": np.arange(12.0)})
    assert len(terms(model)) == 3
    assert notices(model) == []


def test_a_band_without_training_rows_is_no_level():
    model = fitted("ols", "y ~ cut(x, c(-9, 0, 50, 99))", ROWS)
    assert terms(model)[1:] == ["cut(x, c(-9, 0, 50, 99))[(50, 99]]"]
    assert notices(model) == ["empty_band"]
    assert predicted(model, {"x": [-1, 1, 100]}, on_invalid="null").valid.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("cut(x, c(0, 60, 25))", "out of order"),
        ("cut(x, c(1, 50, 99))", "Row 1, column 'x': 1 is outside"),
        ("cut(x, c(200, 300, 400))", "1 is outside"),
        ("bins(log(x - 5), 3)", "not a finite number"),
        ("bins(x, 1)", "two or more"),
    ],
)
def test_bad_bands_are_refused(term, said):
    assert said in refusal("ols", f"y ~ {term}", ROWS).detail
