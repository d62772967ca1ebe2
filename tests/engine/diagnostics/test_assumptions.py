import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats import diagnostic, stattools

from tests.engine.diagnostics.sound_models import SOUND, sound_rows
from tests.engine.diagnostics.support import (
    REFERENCES,
    assumptions_of,
    reference_fit,
    sample_of,
)
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [60, 20_000])
def test_tests_of_a_linear_model(rows):
    data = mixed_data(rows)
    tests = assumptions_of(sample_of("ols", "amount ~ g + a + b", data))[["statistic", "p_value"]]
    fit = smf.ols("amount ~ g + a + b", data.assign(b=(data.b - 3e5) / 1e4)).fit()
    x = fit.model.exog
    assert_allclose(tests.loc["breusch_pagan"], diagnostic.het_breuschpagan(fit.resid, x)[:2])
    assert_allclose(tests.loc["jarque_bera"], stattools.jarque_bera(fit.resid)[:2])
    assert_allclose(tests.loc["ljung_box"], diagnostic.acorr_ljungbox(fit.resid, [10]).iloc[0])
    assert tests.statistic["durbin_watson"] == pytest.approx(stattools.durbin_watson(fit.resid))
    powers = np.c_[x, np.vander(fit.fittedvalues - 10, 4)[:, :2]]
    assert_allclose(tests.loc["reset"], sm.OLS(data.amount, powers).fit().compare_f_test(fit)[:2], rtol=1e-6)


def test_hosmer_lemeshow(data):
    tests = assumptions_of(sample_of("logistic", "event ~ a + g", data, offset="shift"))
    chances = smf.glm("event ~ a + g", data, family=sm.families.Binomial(), offset=data["shift"]).fit(tol=1e-13).mu
    groups = (
        data.assign(p=chances).groupby(pd.qcut(chances, 10)).agg(o=("event", "sum"), e=("p", "sum"), n=("p", "size"))
    )
    expected = ((groups.o - groups.e) ** 2 / (groups.e * (1 - groups.e / groups.n))).sum()
    assert tests.statistic["hosmer_lemeshow"] == pytest.approx(expected)


@pytest.mark.parametrize("name", REFERENCES)
def test_reset_is_a_regression_of_the_working_residuals(name):
    family, options, _ = SOUND[name]
    table = sound_rows(name, 200, 0)
    found = assumptions_of(sample_of(family, "y ~ a + b", table, **options)).loc["reset"]
    fit, _ = reference_fit(name, "y ~ a + b", table)
    x = fit.model.exog
    weights = fit.model.var_weights * fit.family.weights(fit.mu)
    residuals = fit.resid_response * fit.family.link.deriv(fit.mu)
    powers = np.vander(stats.zscore(x @ fit.params), 4)[:, :2]
    plain, extended = (sm.WLS(residuals, columns, weights).fit() for columns in (x, np.c_[x, powers]))
    expected = extended.compare_f_test(plain)[0] if REFERENCES[name][1] else plain.ssr - extended.ssr
    assert found.statistic == pytest.approx(expected, rel=1e-5)
