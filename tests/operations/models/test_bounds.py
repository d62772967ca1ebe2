"""`bounds` over HTTP: what keeps them, and what refuses them."""

import numpy as np
import pytest

from tests.support import assert_same_fit, codes, figures, mixed_data, new_name, path_of

DATA = mixed_data()
BOUNDS = {"a": [None, 0.05], "g[top]": [-9, 9]}


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("ols", "amount ~ a + b + g", {"covariance": "cluster", "cluster": "k"}),
        ("ols", "amount ~ a + g | k", {}),
        ("lasso", "amount ~ a + b + g", {}),
        ("logistic", "event ~ a + g + monotone(b)", {"penalty": "cv"}),
        ("logistic", "event ~ a + g + woe(bins(b, 3))", {}),
        ("negative_binomial", "count ~ a + g", {"exposure": "years"}),
        ("tweedie", "count ~ a + g", {}),
    ],
)
def test_bounds_last_through_a_models_life(api, family, formula, fields):
    model = api.fit(family, formula, DATA, bounds=BOUNDS, **fields)
    (held,) = (row for row in model["coefficients"] if row["term"] == "a")
    assert (held["estimate"], held["std_error"], held["p_value"]) == (0.05, None, None)
    assert "on_bound" in codes(model)
    assert model["options"]["bounds"] == BOUNDS
    imported = api.ok("/v1/models/import", **api.get(f"{path_of(model)}/export") | {"name": new_name()})
    assert imported["coefficients"] == model["coefficients"]
    assert_same_fit(api.ok(f"{path_of(imported)}/refit", data=DATA), model)
    assert "findings" in api.get(f"{path_of(model)}/diagnostics")
    assert api.get(f"{path_of(model)}/effects")["effects"][0]["estimate"] > 0


def test_each_group_is_held(api):
    model = api.fit("ols", "amount ~ a", DATA, by="g", bounds={"a": [1, None]})
    assert [(row["estimate"], row["std_error"]) for row in model["coefficients"][1::2]] == [(1, None)] * 3
    assert codes(model) == ["on_bound"]
    assert api.ok("/v1/models/import", **api.get(f"{path_of(model)}/export"))["coefficients"] == model["coefficients"]


def test_bounds_that_are_not_reached_change_nothing(api):
    fits = [api.fit("poisson", "count ~ a + g", DATA, **more) for more in ({}, {"bounds": {"a": [0, None]}})]
    assert_same_fit(*fits)


def test_folds_keep_bounds_even_where_they_lack_the_band(api):
    fixed = api.fit("ols", "amount ~ a", DATA, bounds={"a": [None, 0]})
    found, expected = (
        api.get(f"{path_of(model)}/evaluation", folds=3)["metrics"]["rmse"]
        for model in (fixed, api.fit("ols", "amount ~ 1", DATA))
    )
    assert found == pytest.approx(expected)
    band = api.fit("ols", "amount ~ bins(a, 3)", DATA)["coefficients"][1]["term"]
    banded = api.fit("ols", "amount ~ bins(a, 3)", DATA, bounds={band: [0, None]})
    assert api.get(f"{path_of(banded)}/evaluation", folds=3)["metrics"]["rmse"] < expected


@pytest.mark.parametrize(("family", "fields"), [("ols", {}), ("poisson", {}), ("poisson", {"penalty": "cv"})])
def test_a_streamed_fit_is_the_same(api, start, family, fields):
    fields = fields | {"bounds": BOUNDS | {"Intercept": [None, 0.1]}}
    whole = api.fit(family, "count ~ a + g", DATA, **fields)
    streaming = start(stream_from_bytes=0)
    streamed = streaming.fit(family, "count ~ a + g", streaming.upload_in_parts(DATA, 100), **fields)
    for key in ("estimate", "std_error"):
        np.testing.assert_allclose(figures(streamed, key), figures(whole, key), rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "formula", "bounds", "says"),
    [
        ("ols", "amount ~ a", {"aa": [0, 1]}, "Did you mean"),
        ("ols", "amount ~ g", {"g": [0, 1]}, "g[mid]"),
        ("ols", "amount ~ g", {"g[low]": [0, 1]}, "reference level"),
        ("ols", "amount ~ a", {"a": [1, 0]}, "above its high"),
        ("ols", "amount ~ a", {"a": [1]}, "[low, high]"),
        ("ols", "amount ~ a + I(2 * a)", {"I(2 * a)": [1, 2]}, "depend on others"),
        ("ols", "amount ~ a | g", {"Intercept": [0, 1]}, "no term"),
        ("ols", "amount ~ a + (1 | g)", {"a": [0, 1]}, "cannot be combined"),
        ("poisson", "count ~ a | g", {"a": [0, 1]}, "only in ols"),
        ("huber", "amount ~ a", {"a": [0, 1]}, "does not apply"),
    ],
)
def test_refusals(api, family, formula, bounds, says):
    assert says in api.fit_refused(family, formula, DATA, bounds=bounds)["detail"]
