import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.support import codes, path_of


def test_history_and_the_intervals_of_later_steps_are_null(api, series):
    answer = api.predict(api.fit("ols", "y ~ lag(y, 1)", series), {"y": [0.5, None, None]}, interval="prediction")
    assert [value is not None for value in answer["predictions"]] == [False, True, True]
    assert [bound is not None for bound in answer["upper"]] == [False, True, False]
    assert "forecast" in codes(answer)


def test_missing_history_is_an_error(api, series):
    model = api.fit("ols", "y ~ lag(y, 1)", series)
    assert api.refused(f"{path_of(model)}/predict", data={"y": [None, None]})["errors"][0]["row"] == 2


def test_cross_validation_predicts_only_from_the_past(api, series):
    found = api.get(f"{path_of(api.fit('ols', 'y ~ lag(y, 1)', series[:199]))}/evaluation", folds=2)
    table = series[:199].assign(y1=series.y.shift())[1:]
    errors = [
        table.y[at : at + 66] - smf.ols("y ~ y1", table[:at]).fit().predict(table[at : at + 66]) for at in (66, 132)
    ]
    assert found["metrics"]["mae"] == pytest.approx(np.abs(errors).mean())
