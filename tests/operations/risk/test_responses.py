"""The response: its defaults, columns, limits and report."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.risk.support import betas as engine_betas
from tests.operations.risk.markets import BETAS, LOADINGS, betas, dated, prices, returns, slope
from tests.support import codes


def test_the_default_recipe(api):
    table = prices(days=50)
    answer = api.ok(BETAS, prices=dated(table), market="M")
    excess = np.log(table).diff()[1:] - 0.03 / 252
    expected = [slope(excess[name][at : at + 22], excess.M[at : at + 22]) for name in "ABC" for at in (0, 22)]
    assert_allclose([row["beta"] for row in answer["betas"]], expected)
    assert answer["conventions"]["returns_dropped"] == 5
    assert answer["betas"][0]["alpha"] is None
    assert codes(answer) == ["risk_free_assumed"]


def test_loadings_are_fitted_jointly_on_excess_returns(api):
    table, random = prices(), np.random.default_rng(2)
    factors = pd.DataFrame(random.normal(0, 1, (300, 2)), table.index, ["Mkt-RF", "SMB"]).assign(RF=0.02)
    table.iloc[40, 0] = np.nan
    answer = api.ok(LOADINGS, prices=dated(table), factors=dated(factors), factors_unit="percent", window=100, step=50)
    found = pd.DataFrame(answer["loadings"])[:3]
    excess = (table.A / table.A.shift() - 1 - 0.0002)[1:101]
    fit = sm.OLS(excess, sm.add_constant(factors[["Mkt-RF", "SMB"]][1:101] / 100), missing="drop").fit()
    assert (found.factor.tolist(), found.n[0]) == (["alpha", "Mkt-RF", "SMB"], 98)
    assert_allclose(found[["loading", "std_error", "ci_low"]], np.c_[fit.params, fit.bse, fit.conf_int()[0]])
    twice = api.ok(
        LOADINGS, prices=dated(table), factors=dated(factors.assign(X=factors.SMB * 2)), factors_unit="percent"
    )
    assert {row["status"] for row in twice["loadings"]} == {"collinear_factors"}


def test_a_result_too_large_for_json_is_refused_with_advice(start):
    api, fields = start(max_json_cells=1000), {"returns": dated(returns()), "market": "M", "step": 1}
    assert "format=arrow" in api.refused(BETAS, 413, **fields)["detail"]
    assert api.send(f"{BETAS}?format=arrow", **fields).status_code == 200


@pytest.mark.parametrize("window", ["all", 60])
def test_the_report_keeps_names_as_text(api, window):
    table = dated(returns().rename(columns={"A": "<script>$x$"}).assign(empty=np.nan))
    page = api.send(BETAS, returns=table, market="M", window=window, headers={"accept": "text/html"}).text
    assert "&lt;script&gt;$x$" in page
    assert "<script" not in page
    assert page.count("<img") == (4 if window == "all" else 7)


def test_each_figure_of_the_engine_reaches_its_column(api):
    table = returns()
    options = {"window": 100, "intercept": True, "covariance": "hc1", "confidence": 0.9, "adjust": "vasicek"}
    found, answer = betas(api, returns=dated(table), **options)
    expected, result = engine_betas(returns=table, **options)
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False)
    assert_allclose(found.prior_mean, found.groupby("end").beta.transform("mean"))
    assert answer["conventions"].items() >= result.conventions.items()
