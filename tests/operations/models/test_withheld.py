"""A figure that a warning shows to be wrong is null."""

import numpy as np
import pytest

from tests.support import codes, mixed_data, path_of

TESTS = {"statistic", "p_value"}
INTERVALS = {"ci_low", "ci_high"}


def nulls(row):
    return {name for name in ("estimate", "std_error", *TESTS, *INTERVALS) if row[name] is None}


@pytest.mark.parametrize(
    ("code", "formula", "options", "withheld"),
    [
        ("perfect_fit", "exact ~ a", {}, TESTS),
        ("after_selection", "amount ~ a + b", {"select": "aic"}, TESTS | INTERVALS),
    ],
)
def test_tests_are_withheld_on_every_route_and_prediction_intervals_stay(api, code, formula, options, withheld):
    data = mixed_data(60).assign(exact=lambda table: 0.1 + table.a / 3)
    model = api.fit("ols", formula, data, **options)
    effects = api.get(f"{path_of(model)}/effects")
    assert code in codes(model)
    assert code in codes(effects)
    assert nulls(model["coefficients"][1]) == nulls(effects["effects"][0]) == withheld
    assert model["statistics"]["f_p_value"] is None
    assert (model["statistics"]["aic"] is None) == (code == "perfect_fit")
    assert {row["p_value"] for row in api.get(f"{path_of(model)}/diagnostics")["terms"]} == {None}
    assert api.predict(model, data[:1], interval="prediction")["lower"][0] is not None


def test_an_extreme_quantile_has_only_estimates(api):
    data = mixed_data(200)
    model = api.fit("quantile", "amount ~ a", data, quantile=0.98)
    assert nulls(model["coefficients"][1]) == {"std_error"} | TESTS | INTERVALS
    assert "interval_unavailable" in codes(api.predict(model, data[:1], interval="confidence"))


def test_a_separated_term_has_no_estimate_and_still_predicts(api):
    model = api.fit("logistic", "y ~ g", {"g": list("aaabbbccc"), "y": [0, 1, 1, 1, 0, 0, 0, 0, 0]})
    assert [row["ratio"] for row in model["coefficients"]] == [pytest.approx(2), pytest.approx(0.25), None]
    assert model["coefficients"][2]["estimate"] is None
    assert api.predict(model, [{"g": "c"}])["predictions"] == [0]


def test_a_comparison_needs_the_groups_that_a_model_names(api):
    old, new = (mixed_data(200, seed).assign(id=np.arange(200) // 2) for seed in (0, 1))
    names = [api.fit("ols", formula, old, panel=["id"])["name"] for formula in ("amount ~ 1", "amount ~ a")]
    once, repeated, lacking = (
        api.ok("/v1/comparisons", models=names, data=rows)
        for rows in (new, new.loc[new.index.repeat(9)], new.drop(columns="id"))
    )
    assert repeated["differences"][0]["std_error"] == pytest.approx(once["differences"][0]["std_error"], rel=0.2)
    assert (lacking["differences"][0]["p_value"], lacking["differences"][0]["better"]) == (None, None)
    assert "id" in lacking["unavailable"][0]["reason"]


def test_few_rows_drift_only_beyond_chance(api):
    path = path_of(api.fit("ols", "amount ~ a", mixed_data(500)))
    samples = [mixed_data(20, seed) for seed in range(1, 11)]
    assert sum(api.ok(f"{path}/drift", data=rows)["status"] != "stable" for rows in samples) <= 1
    assert api.ok(f"{path}/drift", data=samples[0].assign(a=samples[0].a + 5))["status"] == "shifted"
