"""Where a classical figure does not hold, it is replaced or null, and the answer says so."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.diagnostics.support import ask, by, findings_of, reasons
from tests.support import codes, mixed_data


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("poisson", "count")])
def test_drop_one_tests_use_a_robust_covariance(api, data, family, target):
    formula, linear = f"{target} ~ g + a", family == "ols"
    model = api.fit(family, formula, data, covariance="hc0")
    reference = smf.ols(formula, data) if linear else smf.glm(formula, data, family=sm.families.Poisson())
    wald = reference.fit(cov_type="HC0", use_t=linear, **({} if linear else {"tol": 1e-13}))
    table, found = wald.wald_test_terms(scalar=True).table[1:], by(ask(api, model, "diagnostics")["terms"], "term")
    assert_allclose(found[["statistic", "p_value"]], table[["statistic", "pvalue"]].astype(float), rtol=1e-6)
    assert set(found.test) == {"robust_f" if linear else "robust_wald"}


def test_drop_one_tests_that_stay_classical_say_so(api, data):
    answer = ask(api, api.fit("softmax", "kind ~ a", data, covariance="hc0"), "diagnostics")
    assert (answer["terms"][0]["test"], codes(answer)) == ("likelihood_ratio", ["classical_tests"])


@pytest.mark.parametrize(
    ("family", "options"), [("ridge", {"penalty": 1}), ("lasso", {"penalty": 0.5}), ("pcr", {"components": 1})]
)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_shrinkage_is_not_taken_for_a_defect(api, data, family, options, noise):
    table = data.assign(y=2 * data.a + data.w + noise * data["shift"]).sort_values("a")
    model = api.fit(family, "y ~ a + w", table, **options)
    answer, rows = ask(api, model, "diagnostics"), ask(api, model, "residuals")
    assert answer["findings"] == []
    assert {test["statistic"] for test in answer["tests"]} == {None}
    assert all("penalty" in reasons(answer)[test["name"]] for test in answer["tests"])
    assert {row["leverage"] for row in rows["residuals"]} == {None}
    assert "penalty" in reasons(rows)["leverage"]
    assert (answer["anova"]["ssr"] is None) == (family != "pcr")


def test_a_penalised_fit_still_shows_its_curves_and_outliers(api, data):
    table = data.assign(y=data.amount + 0.2 * (data.a - 5) ** 2 + 15 * (data.index == 41))
    found = findings_of(ask(api, api.fit("ridge", "y ~ a + b", table), "diagnostics"))
    assert "poly(a, 2)" in found["nonlinearity"]
    assert "Row(s) 42" in found["outliers"]


@pytest.mark.parametrize("rows", [12, 30_000])
@pytest.mark.parametrize("origin", [0, 1e6])
def test_a_perfect_fit_is_flagged_and_not_tested(api, rows, origin):
    data = mixed_data(rows).assign(a=lambda table: table.a + origin)
    data["y"] = 0.3 * data.a - 0.3 * origin + 0.7 * data.w
    model = api.fit("ols", "y ~ a + w + k", data.to_parquet())
    answer = ask(api, model, "diagnostics")
    assert codes(model) == list(findings_of(answer)) == ["perfect_fit"]
    assert {row["statistic"] for row in answer["tests"] + answer["terms"]} == {None}
    assert all("perfect" in reasons(answer)[name] for name in ("reset", "terms", "standardized"))
    assert "poor_fit" in findings_of(ask(api, model, "diagnostics", data.assign(y=data.y + data["shift"])))
    faint = api.fit("ols", "y ~ a + w + k", data.assign(y=data.y + 1e-12 * (1 + origin) * data["shift"]).to_parquet())
    assert codes(faint) == []


@pytest.mark.parametrize("origin", [0, 1e6])
def test_the_one_row_off_a_line_has_no_studentized_residual_but_is_found(api, origin):
    table = pd.DataFrame({"x": np.arange(8) / 7}).assign(y=lambda t: origin + 0.3 * t.x + (t.index == 2))
    model = api.fit("ols", "y ~ x", table)
    answer = ask(api, model, "residuals")
    assert [row["studentized"] is None for row in answer["residuals"]] == (table.index == 2).tolist()
    assert "studentized (some rows)" in reasons(answer)
    assert "Row(s) 3" in findings_of(ask(api, model, "diagnostics"))["outliers"]


@pytest.mark.parametrize("spread", [0, 0.6])
def test_overdispersion_of_proportions(api, data, spread):
    random, trials = np.random.default_rng(9), data.k * 20
    chances = 1 / (1 + np.exp(2 - 0.4 * data.a + spread * random.normal(size=len(data))))
    table = data.assign(n=trials, share=random.binomial(trials, chances) / trials)
    answer = ask(api, api.fit("logistic", "share ~ a", table, weights="n"), "diagnostics")
    fit = smf.glm("share ~ a", table, family=sm.families.Binomial(), var_weights=trials).fit(tol=1e-13)
    test = by(answer["tests"], "name").loc["overdispersion"]
    assert (test.statistic, test.df) == pytest.approx((fit.pearson_chi2, fit.df_resid))
    assert list(findings_of(answer)) == ["overdispersion"] * (spread > 0)


def test_the_stated_conventions_are_those_in_use(api, data):
    glm = ask(api, api.fit("poisson", "count ~ a + amount", data), "diagnostics")
    assert "Unweighted" in glm["conventions"]["vif, condition_number"]
    assert glm["vif"][0]["vif"] == pytest.approx(1 / (1 - data.a.corr(data.amount) ** 2))
    model, fit = api.fit("ols", "amount ~ a - 1", data), smf.ols("amount ~ a - 1", data).fit()
    answer, evaluation = ask(api, model, "diagnostics"), ask(api, model, "evaluation")
    assert "constant added" in answer["conventions"]["breusch_pagan"]
    assert answer["tests"][0]["statistic"] == pytest.approx(
        sm.stats.het_breuschpagan(fit.resid, sm.add_constant(data.a))[0]
    )
    assert answer["conventions"]["anova, r_squared"].startswith("Uncentred")
    assert answer["r_squared"] == pytest.approx(1 - fit.ssr / fit.uncentered_tss)
    assert evaluation["conventions"]["r_squared"].startswith("Centred")
    assert evaluation["metrics"]["r_squared"] == pytest.approx(1 - fit.ssr / fit.centered_tss)


def test_correlations_name_why_they_are_missing(api):
    table = {"x": [1, 2, 4], "y": [3, 1, 7], "z": [0, 5, 1], "once": [1, None, None], "flat": [2, 2, 2]}
    for fields, expected in [
        ({"columns": ["x", "y"], "method": "partial", "given": ["z"]}, ["too_few_rows"]),
        ({"columns": ["x", "once"]}, ["rows_dropped", "too_few_rows"]),
        ({"columns": ["x", "flat"]}, ["constant_column"]),
    ]:
        answer = api.ok("/v1/correlations", data=table, **fields)
        assert (answer["correlations"][0]["estimate"], codes(answer)) == (None, expected)


@pytest.mark.parametrize("detrend", ["linear", "difference"])
def test_a_straight_line_is_constant_only_after_detrending(api, detrend):
    table = {"line": [1, 3, 5, 7, 9], "flat": [2] * 5}
    line, flat = (api.refused("/v1/autocorrelations", data=table, column=name, detrend=detrend) for name in table)
    assert "after detrending" in line["detail"]
    assert "detrending" not in flat["detail"]
