"""A request reaches the engine whole, and its answer holds the engine's figures. Those are checked in tests/engine."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from betaline.engine.models.withheld import stated_coefficients, stated_statistics
from tests.engine import support as engine
from tests.support import arrow_stream, codes, figures, mixed_data, path_of, terms

FIGURES = ("estimate", "std_error", "statistic", "p_value", "ci_low", "ci_high", "standardized", "ratio")


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("ols", "amount ~ a + g + I(2 * a)", {"weights": "w", "offset": "shift", "covariance": "hc1"}),
        ("ols", "amount ~ a + b + w + years", {"select": "bic"}),
        ("logistic", "event ~ a + g", {"weights": "k", "positive_class": 0}),
        ("logistic", "kind ~ a", {"multiclass": "ovr"}),
        ("poisson", "count ~ a + g", {"exposure": "years"}),
        ("softmax", "kind ~ a + g", {}),
        ("elastic_net", "amount ~ a + b", {"l1_ratio": 0.3, "standardize": False, "folds": 3, "seed": 1}),
        ("huber", "amount ~ a", {"huber_threshold": 2.0}),
        ("pcr", "amount ~ a + b + w", {"components": 2}),
        ("tls", "amount ~ a", {}),
    ],
)
def test_a_response_holds_the_engines_figures(api, data, family, formula, fields):
    data.loc[3, "a"] = None
    found, model = api.fit(family, formula, data, **fields), engine.fitted(family, formula, data, **fields)
    estimate = model.estimate
    assert (terms(found), codes(found)) == (engine.terms(model), engine.notices(model))
    assert (found["rows"], found["converged"]) == ({"used": 299, "dropped": 1}, True)
    assert found["options"]["penalty"] == pytest.approx(estimate.penalty, rel=1e-12)
    for key in FIGURES:
        assert_allclose(figures(found, key), getattr(stated_coefficients(model), key).ravel(), rtol=1e-9, err_msg=key)
    statistics = pd.Series(found["statistics"], dtype=float).drop("r_squared_centered", errors="ignore")
    assert_allclose(statistics, [stated_statistics(model).get(name, np.nan) for name in statistics.index], rtol=1e-9)
    assert [step["criterion"] for step in found["steps"] or ()] == pytest.approx([s.criterion for s in model.steps])
    if estimate.curve is not None:
        curve = pd.DataFrame(found["cross_validation"])
        assert_allclose([curve.penalty, curve.mean_deviance], [estimate.curve.penalties, estimate.curve.deviances])


def test_coefficients_name_their_class(api, data):
    model = api.fit("softmax", "kind ~ a + b + g", data)
    assert [row["class"] for row in model["coefficients"]] == ["bee"] * 5 + ["cat"] * 5


def test_an_uncentred_r_squared_is_flagged(api, data):
    assert api.fit("ols", "amount ~ a - 1", data)["statistics"]["r_squared_centered"] is False


def test_what_a_penalty_leaves_undefined_is_null(api, data):
    model = api.fit("ridge", "amount ~ a", data, penalty=0.1)
    assert (model["statistics"]["aic"], model["coefficients"][1]["std_error"]) == (None, None)


def test_a_selected_model_shows_the_formula_that_was_chosen(api, data):
    assert api.fit("ols", "amount ~ a + b + years", data, select="bic")["formula"] == "amount ~ a + b"


def test_a_network_shows_no_coefficients_and_is_evaluated(api, data):
    model = api.fit("mlp", "C(event) ~ a", data, hidden_units=2, penalty=0.01)
    assert model["coefficients"] == []
    accuracy = np.mean(api.predict(model, data)["predictions"] == data.event)
    assert api.ok(f"{path_of(model)}/evaluation", data=data)["metrics"]["accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("family", "option"),
    [
        ("lasso", {"l1_ratio": 0.5}),
        ("lad", {"covariance": "hc0"}),
        ("tls", {"weights": "w"}),
        ("ols", {"components": 2}),
        ("ridge", {"select": "aic"}),
    ],
)
def test_an_option_of_another_family_is_refused_by_name(api, data, family, option):
    assert api.fit_refused(family, "amount ~ a", data, **option)["errors"][0]["field"] == next(iter(option))


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("softmax", "kind")])
def test_columns_read_in_place_give_the_same_fit(api, family, target):
    data = mixed_data(40_000)[["a", "b", "w", "years", target]]
    in_one_batch, copied = (api.fit(family, f"{target} ~ .", arrow_stream(data, rows)) for rows in (40_000, 15_000))
    for key in ("estimate", "std_error"):
        assert_allclose(figures(in_one_batch, key), figures(copied, key), rtol=1e-8)
