import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from statsmodels.tsa.ar_model import AutoReg

from tests.support import codes, figures, path_of, terms


@pytest.fixture
def series():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    for at in range(2, 200):
        y[at] += 0.6 * y[at - 1] - 0.2 * y[at - 2] + 0.3 * x[at]
    return pd.DataFrame({"x": x, "y": y})


def test_a_dropped_row_never_shifts_the_lags(api, series):
    series.loc[50, "x"] = series.loc[90, "y"] = np.nan
    model = api.fit("ols", "y ~ lag(y, 1) * (x + lag(x, 1))", series)
    reference = smf.ols("y ~ y1 + x + x1 + y1:x + y1:x1", series.assign(y1=series.y.shift(), x1=series.x.shift())).fit()
    assert terms(model)[-1] == "lag(y, 1):lag(x, 1)"
    assert_allclose(figures(model), reference.params)
    assert model["rows"] == {"used": 195, "dropped": 5}


@pytest.mark.parametrize(("target", "restore"), [("y", np.array), ("log(y)", np.exp)])
def test_a_forecast_feeds_predictions_back(api, series, target, restore):
    model = api.fit("ols", f"{target} ~ lag({target}, 1) + lag({target}, 2)", series.assign(y=restore(series.y)))
    answer = api.predict(model, {"y": [*restore(series.y[-2:]).tolist(), None, None, None]}, interval="prediction")
    assert answer["predictions"][:2] == [None, None]
    assert_allclose(answer["predictions"][2:], AutoReg(series.y.to_numpy(), 2).fit().forecast(3))
    assert [bound is not None for bound in answer["upper"]] == [False, False, True, False, False]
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


def test_a_bag_of_words(api):
    random = np.random.default_rng(0)
    words = ["Free", "prize!", "café", "meeting,", "notes", "the"]
    texts = [" ".join(random.choice(words, 6)) + f" rare{number}" for number in range(200)]
    spam = np.array([text.count("Free") - text.count("notes") for text in texts]) + random.logistic(size=200) > 0
    model = api.fit(
        "logistic", "spam ~ words(text, 6)", {"text": texts, "spam": spam.tolist()}, penalty=0.01, standardize=False
    )
    counter = CountVectorizer(max_features=6).fit(texts)
    reference = LogisticRegression(C=1 / 2, tol=1e-12, solver="newton-cholesky").fit(counter.transform(texts), spam)
    assert terms(model)[1:] == [f"text[{word}]" for word in counter.get_feature_names_out()]
    new = ["FREE free unheard-of", "12345"]
    assert_allclose(
        api.predict(model, {"text": new})["probabilities"], reference.predict_proba(counter.transform(new)), rtol=1e-7
    )
