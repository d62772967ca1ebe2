"""Rows that had no say in the fit are judged against it."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from betaline.engine.models.predict import predict
from tests.engine.diagnostics.sound_models import SOUND, sound_rows
from tests.engine.diagnostics.support import (
    assumptions_of,
    findings_of,
    reference_fit,
    residuals_of,
    sample_of,
)
from tests.support import mixed_data

MODELS = [("ols", "amount"), ("logistic", "event"), ("poisson", "count"), ("softmax", "kind")]


def test_the_leverage_of_a_new_count(data):
    new, fit = mixed_data(20, seed=1), smf.glm("count ~ a + g", data, family=sm.families.Poisson()).fit(tol=1e-13)
    found = residuals_of(sample_of("poisson", "count ~ a + g", data, new))
    assert_allclose(found.leverage, fit.get_prediction(new).se_mean ** 2 / fit.predict(new), rtol=1e-6)


def test_prediction_error_is_chows_test(data):
    new = mixed_data(40, seed=1)
    tests = assumptions_of(sample_of("ols", "amount ~ a + g", data, new, weights="w"))
    both = data.merge(new, how="outer")
    old, pooled = (smf.wls("amount ~ a + g", table, weights=table.w).fit() for table in (data, both))
    chow = (pooled.ssr - old.ssr) / 40 / old.scale
    assert_allclose(tests.loc["prediction_error"], [chow, stats.f.sf(chow, 40, old.df_resid), 40])


@pytest.mark.parametrize("family", ["ols", "ridge", "huber", "lad"])
def test_an_effect_that_turned_round_is_a_poor_fit(data, family):
    new = mixed_data(seed=1).assign(a=lambda table: 10 - table.a).sort_values("a")
    found = findings_of(sample_of(family, "amount ~ a + b", data, new))
    assert "poor_fit" in found
    assert not found.keys() & {"bias", "autocorrelation"}


@pytest.mark.parametrize(("family", "target"), MODELS[1:])
def test_drift_is_found_in_other_families(family, target):
    judge = partial(sample_of, family, f"{target} ~ a + b", mixed_data(1000))
    new = mixed_data(1000, seed=1)
    assert "poor_fit" in findings_of(judge(new.assign(b=6e5 - new.b)))
    if family != "softmax":
        assert "too high" in findings_of(judge(new.assign(a=new.a + 3)))["bias"]


@pytest.mark.parametrize(("family", "target"), MODELS)
@pytest.mark.parametrize("rows", [3, 40, 3000])
def test_sound_new_rows_rarely_seem_to_drift(family, target, rows):
    options, flagged = {"exposure": "years"} if family == "poisson" else {}, []
    for seed in range(12):
        new = mixed_data(rows, 100 + seed)
        found = findings_of(sample_of(family, f"{target} ~ a + b + g", mixed_data(200, seed), new, **options))
        flagged += found.keys() & {"bias", "poor_fit", "collinearity"}
    assert len(flagged) <= 1


def test_new_rows_lose_no_degrees_of_freedom(data):
    new = mixed_data(200, seed=1)
    for family, target, name, freedom in [
        ("logistic", "event", "hosmer_lemeshow", (8, 10)),
        ("poisson", "count", "overdispersion", (298, 200)),
    ]:
        samples = [sample_of(family, f"{target} ~ a", data, rows) for rows in (None, new)]
        own, other = (assumptions_of(sample).loc[name] for sample in samples)
        assert (own.df, other.df) == freedom
        if name == "hosmer_lemeshow":  # counts this small take their p-value from a score test
            assert other.p_value == pytest.approx(stats.chi2.sf(other.statistic, freedom[1]))
    means = predict(samples[0].model, new).values
    assert other.statistic == pytest.approx(((new["count"] - means) ** 2 / means).sum())


@pytest.mark.parametrize("name", ["gamma", "inverse_gamma", "tweedie", "probit"])
def test_bias_and_leverage_follow_the_delta_method(name):
    family, options, _ = SOUND[name]
    table = sound_rows(name, 300, 0)
    new = sound_rows(name, 100, 1)
    sample = sample_of(family, "y ~ a + b", table, new, **options)
    fit, dispersion = reference_fit(name, "y ~ a + b", table)
    x = sm.add_constant(new[["a", "b"]]).to_numpy()
    means = fit.predict(new).to_numpy()
    gradients = x / fit.family.link.deriv(means)[:, None]
    covariance = dispersion * fit.cov_params().to_numpy()
    variances = dispersion * fit.family.variance(means)
    assert_allclose(residuals_of(sample).leverage, np.diag(gradients @ covariance @ gradients.T) / variances, rtol=1e-5)
    misses = new.y - means
    variance = max(variances.sum(), 100 * misses.var()) + (gradients @ covariance @ gradients.T).sum()
    assert assumptions_of(sample).statistic["bias"] == pytest.approx(misses.sum() / variance**0.5, rel=1e-5)


@pytest.mark.parametrize("name", ["gamma", "skewed_gamma", "tweedie", "negative_binomial"])
def test_amounts_that_doubled_are_found_in_any_units(name):
    new = sound_rows(name, 1000, 1)
    found = findings_of(sample_of(SOUND[name][0], "y ~ a + b", sound_rows(name, 1000, 0), new.assign(y=2 * new.y)))
    assert "too low" in found["bias"]


def test_a_row_that_the_link_gives_no_mean_is_named_as_such():
    table = sound_rows("inverse_gamma", 200, 0)
    sample = sample_of("gamma", "y ~ a + b", table, table.assign(a=table.a - 20 * (table.index == 3)), link="inverse")
    assert "the link gives a mean" in findings_of(sample)["poor_fit"]
    assert np.flatnonzero(residuals_of(sample).fitted.isna()).tolist() == [3]
