"""The routes give the engine's figures under the right names, for the caller's own rows."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tsa.stattools import acf, pacf

from betaline.engine.diagnostics.collinearity import measure_collinearity
from tests.engine.diagnostics.support import assumptions_of, sample_of, terms_of
from tests.operations.diagnostics.support import ask, by
from tests.support import codes, path_of, problem_of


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


def test_several_classes_have_no_leverage_for_hc3(api, data):
    assert api.fit_refused("softmax", "kind ~ a", data, covariance="hc3")["errors"][0]["field"] == "covariance"


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("poisson", "count")])
def test_each_of_the_engines_figures_has_its_field(api, data, family, target):
    formula = f"{target} ~ g + a"
    answer = ask(api, api.fit(family, formula, data), "diagnostics")
    sample = sample_of(family, formula, data)
    with np.errstate(all="ignore"):
        for found, expected in [
            (by(answer["tests"], "name"), assumptions_of(sample)),
            (by(answer["terms"], "term"), terms_of(sample)),
        ]:
            assert list(found.index) == list(expected.index)
            assert_allclose(
                found[["statistic", "p_value", "df"]], expected[["statistic", "p_value", "df"]].astype(float)
            )
        collinearity = measure_collinearity(sample)
    assert_allclose(by(answer["vif"], "term").vif, collinearity.vif[1:])
    assert answer["condition_number"] == pytest.approx(collinearity.condition_number)
    assert (answer["pseudo_r_squared"] is None) == (family == "ols")
