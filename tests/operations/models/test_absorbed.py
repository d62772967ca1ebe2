"""Absorbed effects on every route."""

import numpy as np
import pandas as pd
import pytest

from tests.support import codes, figures, new_name, path_of, terms


def panel(seed=0, firms=300, years=4):
    """Sorted by firm. The firms' effects are the same under every seed."""
    random = np.random.default_rng(seed)
    firm, year = np.indices((firms, years)).reshape(2, -1)
    x = random.normal(size=len(firm)) + np.sin(firm)
    signal = 0.4 * x + np.sin(firm) + year / 10
    columns = {"firm": firm, "year": 2020 + year, "x": x, "twin": x + random.normal(0, 0.1, len(x))}
    return pd.DataFrame(columns | {"y": signal + random.normal(size=len(x)), "n": random.poisson(np.exp(2 + signal))})


ROWS = panel()
WITH_A_SINGLETON = pd.concat([ROWS, ROWS[:1].assign(firm=999)], ignore_index=True)


@pytest.fixture(scope="module", params=[("ols", "y"), ("poisson", "n")], ids=str)
def model(api, request):
    family, target = request.param
    dataset = api.upload(WITH_A_SINGLETON)
    return api.fit(family, f"{target} ~ x | firm + year", dataset, covariance="cluster", cluster="firm")


def test_the_answer_counts_the_levels_and_shows_only_the_terms(api, model):
    assert (terms(model), model["absorbed"]) == (["x"], {"firm": 300, "year": 4})
    assert (model["rows"]["used"], model["rows"]["dropped"], codes(model)) == (1200, 1, ["singletons"])
    assert (model["statistics"]["df_residual"], model["statistics"]["df_model"]) == (1200 - 1 - 303, 1)
    assert 0 < model["statistics"]["within_r_squared"] < 1
    assert "Absorbed: firm (300 levels), year (4 levels)" in api.client.get(f"{path_of(model)}?format=text").text


@pytest.mark.parametrize("firm", [999, 1000, None])
def test_a_level_without_an_estimate_is_invalid(api, model, firm):
    rows = [{"x": 0, "firm": 1, "year": 2020}, {"x": 0, "firm": firm, "year": 2020}]
    problem = api.refused(f"{path_of(model)}/predict", data=rows)
    assert problem["code"] == ("unknown_level" if firm else "missing_value")
    assert [value is None for value in api.predict(model, rows, on_invalid="null")["predictions"]] == [False, True]


def test_a_sound_model_has_no_findings_on_its_own_rows_or_on_new_ones(api, model):
    own = api.get(f"{path_of(model)}/diagnostics")
    assert (own["data"], own["rows"]["used"], own["findings"]) == ("training", 1200, [])
    assert api.ok(f"{path_of(model)}/diagnostics", data=ROWS[::-1])["data"] == "training"
    new = api.ok(f"{path_of(model)}/diagnostics", data=panel(1))
    assert not {"bias", "poor_fit"} & {finding["code"] for finding in new["findings"]}
    assert "firm (300 levels)" in api.client.get(f"{path_of(model)}/report").text


def test_folds_leave_each_level_some_rows_to_learn_from(api, model):
    training, folded = (api.get(f"{path_of(model)}/evaluation", **query) for query in ({}, {"folds": 10}))
    assert folded["rows_scored"] > 1150
    assert folded["metrics"]["rmse"] > training["metrics"]["rmse"]


def test_it_is_refitted_exported_and_imported(api, model):
    refitted = api.ok(f"{path_of(model)}/refit", description="again")
    imported = api.ok("/v1/models/import", **api.get(f"{path_of(model)}/export") | {"name": new_name()})
    for each in (refitted, imported):
        assert (each["absorbed"], figures(each, "std_error")) == (model["absorbed"], figures(model, "std_error"))
        assert api.predict(each, ROWS[:5])["predictions"] == api.predict(model, ROWS[:5])["predictions"]


@pytest.mark.parametrize(
    "change",
    [{"effects": [0]}, {"levels": [[0]]}, {"levels": [[], []]}, {"levels": [[0, 10**9], [0]]}, {"free": [None] * 304}],
)
def test_spoilt_effects_are_not_imported(api, model, change):
    document = api.get(f"{path_of(model)}/export")
    document["estimate"]["absorbed"] |= change
    assert api.refused("/v1/models/import", **document)["code"] == "invalid_model"


def test_no_finding_advises_giving_up_a_term_or_the_effects(api):
    wild = ROWS.assign(y=np.exp(ROWS.y), n=ROWS.n * np.random.default_rng(0).integers(0, 4, len(ROWS)))
    for family, target in (("ols", "y"), ("poisson", "n")):
        model = api.fit(family, f"{target} ~ x + twin | firm + year", wild)
        findings = api.get(f"{path_of(model)}/diagnostics")["findings"]
        assert {"collinearity", "correlated_predictors"} <= {finding["code"] for finding in findings}
        advice = " ".join(finding["message"] for finding in findings).lower()
        assert not [words for words in ("remove", "refit with family", "penalty", "lag(") if words in advice]
