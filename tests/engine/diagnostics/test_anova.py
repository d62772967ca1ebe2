import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from betaline.engine.diagnostics.anova import pseudo_r_squared, sums_of_squares
from betaline.engine.models.coefficients import coefficient_table
from tests.engine.diagnostics.sound_models import BY_FIRM, SOUND, sound_rows
from tests.engine.diagnostics.support import (
    CANONICAL,
    REFERENCES,
    reference_fit,
    sample_of,
    terms_of,
)
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [60, 20_000])
def test_sums_of_squares_and_f_tests(rows):
    data = mixed_data(rows)
    sample = sample_of("ols", "amount ~ g + a + b", data)
    fit = smf.ols("amount ~ g + a + b", data.assign(b=(data.b - 3e5) / 1e4)).fit()
    expected = {"sst": fit.centered_tss, "ssr": fit.ess, "sse": fit.ssr, "r_squared": fit.rsquared}
    assert sums_of_squares(sample) == pytest.approx(expected)
    table = sm.stats.anova_lm(fit, typ=2)[:3]
    terms = terms_of(sample)
    assert_allclose(terms[["statistic", "p_value"]], table[["F", "PR(>F)"]], rtol=1e-6)
    assert_allclose(terms.partial_r_squared, table.sum_sq / (table.sum_sq + fit.ssr))


@pytest.mark.parametrize(("family", "target", "kind"), CANONICAL)
def test_likelihood_ratio_tests_and_pseudo_r_squared(data, family, target, kind):
    sample = sample_of(family, f"{target} ~ a + g", data, offset="shift", dispersion="fixed")
    fit, reduced = (
        smf.glm(f"{target} ~ {terms}", data, family=kind, offset=data["shift"]).fit(tol=1e-13)
        for terms in ("a + g", "a")
    )
    assert terms_of(sample).statistic["g"] == pytest.approx(reduced.deviance - fit.deviance)
    pseudo = pseudo_r_squared(sample, sample.deviances.sum())
    assert pseudo["mcfadden"] == pytest.approx(fit.pseudo_rsquared("mcf"))
    assert pseudo["cox_snell"] == pytest.approx(fit.pseudo_rsquared("cs"))


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("poisson", "count")])
def test_drop_one_tests_use_a_robust_covariance(data, family, target):
    formula, linear = f"{target} ~ g + a", family == "ols"
    sample = sample_of(family, formula, data, covariance="hc0")
    reference = smf.ols(formula, data) if linear else smf.glm(formula, data, family=sm.families.Poisson())
    wald = reference.fit(cov_type="HC0", use_t=linear, **({} if linear else {"tol": 1e-13}))
    table, found = wald.wald_test_terms(scalar=True).table[1:], terms_of(sample)
    assert_allclose(found[["statistic", "p_value"]], table[["statistic", "pvalue"]].astype(float), rtol=1e-6)
    assert set(found.test) == {"robust_f" if linear else "robust_wald"}


@pytest.mark.parametrize("name", REFERENCES)
def test_drop_one_tests_divide_by_an_estimated_dispersion(name):
    family, options, _ = SOUND[name]
    table = sound_rows(name, 200, 0)
    sample = sample_of(family, "y ~ a + b + C(firm)", table.assign(firm=table.firm % 3), **options)
    fit, dispersion = reference_fit(name, "y ~ a + b + C(firm % 3)", table)
    gain = reference_fit(name, "y ~ a + b", table)[0].deviance - fit.deviance
    found = terms_of(sample).iloc[-1]
    if REFERENCES[name][1]:
        expected = ["f", gain / 2 / dispersion, stats.f.sf(gain / 2 / dispersion, 2, fit.df_resid)]
    else:
        expected = ["likelihood_ratio", gain, stats.chi2.sf(gain, 2)]
    assert [found.test, found.statistic, found.p_value] == pytest.approx(expected)
    assert np.isnan(pseudo_r_squared(sample, fit.deviance)["cox_snell"]) == REFERENCES[name][1]


def test_clustered_drop_one_tests_count_clusters():
    table = sound_rows("clustered_ols", 400, 0)
    formula = "y ~ C(k) + a + b"
    fit = smf.ols(formula, table).fit(cov_type="cluster", cov_kwds={"groups": table.firm}, use_t=True)
    expected = fit.wald_test_terms(scalar=True).table[1:]
    found = terms_of(sample_of("ols", formula, table, **BY_FIRM))
    assert_allclose(found[["statistic", "p_value"]], expected[["statistic", "pvalue"]].astype(float), rtol=1e-6)


@pytest.mark.parametrize("name", ["gamma", "probit"])
@pytest.mark.parametrize("cluster", ["firm", ["firm", "k"]])
def test_clustered_drop_one_tests_agree_with_the_coefficients(name, cluster):
    family, options, _ = SOUND[name]
    sample = sample_of(family, "y ~ a + b", sound_rows(name, 400, 0), **options, covariance="cluster", cluster=cluster)
    assert_allclose(terms_of(sample).p_value, coefficient_table(sample.model.estimate, 0.95).p_value[0, 1:])
