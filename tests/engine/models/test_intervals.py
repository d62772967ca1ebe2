"""Intervals and other figures of a prediction, against statsmodels."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from tests.engine.support import fitted, notices, predicted


def test_linear_intervals(data):
    model = fitted("ols", "amount ~ a + b + g", data, weights="w")
    fit = smf.wls("amount ~ a + b + g", data, weights=data.w).fit()
    expected = fit.get_prediction(data[:5])
    for interval, noise in (("confidence", 0), ("prediction", fit.scale / data.w[:5])):
        answer = predicted(model, data[:5], interval=interval, confidence=0.9)
        bounds = stats.t.interval(0.9, fit.df_resid, expected.predicted, np.sqrt(expected.se_mean**2 + noise))
        assert_allclose([answer.lower, answer.upper], bounds)
    assert notices(predicted(model, data[:5].drop(columns="w"), interval="prediction")) == ["weights_assumed"]


def test_glm_intervals_are_formed_on_the_link_scale(data):
    model = fitted("poisson", "count ~ a", data, exposure="years")
    reference = smf.glm("count ~ a", data, family=sm.families.Poisson(), exposure=data.years).fit(tol=1e-13)
    expected = reference.get_prediction(data[:5], exposure=data.years[:5])
    answer = predicted(model, data[:5], interval="confidence", counts=[0, 3], include=["mode", "link", "contributions"])
    assert_allclose(np.c_[answer.lower, answer.upper], expected.conf_int(), rtol=1e-6)
    assert_allclose(answer.count_probabilities.T, stats.poisson.pmf([0, 3], expected.predicted[:, None]))
    assert answer.mode.tolist() == np.floor(expected.predicted).tolist()
    assert_allclose(answer.contributions.sum(axis=1), answer.link)


def test_count_intervals_cover_new_counts(data):
    model = fitted("poisson", "count ~ a + b + g", data, exposure="years")
    answer = predicted(model, data, interval="prediction", confidence=0.8)
    assert 0.8 < data["count"].between(answer.lower, answer.upper).mean() < 0.98
