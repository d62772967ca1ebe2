"""Each planted defect is found, and a sound model rarely gets a finding."""

import numpy as np
import pandas as pd
import pytest

from tests.diagnostics.support import ask, findings_of
from tests.support import path_of


def findings(api, family, table, formula="y ~ a + b", **fields):
    found = api.get(f"{path_of(api.fit(family, formula, table.to_parquet(), **fields))}/diagnostics")
    return {finding["code"]: finding["message"] for finding in found["findings"]}, found


def simulate(family, rows, seed, bend=0.0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    eta = 0.3 + 0.7 * a - 0.4 * b + bend * b**2
    draws = {
        "ols": random.normal(eta),
        "logistic": eta + random.logistic(size=rows) > 0,
        "poisson": random.poisson(np.exp(eta)),
    }
    return pd.DataFrame({"a": a, "b": b, "y": draws[family]})


@pytest.mark.parametrize(("rows", "runs"), [(40, 40), (400, 40), (20_000, 10)])
@pytest.mark.parametrize("family", ["ols", "logistic", "poisson"])
def test_a_sound_model_rarely_gets_a_finding(api, family, rows, runs):
    flagged = [found for seed in range(runs) if (found := findings(api, family, simulate(family, rows, seed))[0])]
    assert len(flagged) <= runs / 10, flagged


def test_powers_of_one_input_are_no_finding(api):
    table = simulate("ols", 400, 0).assign(a=lambda table: table.a + 20)
    found, diagnostics = findings(api, "ols", table, "y ~ poly(a, 2) + b")
    assert (found, diagnostics["vif"][0]["flagged"]) == ({}, True)


@pytest.mark.parametrize("family", ["ols", "logistic", "poisson"])
def test_a_curve_is_found_and_its_remedy_works(api, family):
    table = simulate(family, 1000, 0, bend=-0.4)
    assert "poly(b, 2)" in findings(api, family, table)[0]["nonlinearity"]
    assert findings(api, family, table, "y ~ a + poly(b, 2)")[0] == {}


def noise(rows=500):
    return np.random.default_rng(9).normal(size=rows)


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
def test_a_planted_defect_is_found_with_its_remedy(api, code):
    family, plant, remedy = DEFECTS[code]
    assert remedy in findings(api, family, plant(simulate(family, 500, 0)))[0][code]


def test_a_remedy_that_was_taken_is_not_offered_again(api):
    table = DEFECTS["heteroscedasticity"][1](simulate("ols", 500, 0))
    found = findings(api, "ols", table, covariance="hc3")[0]
    assert "heteroscedasticity" not in found
    assert "too narrow" in found["prediction_intervals"]
    assert "covariance=" not in " ".join(found.values())


def test_outliers_are_told_from_leverage_points(api):
    table = simulate("ols", 200, 0)
    table.loc[:2] = [[0, 0, 9], [7, 0, 5.2], [0, 6, 7]]
    kinds = {row["row"]: row["kind"] for row in findings(api, "ols", table)[1]["influential"]}
    assert [kinds[row] for row in (1, 2, 3)] == ["vertical_outlier", "leverage_point", "bad_leverage_point"]


def test_every_influential_row_is_counted(api):
    table = simulate("poisson", 1500, 0).assign(y=lambda t: t.y * 3000)
    model = api.fit("poisson", "y ~ a + b", table.to_parquet())
    large = sum(row["cooks_distance"] > 1 for row in ask(api, model, "residuals")["residuals"])
    message = findings_of(ask(api, model, "diagnostics"))["influential_rows"]
    assert large > 100
    assert f"and {large - 10} more" in message
    assert f"{large} rows in all" in message
    assert "Overdispersion accounts for all of them" in message


def test_every_outlier_is_counted(api):
    table = simulate("ols", 5000, 0).assign(y=lambda t: t.y + 50 * (t.index < 40))
    found, diagnostics = findings(api, "ols", table)
    assert "40 rows in all" in found["outliers"]
    assert len(diagnostics["influential"]) <= 25
