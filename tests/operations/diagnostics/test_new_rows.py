"""Rows that had no say in the fit are judged against it, and the training rows are known however they arrive."""

import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.operations.diagnostics.support import ask, by, findings_of, reasons
from tests.support import figures, mixed_data, new_name, terms

MODELS = [("ols", "amount"), ("logistic", "event"), ("poisson", "count"), ("softmax", "kind")]


def test_a_new_row_is_measured_against_the_stored_fit(api, data):
    model, new = api.fit("ols", "amount ~ a + g", data, weights="w"), mixed_data(20, seed=1)
    new.loc[0, "a"] = 90
    fit = smf.wls("amount ~ a + g", data, weights=data.w).fit()
    predicted, answer = fit.get_prediction(new, weights=new.w), ask(api, model, "residuals", new)
    found = by(answer["residuals"], "row")
    assert_allclose(found.leverage, new.w * predicted.se_mean**2 / fit.scale)
    assert_allclose(found.standardized, (new.amount - predicted.predicted_mean) / predicted.se_obs)
    assert found.leverage[1] > 1
    assert found[["studentized", "cooks_distance"]].isna().all(axis=None)
    assert reasons(answer).keys() == {"studentized", "cooks_distance"}
    assert ask(api, model, "residuals", new[:1])["residuals"][0] == pytest.approx(answer["residuals"][0])


@pytest.mark.parametrize(("family", "options"), [("ols", {"covariance": "hc3"}), ("ridge", {}), ("huber", {})])
def test_a_new_rows_leverage_needs_the_classical_covariance(api, data, family, options):
    answer = ask(api, api.fit(family, "amount ~ a", data, **options), "residuals", mixed_data(5, seed=1))
    assert {row["leverage"] for row in answer["residuals"]} == {None}
    assert "covariance" in reasons(answer)["leverage"]


@pytest.mark.parametrize(("family", "target"), MODELS)
def test_the_training_rows_are_known_in_any_order_and_to_any_import(api, data, family, target):
    model = api.fit(family, f"{target} ~ a + b", data)
    kept = ask(api, model, "diagnostics")
    exported = api.client.post(f"/v1/models/import?name={new_name()}", json=ask(api, model, "export")).json()
    for route in ("diagnostics", "residuals"):
        assert ask(api, exported, route, data) | {"model": 0, "reading": 0} == ask(api, model, route) | {
            "model": 0,
            "reading": 0,
        }
    rows = [dict(zip(terms(model), row.tolist(), strict=False)) for row in figures(model).reshape(-1, 3)]
    given = rows[0] if len(rows) == 1 else {"ant": {}, "bee": rows[0], "cat": rows[1]}
    bare = api.ok("/v1/models/import", name=new_name(), family=family, target=target, coefficients=given)
    for subject, table in [(model, data[::-1]), (bare, data)]:
        found = ask(api, subject, "diagnostics", table)
        assert found["data"] == "training"
        assert_allclose(by(found["terms"], "term").statistic, by(kept["terms"], "term").statistic, rtol=1e-6)
        assert ask(api, subject, "diagnostics", mixed_data(seed=1))["data"] == "posted"


def test_new_rows_are_never_refitted(api, data):
    new = mixed_data(seed=1).assign(amount=lambda table: table.amount + 9)
    answer = ask(api, api.fit("ols", "amount ~ a + b", data), "diagnostics", new)
    errors = new.amount - smf.ols("amount ~ a + b", data).fit().predict(new)
    assert answer["anova"] == pytest.approx({"sst": new.amount.var() * 299, "ssr": None, "sse": errors @ errors})
    assert {row["statistic"] for row in answer["terms"]} == {None}
    assert reasons(answer).keys() >= {"ssr", "terms", "durbin_watson p_value"}
    assert f"too low, by {errors.mean():.3g}" in findings_of(answer)["bias"]


@pytest.mark.parametrize("rows", [1, 2])
def test_an_unlikely_event_or_two_is_no_drift(api, data, rows):
    model, new = api.fit("logistic", "event ~ a", data), data[:rows].assign(a=[-2, -2.001][:rows], event=1)
    answer = ask(api, model, "diagnostics", new)
    assert "poor_fit" not in findings_of(answer)
    assert "rows" in reasons(answer)["prediction_error"]
    assert ("bias" in reasons(answer)) == (rows == 1)
