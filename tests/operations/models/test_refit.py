"""A refit equals a fresh fit of the same recipe, and a version says which rows made it."""

import pytest

from tests.support import assert_same_fit, mixed_data, new_name, path_of, terms

RECIPES = [
    ("poisson", "count ~ scale(a) + g", {"exposure": "years", "weights": "w", "covariance": "hc1"}),
    ("logistic", "event ~ a * g", {"positive_class": 0, "confidence": 0.9}),
    ("lasso", "amount ~ a + b + w", {"penalty": "cv", "folds": 3, "seed": 4}),
    ("ols", "amount ~ a + b + w + shift + years", {"select": "aic"}),
    ("ols", "log(amount) ~ a - 1", {"covariance": "hac", "offset": "shift"}),
    ("ols", "amount ~ a", {"covariance": "hac", "hac_lags": 1}),
    ("softmax", "kind ~ a + b", {}),
    ("huber", "amount ~ poly(a, 2)", {"huber_threshold": 2.0}),
]


@pytest.mark.parametrize(("family", "formula", "fields"), RECIPES)
def test_a_refit_equals_a_fresh_fit(api, family, formula, fields):
    first = api.fit(family, formula, mixed_data(80), description="Notes", tags=["a"], **fields)
    later = mixed_data(600, seed=1)
    refitted = api.ok(f"{path_of(first)}/refit", data=later)
    fresh = api.fit(family, formula, later, **fields)
    assert_same_fit(refitted, fresh)
    for key in ("formula", "options", "positive_class", "steps"):
        assert refitted[key] == fresh[key]
    assert (refitted["name"], refitted["version"]) == (first["name"], 2)
    assert (refitted["description"], refitted["tags"]) == ("Notes", ["a"])


def test_a_dot_does_not_take_in_new_columns(api, data):
    first = api.fit("ols", "amount ~ .", data[["amount", "a", "g"]])
    assert terms(api.ok(f"{path_of(first)}/refit", data=data)) == terms(first)


def test_the_default_rows_are_the_source_dataset_as_it_is_now(api, data):
    dataset = api.upload(data[:100])
    first = api.fit("ols", "amount ~ a", dataset)
    assert first["source"]["dataset"] == dataset
    assert first["source"]["sha256"] == api.get(f"/v1/datasets/{dataset}")["sha256"]
    api.upload(data, name=dataset)
    response = api.client.post(f"{path_of(first)}/refit")
    assert response.status_code == 201, response.text
    assert response.json()["rows"]["used"] == len(data)
    assert response.json()["source"]["sha256"] == api.get(f"/v1/datasets/{dataset}")["sha256"]
    assert response.json()["source"]["sha256"] != first["source"]["sha256"]
    api.client.delete(f"/v1/datasets/{dataset}")
    assert api.refused(f"{path_of(first)}/refit", 404)["code"] == "dataset_not_found"


def test_a_model_without_a_source_dataset_asks_for_rows(api):
    model = api.fit_line(new_name())
    assert model["source"]["dataset"] is None
    assert api.refused(f"{path_of(model)}/refit")["errors"][0]["field"] == "data"


def test_codes_for_missing_and_the_choice_not_to_keep_rows_carry_over(api):
    model = api.fit_line(new_name(), na_values=["-99"], keep_data=False)
    refitted = api.ok(f"{path_of(model)}/refit", data=b"x;y\n1;2,5\n2;4\n-99;1\n4;9\n")
    assert (refitted["rows"]["used"], refitted["data_kept"]) == (3, False)
    assert api.ok(f"{path_of(model)}/refit", data=b"x,y\n1,2\n2,4\n4,9\n", keep_data=True)["data_kept"]


def test_a_retry_and_a_job_each_make_one_version(api, data):
    path = f"/v1/models/{api.fit('ols', 'amount ~ a', api.upload(data))['name']}/refit"
    assert [api.ok(path, headers={"Idempotency-Key": "monday"})["version"] for _ in range(2)] == [2, 2]
    assert api.finished(api.start_job(path))["model"].endswith("@3")


def test_imported_coefficients_are_estimated_afresh(api, data):
    given = {"name": new_name(), "family": "ridge", "target": "amount", "coefficients": {"Intercept": 1, "log(w)": 2}}
    imported = api.ok("/v1/models/import", **given)
    assert_same_fit(api.ok(f"{path_of(imported)}/refit", data=data), api.fit("ridge", "amount ~ log(w)", data))


def test_the_filter_carries_over_unless_another_is_given(api, data):
    first = api.fit(
        "poisson", "count ~ . + offset(log(years))", api.upload(data[["count", "a", "k", "years"]]), where="k < 3"
    )
    again = api.ok(f"{path_of(first)}/refit")
    assert_same_fit(again, first)
    assert again["source"]["where"] == "k < 3"
    assert api.ok(f"{path_of(first)}/refit", where="k > 1")["rows"]["used"] == (data.k > 1).sum()
    assert api.ok(f"{path_of(first)}/refit", where="TRUE")["rows"]["used"] == len(data)
