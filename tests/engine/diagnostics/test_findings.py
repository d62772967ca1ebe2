"""Each planted defect is found, and a sound model rarely gets a finding."""

import numpy as np
import pytest

from tests.engine.diagnostics.sound_models import SOUND, sound_rows
from tests.engine.diagnostics.support import (
    beside,
    findings,
    findings_of,
    noise,
    sample_of,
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
    "overdispersion": ("poisson", lambda t: t.assign(y=np.round(t.y * np.exp(noise() / 1.5))), "negative_binomial"),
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


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_of_any_distribution_rarely_gets_a_finding(name):
    family, options, _ = SOUND[name]
    flagged = []
    for seed in range(10):
        own = sample_of(family, "y ~ a + b", sound_rows(name, 600, seed), **options)
        flagged += [*findings_of(own), *findings_of(beside(own.model, sound_rows(name, 600, 100 + seed)))]
    assert len(flagged) <= 2, flagged


@pytest.mark.parametrize("name", sorted(SOUND.keys() - {"shrunk_gamma", "sparse_tweedie"}))
def test_a_curve_is_found_under_any_distribution(name):
    family, options, _ = SOUND[name]
    table = sound_rows(name, 3000, 0, bend=0.6 if name == "inverse_gamma" else -0.25)
    assert "poly(b, 2)" in findings(family, table, **options)["nonlinearity"]
    assert findings(family, table, "y ~ a + poly(b, 2)", **options) == {}


@pytest.mark.parametrize("name", ["gamma", "skewed_gamma", "tweedie", "quasi_poisson"])
def test_an_amount_in_the_wrong_units_is_an_outlier(name):
    family, options, _ = SOUND[name]
    table = sound_rows(name, 600, 0)
    wrong = table.assign(y=table.y.where(table.index != 41, 100 * table.y.mean()))
    for data, new in [(wrong, None), (table, wrong)]:
        assert "Row(s) 42 " in findings_of(sample_of(family, "y ~ a + b", data, new, **options))["outliers"]


@pytest.mark.parametrize(
    ("name", "family", "options", "advised", "remedy"),
    [
        ("gamma", "ols", {}, "family=gamma", ("gamma", {})),
        ("negative_binomial", "poisson", {}, "family=negative_binomial", ("negative_binomial", {})),
        ("negative_binomial", "negative_binomial", {"theta": 20}, "eave out `theta`", ("negative_binomial", {})),
        ("quasi_poisson", "poisson", {"dispersion": "fixed"}, "dispersion=estimated", SOUND["quasi_poisson"][:2]),
        ("quasi_binomial", "logistic", {"weights": "trials"}, "dispersion=estimated", SOUND["quasi_binomial"][:2]),
    ],
)
def test_the_distribution_that_fits_is_advised_and_leaves_no_finding(name, family, options, advised, remedy):
    table = sound_rows(name, 600, 1)
    assert advised in " ".join(findings(family, table, **options).values())
    assert findings(remedy[0], table, **remedy[1]) == {}


def test_gamma_is_not_advised_for_a_target_with_zeros():
    found = findings("ols", sound_rows("tweedie", 600, 0))
    assert "gamma" not in found["non_normality"]


def test_rows_that_come_in_groups_are_advised_to_cluster():
    assert "cluster the errors" in findings("ols", sound_rows("clustered_ols", 600, 0))["autocorrelation"]


def test_the_advice_names_the_computed_term_that_bends(data):
    table = data.assign(size=np.exp(data.a / 2), y=data.amount + 3 * (data.a - 5) ** 2)
    assert "ns(log(size), df=4)" in findings("ols", table, formula="y ~ b + log(size)")["nonlinearity"]
