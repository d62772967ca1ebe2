"""Diagnostics against statsmodels and scipy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.tsa.stattools import acf, pacf

from betaline.engine.diagnostics.autocorrelation import durbin_watson
from tests.diagnostics.support import by
from tests.support import codes, figures, mixed_data, path_of, problem_of


@pytest.mark.parametrize("rows", [60, 20_000])
def test_linear_diagnostics(api, rows):
    data = mixed_data(rows)
    found = api.get(f"{path_of(api.fit('ols', 'amount ~ g + a + b', data))}/diagnostics")
    fit = smf.ols("amount ~ g + a + b", data.assign(b=(data.b - 3e5) / 1e4)).fit()
    x, tests = fit.model.exog, by(found["tests"], "name")[["statistic", "p_value"]]
    assert found["anova"] == pytest.approx({"sst": fit.centered_tss, "ssr": fit.ess, "sse": fit.ssr})
    assert_allclose([row["vif"] for row in found["vif"]], [variance_inflation_factor(x, at) for at in range(1, 5)])
    assert found["condition_number"] == pytest.approx(np.linalg.cond(stats.zscore(x[:, 1:])))
    assert_allclose(tests.loc["breusch_pagan"], diagnostic.het_breuschpagan(fit.resid, x)[:2])
    assert_allclose(tests.loc["jarque_bera"], stattools.jarque_bera(fit.resid)[:2])
    assert_allclose(tests.loc["ljung_box"], diagnostic.acorr_ljungbox(fit.resid, [10]).iloc[0])
    assert tests.statistic["durbin_watson"] == pytest.approx(stattools.durbin_watson(fit.resid))
    powers = np.c_[x, np.vander(fit.fittedvalues - 10, 4)[:, :2]]
    assert_allclose(tests.loc["reset"], sm.OLS(data.amount, powers).fit().compare_f_test(fit)[:2], rtol=1e-6)
    table, terms = sm.stats.anova_lm(fit, typ=2)[:3], by(found["terms"], "term")
    assert_allclose(terms[["statistic", "p_value"]], table[["F", "PR(>F)"]], rtol=1e-6)
    assert_allclose(terms.partial_r_squared, table.sum_sq / (table.sum_sq + fit.ssr))


@pytest.mark.parametrize("rows", [20, 150])
def test_durbin_watson_p_values_match_simulation(rows):
    random = np.random.default_rng(0)
    basis = np.linalg.qr(np.vander(np.linspace(0, 1, rows), 3))[0].T
    noise = random.normal(size=(20_000, rows))
    residuals = noise - noise @ basis.T @ basis
    simulated = np.square(np.diff(residuals)).sum(axis=1) / np.square(residuals).sum(axis=1)
    for one in residuals[:3]:
        found = durbin_watson(one, np.array_split(basis, 3, axis=1), 3)
        assert found.p_value == pytest.approx((simulated < found.statistic).mean(), abs=0.012)


def test_weighted_residuals_keep_the_callers_row_numbers(api, data):
    data.loc[[0, 5], "a"] = np.nan
    path = f"{path_of(api.fit('ols', 'amount ~ a + g', data, weights='w'))}/residuals"
    first = api.get(path, limit=100)
    found = by(first["residuals"] + api.get(path, cursor=first["next_cursor"])["residuals"], "row")
    fit = smf.wls("amount ~ a + g", data, weights=data.w).fit()
    influence = sm.OLS(fit.model.wendog, fit.model.wexog).fit().get_influence()
    assert found.index.tolist() == (data.dropna().index + 1).tolist()
    expected = [
        fit.resid,
        influence.resid_studentized_internal,
        influence.resid_studentized_external,
        influence.hat_matrix_diag,
        influence.cooks_distance[0],
    ]
    assert_allclose(found[["residual", "standardized", "studentized", "leverage", "cooks_distance"]].T, expected)


@pytest.mark.parametrize(
    ("family", "target", "kind"),
    [("logistic", "event", sm.families.Binomial()), ("poisson", "count", sm.families.Poisson())],
)
def test_glm_residuals_and_likelihood_ratio_tests(api, data, family, target, kind):
    path = path_of(api.fit(family, f"{target} ~ a + g", data, offset="shift"))
    fit, reduced = (
        smf.glm(f"{target} ~ {terms}", data, family=kind, offset=data["shift"]).fit(tol=1e-13)
        for terms in ("a + g", "a")
    )
    found, influence = by(api.get(f"{path}/residuals")["residuals"], "row"), fit.get_influence()
    expected = [
        fit.resid_response,
        fit.resid_pearson,
        fit.resid_deviance,
        influence.hat_matrix_diag,
        influence.cooks_distance[0],
    ]
    assert_allclose(found[["residual", "pearson", "deviance", "leverage", "cooks_distance"]].T, expected, rtol=1e-6)
    assert_allclose(found.standardized, fit.resid_deviance / np.sqrt(1 - influence.hat_matrix_diag), rtol=1e-6)
    diagnostics = api.get(f"{path}/diagnostics")
    assert by(diagnostics["terms"], "term").statistic["g"] == pytest.approx(reduced.deviance - fit.deviance)
    assert diagnostics["pseudo_r_squared"]["mcfadden"] == pytest.approx(fit.pseudo_rsquared("mcf"))
    assert diagnostics["pseudo_r_squared"]["cox_snell"] == pytest.approx(fit.pseudo_rsquared("cs"))
    tests = by(diagnostics["tests"], "name").statistic
    if family == "poisson":
        assert tests["overdispersion"] == pytest.approx(fit.pearson_chi2)
    else:
        groups = (
            data.assign(p=fit.fittedvalues)
            .groupby(pd.qcut(fit.fittedvalues, 10))
            .agg(o=("event", "sum"), e=("p", "sum"), n=("p", "size"))
        )
        assert tests["hosmer_lemeshow"] == pytest.approx(
            ((groups.o - groups.e) ** 2 / (groups.e * (1 - groups.e / groups.n))).sum()
        )


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3", "hac"])
def test_robust_errors_of_a_linear_model(api, covariance, rows):
    data, lags = mixed_data(rows), {"hac_lags": 7} if covariance == "hac" else {}
    model = api.fit("ols", "amount ~ g + a", data, weights="w", covariance=covariance, **lags)
    fit = smf.wls("amount ~ g + a", data, weights=data.w).fit(
        cov_type=covariance.upper(), cov_kwds={"maxlags": 7} if lags else None
    )
    assert_allclose(figures(model, "std_error"), fit.bse)


def test_robust_errors_of_other_likelihoods(api, data):
    poisson = smf.glm("count ~ a", data, family=sm.families.Poisson()).fit(cov_type="HC0", tol=1e-13)
    assert_allclose(
        figures(api.fit("poisson", "count ~ a", data, covariance="hc0"), "std_error"), poisson.bse, rtol=1e-6
    )
    softmax = sm.MNLogit(data.kind.astype("category").cat.codes, sm.add_constant(data.a)).fit(
        disp=False, cov_type="HC0"
    )
    assert_allclose(
        figures(api.fit("softmax", "kind ~ a", data, covariance="hc0"), "std_error"),
        softmax.bse.T.to_numpy().ravel(),
        rtol=1e-6,
    )
    assert api.fit_refused("softmax", "kind ~ a", data, covariance="hc3")["errors"][0]["field"] == "covariance"


def test_figures_without_a_meaning_are_null_with_a_reason(api, data):
    found = api.get(f"{path_of(api.fit('ridge', 'amount ~ a', data))}/diagnostics")
    assert found["terms"][0]["p_value"] is None
    assert "terms" in by(found["unavailable"], "figure").index


def test_without_kept_data_the_rows_are_posted(api, data):
    kept, bare = (path_of(api.fit("ols", "amount ~ a + g", data, keep_data=keep)) for keep in (True, False))
    for route in ("diagnostics", "residuals", "evaluation", "report", "plots/qq.svg"):
        assert "POST" in problem_of(api.client.get(f"{bare}/{route}"), 409)["detail"]
    posted = api.ok(f"{bare}/diagnostics", data=data.to_csv().encode())
    assert (posted["data"], posted["tests"]) == ("training", api.get(f"{kept}/diagnostics")["tests"])
    assert api.ok(f"{bare}/diagnostics", data=data[:50])["data"] == "posted"


@pytest.mark.parametrize(
    ("method", "reference"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]
)
def test_correlations(api, data, method, reference):
    data.loc[:9, "k"] = None
    answer = api.ok("/v1/correlations", data=data, columns=["amount", "k", "a"], method=method)
    assert [(row["x"], row["y"], row["n"]) for row in answer["correlations"]] == [
        ("amount", "k", 290),
        ("amount", "a", 300),
        ("k", "a", 290),
    ]
    for row in answer["correlations"]:
        pair = data[[row["x"], row["y"]]].dropna().to_numpy().T
        assert_allclose([row["estimate"], row["p_value"]], reference(*pair), rtol=1e-6)
    assert codes(answer) == ["rows_dropped"]


def test_a_partial_correlation_has_the_p_value_of_its_regression(api, data):
    fit = smf.ols("amount ~ a + b + w", data).fit()
    for fields in ({"columns": ["amount", "a"], "given": ["b", "w"]}, {"columns": ["amount", "a", "b", "w"]}):
        row = api.ok("/v1/correlations", data=data, method="partial", **fields)["correlations"][0]
        assert_allclose(
            [row["estimate"], row["p_value"]],
            [fit.tvalues.a / np.hypot(fit.tvalues.a, fit.df_resid**0.5), fit.pvalues.a],
        )


def test_autocorrelations_suggest_the_true_order(api):
    series = np.random.default_rng(0).normal(size=800)
    for at in range(2, 800):
        series[at] += 0.5 * series[at - 1] - 0.4 * series[at - 2]
    answer = api.ok("/v1/autocorrelations", data={"y": series.tolist()}, column="y", lags=12)
    found = by(answer["autocorrelations"], "lag")
    assert_allclose(found.T, [acf(series, nlags=12)[1:], pacf(series, 12, method="ldb")[1:]])
    assert (answer["order"], answer["bands"]["upper"]) == (2, pytest.approx(1.959964 / 800**0.5))
    trending = {"y": (series + np.arange(800)).tolist()}
    assert api.ok("/v1/autocorrelations", data=trending, column="y", detrend=True)["order"] == 2
    trending["y"][5] = None
    assert api.refused("/v1/autocorrelations", data=trending, column="y")["errors"][0]["row"] == 6
