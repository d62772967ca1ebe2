"""What a fit knew still holds when its model reads new rows, by whatever route."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from betaline.operations.models import fit
from tests.support import LINE, codes, figures, new_name, path_of


def reimported(api, model, *, without=()):
    """`without` names parts of the estimate that earlier releases did not store."""
    document = api.get(f"{path_of(model)}/export")
    for name in without:
        document["estimate"].pop(name, None)
        document["estimate"]["statistics"].pop(name, None)
    return api.ok("/v1/models/import", **document | {"name": new_name()})


def scored_dataset(api, model, dataset, **fields):
    accepted = api.start_job(f"{path_of(model)}/score", data=dataset, output=new_name(), **fields)
    return api.get(f"/v1/jobs/{api.finished(accepted)['id']}/result")


def infer(api, model, name, datatype, cells):
    tensor = {"name": name, "datatype": datatype, "shape": [len(cells)], "data": cells}
    return api.send(f"/v2/models/{model['name']}/infer", inputs=[tensor])


@pytest.mark.parametrize("level", ["low", "top"])
@pytest.mark.parametrize(
    ("family", "target", "value", "fields"),
    [
        ("logistic", "event", 0, {}),
        ("poisson", "count", 0, {}),
        ("softmax", "kind", "bee", {}),
        ("logistic", "kind", "bee", {"multiclass": "ovr"}),
    ],
)
def test_only_the_separated_level_is_flagged(api, data, family, target, value, fields, level):
    data.loc[data.g == level, target] = value
    model = api.fit(family, f"{target} ~ a + b + g", data, **fields)
    for each in (model, reimported(api, model, without=["escapes"])):
        assert codes(api.predict(each, data[data.g != level])) == []
        assert codes(api.predict(each, data[data.g == level][:1])) == ["separation"]
        assert api.predict(each, data)["warnings"][0]["message"].startswith(f"{(data.g == level).sum()} row(s)")


def test_separation_and_the_event_reach_every_route(api):
    rows = pd.DataFrame({"g": list("aaabbbccc"), "y": [0, 1, 1, 1, 0, 0, 0, 0, 0]})
    model = api.fit("logistic", "y ~ g", rows, positive_class=0)
    as_file = api.send(f"{path_of(model)}/predict?format=csv", data=b"g\nc\n")
    assert as_file.headers["betaline-warnings"] == "separation"
    parameters = infer(api, model, "g", "BYTES", ["c"]).json()["parameters"]
    assert (json.loads(parameters["warnings"])[0]["code"], parameters["positive_class"]) == ("separation", "0")
    scored = scored_dataset(api, model, api.upload(rows))
    assert (codes(scored), scored["positive_class"]) == (["separation"], 0)
    assert "separation" in codes(api.ok(f"{path_of(model)}/evaluation", data=rows[1:]))


def test_a_hundred_separated_classes_share_one_warning(api):
    rows = [{"y": f"c{y}", "g": f"g{g}"} for y in range(110) for g in range(7) if (y + 1) >> g & 1]
    model = api.fit("logistic", "y ~ g", rows, multiclass="ovr")
    assert codes(model) == ["separation"]
    assert codes(api.predict(model, rows[:1])) == ["separation"]


@pytest.mark.parametrize("fields", [{}, {"covariance": "hc0"}, {"penalty": 0.01}])
def test_overdispersed_figures_say_so(api, data, fields):
    data["wild"] = np.random.default_rng(1).negative_binomial(1, 0.1, len(data))
    model = api.fit("poisson", "wild ~ a", data, **fields)

    def warns(model, **options):
        return "overdispersion" in codes(api.predict(model, data[:2], **options))

    assert not warns(model)
    assert warns(model, counts=[0])
    assert warns(reimported(api, model, without=["pearson"]), counts=[0])
    assert warns(model, interval="prediction") == ("penalty" not in fields)  # which has no interval
    assert warns(model, interval="confidence") == (not fields)
    assert not warns(api.fit("poisson", "count ~ a + b + g", data, exposure="years", **fields), counts=[0])


@pytest.mark.parametrize("from_dataset", [False, True])
def test_a_model_remembers_its_codes_for_missing(api, from_dataset):
    text = b"x,y\n0,1\n50,101\n200,401\n99,4\n?,5\n"
    options = {"na_values": [99, "?"]}
    if from_dataset:
        model = api.fit("ols", "y ~ x", api.upload(text, **options))
    else:
        model = api.fit("ols", "y ~ x", text, **options)
    assert model["na_values"] == ["99", "?"]
    for each in (model, reimported(api, model)):
        assert api.predict(each, [{"x": 1}])["predictions"] == pytest.approx([3])
        assert api.refused(f"{path_of(each)}/predict", data=[{"x": 99}])["code"] == "missing_value"
    answer = api.predict(model, b"key,x\n99,4\n2,99\n3,7\n", on_invalid="null", id="key", na_values=[7])
    assert (answer["predictions"], answer["id"]) == ([pytest.approx(9), None, None], [99, 2, 3])
    assert infer(api, model, "x", "FP64", [99.0]).status_code in (400, 422)
    assert codes(scored_dataset(api, model, api.upload({"x": [1, 99]}), on_invalid="null")) == ["invalid_rows"]
    evaluation = api.ok(f"{path_of(model)}/evaluation", data={"x": [1, 2, 99, 3], "y": [3, 5, 0, 99]})
    assert (evaluation["rows"]["dropped"], evaluation["metrics"]["rmse"]) == (2, pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event")])
def test_rows_without_weights_count_once(api, data, family, target):
    model, holdout = api.fit(family, f"{target} ~ a", data[:200], weights="w"), data[200:]
    bare = api.ok(f"{path_of(model)}/evaluation", data=holdout.drop(columns="w"))
    assert bare["metrics"] == api.ok(f"{path_of(model)}/evaluation", data=holdout.assign(w=1))["metrics"]
    assert codes(bare) == ["weights_assumed"]
    assert "weights_assumed" in codes(api.ok(f"{path_of(model)}/diagnostics", data=holdout.drop(columns="w")))


def test_null_rows_quote_a_cell_of_each_kind(api, data):
    model = api.fit("ols", "amount ~ g + log(w)", data)
    rows = pd.DataFrame({"g": ["boat", "low", "low", "ship", "low", "low"], "w": ["1", "n.a.?", "-1", "1", "", "1"]})
    text = rows.to_csv(index=False).encode()
    answer = api.predict(model, text, on_invalid="null")
    assert codes(answer) == ["invalid_rows"], answer["warnings"]
    (warning,) = answer["warnings"]
    for part in ("5 row(s)", "'boat'", "row 5, column 'w': the value is missing.", "'n.a.?' is not a number", "at -1"):
        assert part in warning["message"]
    in_parts = api.upload_in_parts(rows, 3, lambda part, index: part.to_csv(index=index).encode())
    assert scored_dataset(api, model, in_parts, on_invalid="null")["warnings"] == [warning]


def test_a_scored_dataset_warns_of_each_column_and_counts_its_row_groups(api, data):
    model = api.fit("ols", "log(w) ~ lump(g, 2) + lump(h, 2)", data.assign(h=data.g[::-1].to_numpy()))
    rows = pd.DataFrame({"g": ["boat", "low"] * 3, "h": ["low", "ship"] * 3})
    direct = api.predict(model, rows[:2])["warnings"]
    scored = scored_dataset(api, model, api.upload_in_parts(rows, 2))["warnings"]
    others = " That is in one row group; 2 more have this warning."
    expected = {each["message"] + others * (each["code"] != "transformed_target") for each in direct}
    assert len(expected) == 3
    assert {each["message"] for each in scored} == expected


def test_a_misspelt_column_is_the_tables_to_rename(api):
    model = api.fit("ols", "y ~ area + area2", {"area": [1, 2, 4, 3], "area2": [1, 0, 0, 1], "y": [1, 2, 3, 5]})
    detail = api.refused(f"{path_of(model)}/predict", data=[{"aera": 1, "area2": 1}])["detail"]
    assert detail.endswith("If its 'aera' is that column, rename it to 'area'.")
    assert "area2" not in api.refused(f"{path_of(model)}/predict", data=[{"area2": 1}])["detail"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("fields", [{}, {"penalty": 0.1}])
def test_rounding_is_no_predictor(start, data, streamed, fields):
    api = start(stream_from_bytes=0)
    data["c"] = np.where(data.event, 0.1 + 0.2, 0.3)
    rows = api.upload_in_parts(data, 100) if streamed else data
    assert api.fit_refused("logistic", "event ~ a + scale(c)", rows, **fields)["code"] == "constant_column"
    model, plain = (api.fit("logistic", f"event ~ a{more}", rows, **fields) for more in (" + center(c)", ""))
    assert_allclose(figures(model)[:2], figures(plain), rtol=1e-6)
    answer = api.predict(reimported(api, model), data)
    assert_allclose(answer["probabilities"], api.predict(plain, data)["probabilities"], rtol=1e-6)
    assert codes(answer) == []


def test_a_fit_that_fails_at_the_last_step_leaves_no_file(start, place, monkeypatch):
    api, document_of = start(), fit.document_of
    monkeypatch.setattr(fit, "document_of", lambda model, **rest: document_of(model, **rest | {"name": "no name"}))
    assert api.fit_refused("ols", "y ~ x", LINE)["code"] == "invalid_model"
    assert not list(Path(place["store"]).glob("*/*"))
