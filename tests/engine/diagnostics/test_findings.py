"""Each planted defect is found, and a sound model rarely gets a finding."""

import numpy as np
import pytest

from tests.engine.diagnostics.support import (
    findings,
    noise,
    simulate,
)


def test_a_penalised_fit_still_shows_its_curves_and_outliers(data):
    table = data.assign(y=data.amount + 0.2 * (data.a - 5) ** 2 + 15 * (data.index == 41))
    found = findings("ridge", table)
    assert "poly(a, 2)" in found["nonlinearity"]
    assert "Row(s) 42" in found["outliers"]


@pytest.mark.parametrize(("rows", "runs"), [(40, 40), (400, 40), (20_000, 10)])
@pytest.mark.parametrize("family", ["ols", "logistic", "poisson"])
def test_a_sound_model_rarely_gets_a_finding(family, rows, runs):
    flagged = [found for seed in range(runs) if (found := findings(family, simulate(family, rows, seed)))]
    assert len(flagged) <= runs / 10, flagged


@pytest.mark.parametrize("family", ["ols", "logistic", "poisson"])
def test_a_curve_is_found_and_its_remedy_works(family):
    table = simulate(family, 1000, 0, bend=-0.4)
    assert "poly(b, 2)" in findings(family, table)["nonlinearity"]
    assert findings(family, table, "y ~ a + poly(b, 2)") == {}


DEFECTS = {
    "heteroscedasticity": ("ols", lambda t: t.assign(y=t.a + noise() * np.exp(t.b / 2)), "covariance=hc3"),
    "autocorrelation": ("ols", lambda t: t.assign(y=t.y + np.convolve(noise(), np.ones(5), "same")), "covariance=hac"),
    "non_normality": ("ols", lambda t: t.assign(y=9 + t.a + np.exp(noise())), "log(y)"),
    "outliers": ("ols", lambda t: t.assign(y=t.y + 9 * (t.index == 41)), "Row(s) 42"),
    "influential_rows": ("ols", lambda t: t.assign(a=t.a + 25 * (t.index == 41)), "Row(s) 42"),
    "collinearity": ("ols", lambda t: t.assign(b=t.a + noise() / 10), "family=ridge"),
    "correlated_predictors": ("ols", lambda t: t.assign(b=noise() / 1.5 - t.a), "'a' and 'b'"),
    "overdispersion": ("poisson", lambda t: t.assign(y=np.round(t.y * np.exp(noise() / 1.5))), "covariance=hc0"),
    "miscalibration": ("logistic", lambda t: t.assign(y=np.sin(3 * t.a) + noise() / 3 > 0), "poly(a, 2)"),
}


@pytest.mark.parametrize("code", DEFECTS)
def test_a_planted_defect_is_found_with_its_remedy(code):
    family, plant, remedy = DEFECTS[code]
    assert remedy in findings(family, plant(simulate(family, 500, 0)))[code]


def test_a_remedy_that_was_taken_is_not_offered_again():
    table = DEFECTS["heteroscedasticity"][1](simulate("ols", 500, 0))
    found = findings("ols", table, covariance="hc3")
    assert "heteroscedasticity" not in found
    assert "too narrow" in found["prediction_intervals"]
    assert "covariance=" not in " ".join(found.values())
