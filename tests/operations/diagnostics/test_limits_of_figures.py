"""Where a classical figure does not hold, it is replaced or null, and the answer says so."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from tests.engine.diagnostics.support import simulate
from tests.operations.diagnostics.support import ask, findings_of, reasons
from tests.support import codes, mixed_data


def test_drop_one_tests_of_several_classes_use_the_models_covariance(api, data):
    answer = ask(api, api.fit("softmax", "kind ~ a", data, covariance="hc0"), "diagnostics")
    assert (answer["terms"][0]["test"], codes(answer)) == ("robust_wald", [])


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


def test_powers_of_one_input_are_no_finding(api):
    table = simulate("ols", 400, 0).assign(a=lambda table: table.a + 20)
    answer = ask(api, api.fit("ols", "y ~ poly(a, 2) + b", table), "diagnostics")
    assert (findings_of(answer), answer["vif"][0]["flagged"]) == ({}, True)
