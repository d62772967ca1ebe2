"""Comparisons and evaluations tell the rows that a model was fitted on."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support import assert_same, codes, new_name, path_of


def loans(rows, seed=0, first=0, *, coarse=False):
    """Where they are `coarse`, every row looks like many others."""
    random = np.random.default_rng(seed)
    x = random.integers(3, size=rows) - 1.0 if coarse else random.normal(size=rows)
    y = (random.random(rows) < expit(x)).astype(int)
    return pd.DataFrame({"id": first + np.arange(rows), "x": x, "g": random.choice(["a", "b"], rows), "y": y})


def pair(api, data, **fields):
    name = new_name()
    for formula in ("y ~ x", "y ~ x + g"):
        api.fit("logistic", formula, data, name=name, **fields)
    return [f"{name}@1", f"{name}@2"]


def assert_judged_on(api, models, data, new, in_training, **fields):
    """The figures are those of the `new` rows alone."""
    for path, own in (("/v1/comparisons", {"models": models}), (f"/v1/models/{models[1]}/evaluation", {})):
        found = api.ok(path, data=data, **own, **fields)
        expected = api.ok(path, data=new, **own)
        assert (found["rows"]["used"], found["rows"]["in_training"]) == (len(new), in_training)
        assert expected["rows"]["in_training"] == 0
        assert ("training_rows_left_out" in codes(found)) == (in_training > 0)
        for key in ("differences", "models") if own else ("method", "metrics", "lift"):
            assert_same(found[key], expected[key])


def assert_all_training(api, models, data, **fields):
    assert api.refused("/v1/comparisons", models=models, data=data, **fields)["code"] == "training_rows"
    assert api.ok(f"/v1/models/{models[1]}/evaluation", data=data, **fields)["method"] == "training"


@pytest.fixture(params=["in memory", "streamed"])
def service(request, api, start):
    return api if request.param == "in memory" else start(stream_from_bytes=1)


@pytest.mark.parametrize("keep_data", [True, False])
def test_a_dataset_that_grows_and_is_corrected(service, keep_data):
    api = service
    data = loans(301, coarse=True).assign(split=lambda rows: np.where(rows.id % 3, "train", "test"))
    data.loc[[1, 2], "y"] = None
    name = api.upload_in_parts(data, 103)
    models = pair(api, name, where='split == "train"', keep_data=keep_data)
    assert_judged_on(api, models, name, data[data.split == "test"], 198)
    assert_all_training(api, models, name, where='split == "train" & id > 100')

    lookalikes = data[10:70].assign(id=lambda rows: rows.id + 1000)
    outcomes = data.loc[[1, 2]].assign(y=1.0)
    corrected = data.loc[[4, 5]].assign(x=7.0, split="test")
    api.ok(f"/v1/datasets/{name}/rows", data=pd.concat([lookalikes, outcomes, corrected]), key=["id"])
    new = pd.concat([data[data.split == "test"], outcomes, lookalikes])
    assert_judged_on(api, models, name, new, 198)
    assert_judged_on(api, models, name, new[new.id > 200], 66, where="id > 200")
    assert api.ok("/v1/comparisons", models=models, data=name, where="id > 200")["rows"] == {
        "used": 94,
        "dropped": 0,
        "filtered": 201,
        "in_training": 66,
    }


def test_a_replaced_dataset_is_new_unless_it_holds_the_same_rows(service):
    api = service
    old, other = loans(200, coarse=True), loans(200, seed=1, coarse=True)
    name = api.upload(old)
    models = pair(api, name)
    assert_judged_on(api, models, api.upload(other, name=name), other, 0)
    assert_judged_on(api, models, api.upload(pd.concat([old, other]), name=name), other, 200)
    assert_all_training(api, models, api.upload(old, name=name))


@pytest.mark.parametrize("keep_data", [True, False])
def test_a_file_that_grows_at_either_end(service, keep_data):
    api = service
    old, more = loans(200, coarse=True), loans(90, seed=1, first=200, coarse=True)
    models = pair(api, old.to_csv(index=False).encode(), where="id < 150", keep_data=keep_data)
    new = pd.concat([old[150:], more])
    assert_judged_on(api, models, pd.concat([old, more]), new, 150)
    assert_judged_on(api, models, api.upload_in_parts(pd.concat([more, old]), 70), new, 150)
    assert_all_training(api, models, old.assign(unused=1), where="id < 100")


def test_the_rows_of_either_model_are_left_out(api):
    data = loans(300)
    models = [api.fit("logistic", "y ~ x", data, where=where) for where in ("id < 100", "id >= 50 & id < 200")]
    found = api.ok("/v1/comparisons", models=[model["name"] for model in models], data=data)
    assert found["rows"] == {"used": 100, "dropped": 0, "in_training": 200}


def test_slices_and_shuffles_of_distinctive_rows(service):
    api = service
    old, more = loans(300), loans(100, seed=1, first=300)
    models = pair(api, old)
    assert_all_training(api, models, old[100:160])
    corrected = old[:150].assign(y=lambda rows: rows.y.where(rows.id > 1, 1 - rows.y))
    mixture = pd.concat([corrected, more]).sample(frac=1, random_state=0)
    assert_judged_on(api, models, api.upload_in_parts(mixture, 90), more, 150)


@pytest.mark.parametrize("coarse", [True, False])
def test_a_file_with_a_few_corrections_is_still_the_file(api, coarse):
    old, more = loans(300, coarse=coarse), loans(80, seed=1, first=300, coarse=coarse)
    models = pair(api, old)
    old.loc[[3, 50, 200], "x"] += 5
    assert_all_training(api, models, old)
    assert_judged_on(api, models, pd.concat([old, more]), more, 300)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("digits", [0, 1, 2, 3])
def test_rows_that_only_look_alike_are_new(api, digits, seed):
    old, new = (loans(300, seed=2 * seed + each).round(digits) for each in (0, 1))
    model = api.fit("logistic", "y ~ x + g", old)
    for rows in (new, new[:20]):
        assert api.ok(f"{path_of(model)}/evaluation", data=rows)["rows"]["in_training"] == 0


def test_the_same_subjects_with_fresh_outcomes_are_new(api):
    old = loans(400)
    later = old.assign(y=(np.random.default_rng(1).random(400) < expit(old.x)).astype(int))
    assert_judged_on(api, pair(api, old), later, later, 0)


def test_training_rows_can_be_kept_but_give_no_verdict(api):
    data = loans(600, seed=3)
    models = [api.fit("logistic", formula, data, where="id < 300")["name"] for formula in ("y ~ g", "y ~ x")]
    assert {row["better"] for row in api.ok("/v1/comparisons", models=models, data=data)["differences"]} == {
        "challenger"
    }
    found = api.ok("/v1/comparisons", models=models, data=data, include_training=True)
    assert found["rows"] == {"used": 600, "dropped": 0, "in_training": 300}
    assert {row["better"] for row in found["differences"]} == {None}
    page = api.send("/v1/comparisons?format=html", models=models, data=data, include_training=True).text
    assert "cannot show which model is better" in page
    found = api.ok(f"/v1/models/{models[1]}/evaluation", data=data, include_training=True)
    assert (found["method"], found["rows_scored"], codes(found)) == ("mixed", 600, ["training_rows"])
    assert api.ok(f"/v1/models/{models[1]}/evaluation", data=data, folds=3)["rows_scored"] == 600
    assert "300 of these rows are training rows" in api.send(f"/v1/models/{models[1]}/report", data=data).text


def test_imported_models_know_their_rows(api):
    data = loans(300)
    name = api.upload(data)
    model = api.fit("logistic", "y ~ x", name, where="id < 200")
    document = api.get(f"{path_of(model)}/export")
    for changes in ({}, {"provenance": None}, {"provenance": document["provenance"] | {"bitmap": "AAAA"}}):
        imported = api.ok("/v1/models/import", **document | changes | {"name": new_name()})["name"]
        assert_judged_on(api, [imported, imported], name, data[200:], 200)
    coefficients = {row["term"]: row["estimate"] for row in model["coefficients"]}
    bare = api.ok("/v1/models/import", name=new_name(), family="logistic", coefficients=coefficients)["name"]
    assert_all_training(api, [bare, bare], data[:200])


def test_training_rows_still_serve_as_history(api, series):
    data = series.assign(t=np.arange(200))
    model = api.fit("ols", "y ~ lag(y) + x", data[:150], time="t")
    found = api.ok(f"{path_of(model)}/evaluation", data=data)
    assert (found["method"], found["rows_scored"], found["rows"]["in_training"]) == ("new_data", 50, 150)
    assert_same(found["metrics"], api.ok(f"{path_of(model)}/evaluation", data=data[149:])["metrics"])
