"""Rows that had no say in the fit are judged against it, and the training rows are known however they arrive."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from tests.diagnostics.support import ask, by, findings_of, reasons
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


def test_the_leverage_of_a_new_count(api, data):
    new, fit = mixed_data(20, seed=1), smf.glm("count ~ a + g", data, family=sm.families.Poisson()).fit(tol=1e-13)
    found = by(ask(api, api.fit("poisson", "count ~ a + g", data), "residuals", new)["residuals"], "row")
    assert_allclose(found.leverage, fit.get_prediction(new).se_mean ** 2 / fit.predict(new), rtol=1e-6)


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


def test_prediction_error_is_chows_test(api, data):
    new = mixed_data(40, seed=1)
    tests = by(ask(api, api.fit("ols", "amount ~ a + g", data, weights="w"), "diagnostics", new)["tests"], "name")
    both = data.merge(new, how="outer")
    old, pooled = (smf.wls("amount ~ a + g", table, weights=table.w).fit() for table in (data, both))
    chow = (pooled.ssr - old.ssr) / 40 / old.scale
    assert_allclose(tests.loc["prediction_error"], [chow, stats.f.sf(chow, 40, old.df_resid), 40])


@pytest.mark.parametrize("family", ["ols", "ridge", "huber", "lad"])
def test_an_effect_that_turned_round_is_a_poor_fit(api, data, family):
    new = mixed_data(seed=1).assign(a=lambda table: 10 - table.a).sort_values("a")
    found = findings_of(ask(api, api.fit(family, "amount ~ a + b", data), "diagnostics", new))
    assert "poor_fit" in found
    assert not found.keys() & {"bias", "autocorrelation"}


@pytest.mark.parametrize(("family", "target"), MODELS[1:])
def test_drift_is_found_in_other_families(api, family, target):
    model, new = api.fit(family, f"{target} ~ a + b", mixed_data(1000)), mixed_data(1000, seed=1)
    assert "poor_fit" in findings_of(ask(api, model, "diagnostics", new.assign(b=6e5 - new.b)))
    if family != "softmax":
        assert "too high" in findings_of(ask(api, model, "diagnostics", new.assign(a=new.a + 3)))["bias"]


@pytest.mark.parametrize(("family", "target"), MODELS)
@pytest.mark.parametrize("rows", [3, 40, 3000])
def test_sound_new_rows_rarely_seem_to_drift(api, family, target, rows):
    options, flagged = {"exposure": "years"} if family == "poisson" else {}, []
    for seed in range(12):
        model = api.fit(family, f"{target} ~ a + b + g", mixed_data(200, seed).to_parquet(), **options)
        found = findings_of(ask(api, model, "diagnostics", mixed_data(rows, 100 + seed)))
        flagged += found.keys() & {"bias", "poor_fit", "collinearity"}
    assert len(flagged) <= 1


def test_new_rows_lose_no_degrees_of_freedom(api, data):
    new = mixed_data(200, seed=1)
    for family, target, name, freedom in [
        ("logistic", "event", "hosmer_lemeshow", (8, 10)),
        ("poisson", "count", "overdispersion", (298, 200)),
    ]:
        model = api.fit(family, f"{target} ~ a", data)
        own, other = (by(ask(api, model, "diagnostics", rows)["tests"], "name").loc[name] for rows in (None, new))
        assert (own.df, other.df) == freedom
        if name == "hosmer_lemeshow":  # counts this small take their p-value from a score test
            assert other.p_value == pytest.approx(stats.chi2.sf(other.statistic, freedom[1]))
    means = np.array(api.predict(model, new)["predictions"])
    assert other.statistic == pytest.approx(((new["count"] - means) ** 2 / means).sum())


@pytest.mark.parametrize("rows", [1, 2])
def test_an_unlikely_event_or_two_is_no_drift(api, data, rows):
    model, new = api.fit("logistic", "event ~ a", data), data[:rows].assign(a=[-2, -2.001][:rows], event=1)
    answer = ask(api, model, "diagnostics", new)
    assert "poor_fit" not in findings_of(answer)
    assert "rows" in reasons(answer)["prediction_error"]
    assert ("bias" in reasons(answer)) == (rows == 1)
