import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from betaline.engine.diagnostics.anova import pseudo_r_squared, sums_of_squares
from tests.engine.diagnostics.support import (
    CANONICAL,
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
    sample = sample_of(family, f"{target} ~ a + g", data, offset="shift")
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
