"""A model with credibility over HTTP, from the finding that advises it to its export."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from tests.support import codes, figures, new_name, path_of, terms

FORMULA = "claims ~ age + (1 | postcode)"
GROUP = "(1 | postcode)"


def policies(seed, rows=1500):
    random = np.random.default_rng(seed)
    postcode = random.integers(0, 120, rows)
    age, years = random.uniform(-1, 1, rows), random.uniform(0.5, 2, rows)
    risk = np.random.default_rng(0).normal(0, 0.6, 120)[postcode]
    table = {"age": age, "years": years, "postcode": [f"p{code}" for code in postcode]}
    amount = np.exp(risk + random.normal(0, 0.5, rows))
    return pd.DataFrame(table | {"claims": random.poisson(years * np.exp(0.3 * age + risk - 1)), "amount": amount})


TRAINING, LATER = policies(1), policies(2)
NEW = [{"age": 0.5, "years": 1, "postcode": code} for code in ("p3", "elsewhere")]


@pytest.fixture(scope="module")
def model(api):
    return api.fit("poisson", FORMULA, api.upload(TRAINING), exposure="years")


def test_the_response_shows_the_variance_and_each_level(api, model):
    group = model["learnt"][GROUP]
    assert terms(model) == ["Intercept", "age"]
    assert group["std_dev"] ** 2 == pytest.approx(group["variance"])
    assert group["std_dev"] == pytest.approx(0.6, abs=0.15)
    assert model["statistics"]["df_residual"] == pytest.approx(1498 - group["degrees_of_freedom"])
    levels = pd.DataFrame(group["levels"]).set_index("level")
    assert levels.credibility.corr(TRAINING.groupby("postcode").claims.sum()) > 0.8
    assert GROUP in api.client.get(path_of(model), headers={"Accept": "text/plain"}).text.split("\n", 1)[1]


def test_one_row_a_batch_and_sql_agree_and_an_unseen_level_has_no_effect(api, model):
    batch = api.predict(model, NEW, include=["contributions"])
    intercept, slope = figures(model)
    effect = next(row["effect"] for row in model["learnt"][GROUP]["levels"] if row["level"] == "p3")
    assert batch["predictions"] == pytest.approx(np.exp(intercept + slope / 2 + np.array([effect, 0])))
    assert codes(batch) == ["unseen_level"]
    assert [row[GROUP] for row in batch["contributions"]] == [effect, 0]
    assert [api.predict(model, [row])["predictions"][0] for row in NEW] == batch["predictions"]
    database = sqlite3.connect(":memory:")
    pd.DataFrame([*NEW, NEW[0] | {"postcode": None}]).to_sql("rows", database)
    query = api.client.get(f"{path_of(model)}/export", params={"format": "sql", "table": "rows"}).text
    assert [row[0] for row in database.execute(query)] == pytest.approx([*batch["predictions"], None])
    database.close()


def test_an_import_and_a_refit_are_the_same_model(api, model):
    document = api.get(f"{path_of(model)}/export")
    imported = api.ok("/v1/models/import", **document | {"name": new_name()})
    refitted = api.ok(f"{path_of(model)}/refit", description="Again")
    answers = [api.predict(each, NEW, interval="prediction") for each in (model, imported, refitted)]
    for key in ("predictions", "lower", "upper"):
        assert answers[0][key] == answers[1][key] == pytest.approx(answers[2][key])
    assert imported["coefficients"] == model["coefficients"]
    document["estimate"]["level_variances"].pop()
    assert api.refused("/v1/models/import", **document)["code"] == "invalid_model"


def test_it_beats_both_pooling_and_free_levels_on_new_rows(api, model):
    for right in ("age", "age + postcode"):
        rival = api.fit("poisson", f"claims ~ {right}", TRAINING, exposure="years")
        folded = [api.get(f"{path_of(each)}/evaluation", folds=3)["metrics"]["rmse"] for each in (rival, model)]
        assert folded[1] < folded[0]
        comparison = api.ok("/v1/comparisons", models=[rival["name"], model["name"]], data=LATER)
        assert comparison["differences"][0]["estimate"] < 0


def test_a_sound_model_has_no_findings_on_its_own_rows_or_on_new_levels(api, model):
    path = path_of(model)
    own = api.get(f"{path}/diagnostics")
    assert own["findings"] == []
    assert own["pseudo_r_squared"]["deviance"] == pytest.approx(model["statistics"]["pseudo_r_squared"])
    assert own["terms"][0]["p_value"] == pytest.approx(model["coefficients"][1]["p_value"])
    assert api.ok(f"{path}/diagnostics", data=TRAINING[::-1])["terms"][0]["test"] == "wald_f"
    elsewhere = LATER.assign(postcode=LATER.postcode + "x")
    assert "poor_fit" not in [each["code"] for each in api.ok(f"{path}/diagnostics", data=LATER)["findings"]]
    drift = {row["name"]: row["status"] for row in api.ok(f"{path}/drift", data=elsewhere)["drift"]}
    assert (drift["age"], drift["postcode"]) == ("stable", "shifted")


def test_effects_and_the_report_take_in_the_levels(api, model):
    mean = np.mean(api.predict(model, TRAINING)["predictions"])
    (effect,) = api.get(f"{path_of(model)}/effects")["effects"]
    assert effect["estimate"] == pytest.approx(figures(model)[1] * mean)
    banded = api.fit("poisson", f"claims ~ old + {GROUP}", TRAINING.assign(old=np.where(TRAINING.age > 0, "y", "n")))
    young, old = (np.mean(api.predict(banded, TRAINING.assign(old=level))["predictions"]) for level in "ny")
    assert api.get(f"{path_of(banded)}/effects")["effects"][0]["estimate"] == pytest.approx(old - young)
    assert f"Credibility: {GROUP}" in api.client.get(f"{path_of(model)}/report").text


def test_the_mean_of_a_logarithm_allows_for_an_unseen_level(api):
    logged = api.fit("ols", f"log(amount) ~ {GROUP}", TRAINING)
    mean = api.predict(logged, NEW[1:], back_transform="mean")["predictions"][0]
    assert mean == pytest.approx(TRAINING.amount.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("family", "target", "advice"),
    [
        ("poisson", "claims", f"Replace postcode with {GROUP}, for"),
        ("ridge", "amount", f"{GROUP} and refit with family=ols"),
        ("huber", "amount", "Merge the rare ones with lump(postcode, 20)"),
    ],
)
def test_many_thin_levels_are_found_and_the_advice_suits_the_family(api, family, target, advice):
    def findings(rows):
        found = api.get(f"{path_of(api.fit(family, f'{target} ~ age + postcode', rows))}/diagnostics")["findings"]
        return {each["code"]: each["message"] for each in found}

    assert advice in findings(TRAINING)["thin_levels"]
    assert "thin_levels" not in findings(TRAINING.assign(postcode=TRAINING.postcode.str[:2]))
