"""Effects, reasons, points and `back_transform` over HTTP, for new models and for those of the first release."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from betaline.operations.models import fit as fitting
from tests.store.record_format import FORMATS
from tests.support import codes, new_name, path_of, problem_of

SCALE = {"base": 600, "odds": 50, "double": 20}


def test_reasons_and_points_are_the_same_in_json_a_form_and_a_scored_dataset(api, data):
    model = api.fit("logistic", "event ~ a + b + g", data)
    rows = data[:30].assign(a=data.a[:30].mask(data.index[:30] == 3))
    asked = {"include": ["reasons"], "points": SCALE, "on_invalid": "null"}
    answer = api.predict(model, rows, **asked)
    assert (answer["reasons"][3], answer["points"][3]) == (None, None)
    response = api.send(f"{path_of(model)}/predict?format=csv", data=rows.to_csv(index=False).encode(), **asked)
    output = new_name()
    api.finished(api.start_job(f"{path_of(model)}/score", data=api.upload(rows), output=output, **asked))
    scored = pd.DataFrame(api.get(f"/v1/datasets/{output}/rows")["rows"])
    for table in (pd.read_csv(io.BytesIO(response.content)), scored):
        assert list(table)[3:6] == ["points", "reason[1]", "reason_amount[1]"]
        np.testing.assert_allclose(table.points, np.array(answer["points"], dtype=float))
        assert table["reason[1]"].fillna("").tolist() == [row[0]["input"] if row else "" for row in answer["reasons"]]


@pytest.mark.parametrize("scale", [{"base": 600}, SCALE | {"odds": 0}, SCALE | {"pdo": 20}, 600])
def test_a_faulty_scale_is_refused(api, data, scale):
    api.refused(f"{path_of(api.fit('logistic', 'event ~ a', data))}/predict", data=data[:1], points=scale)


def test_an_export_carries_the_averages(api, data):
    model = api.fit("ols", "log(amount) ~ a + g", data, keep_data=False)
    copy = api.ok("/v1/models/import", **api.get(f"{path_of(model)}/export"))
    first, second = (api.predict(each, data[:5], back_transform="mean", include=["reasons"]) for each in (model, copy))
    assert first | {"model": None} == second | {"model": None}
    assert first["smearing"] > 1
    assert "prediction_scale" not in first


def test_averages_that_were_not_stored_come_from_the_kept_rows(api, data, monkeypatch):
    asked = {"back_transform": "mean", "include": ["reasons"]}
    expected = api.predict(api.fit("ols", "log(amount) ~ a + g", data, weights="w"), data[:5], **asked)
    save = fitting.save

    def save_without_averages(services, document, *others, **named):
        estimate = document.estimate.model_copy(update={"means": None, "smearing": None})
        return save(services, document.model_copy(update={"estimate": estimate}), *others, **named)

    monkeypatch.setattr(fitting, "save", save_without_averages)
    model = api.fit("ols", "log(amount) ~ a + g", data, weights="w")
    assert api.get(f"{path_of(model)}/export")["estimate"]["smearing"] is None
    found = api.predict(model, data[:5], **asked)
    assert found["predictions"] == pytest.approx(expected["predictions"], rel=1e-12)
    assert found["reasons"] == [[pytest.approx(reason) for reason in row] for row in expected["reasons"]]


def test_a_released_store_is_explained_or_names_the_remedy(start, place):
    shutil.copytree(FORMATS / "0001", place["store"])
    api = start()
    recorded = map(json.loads, (FORMATS / "0001" / "answers.jsonl").read_text(encoding="utf-8").splitlines())
    rows = next(body["data"] for _, path, body, _ in recorded if path == "models/terms/predict")
    assert any(api.ok("/v1/models/logistic/predict", data=rows, include=["reasons"], points=SCALE)["reasons"])
    assert api.get("/v1/models/logistic/effects")["effects"][0]["std_error"] > 0
    assert api.client.get("/v1/models/logistic/plots/effect.svg?column=g").status_code == 200
    assert api.ok("/v1/models/terms/predict", data=rows, back_transform="median")["predictions"][-1] > 5
    for asked in ({"back_transform": "mean"}, {"include": ["reasons"]}):
        problem = api.refused("/v1/models/terms/predict", 409, data=rows, **asked)
        assert problem["code"] == "data_not_kept"
        assert "/v1/models/terms@1/refit" in problem["detail"]
    assert problem_of(api.client.get("/v1/models/ols/effects"), 409)["code"] == "data_not_kept"


def test_effects_over_kept_and_posted_rows(api, data):
    model = api.fit("ols", "log(amount) ~ a + g", data)
    kept = api.get(f"{path_of(model)}/effects")
    assert codes(kept) == ["transformed_target"]
    for effect, coefficient in zip(kept["effects"], model["coefficients"][1:], strict=True):
        for key in ("term", "estimate", "std_error", "p_value", "ci_low"):
            assert effect[key] == pytest.approx(coefficient[key])
    assert api.ok(f"{path_of(model)}/effects", data=data)["effects"] == kept["effects"]
    assert api.client.get(f"{path_of(model)}/effects?format=csv").text.count("\n") == 4


def test_effects_by_class_add_up_to_nothing_and_votes_have_none(api, data):
    effects = pd.DataFrame(api.get(f"{path_of(api.fit('softmax', 'kind ~ a + g', data))}/effects")["effects"])
    assert effects["class"].tolist() == ["ant", "bee", "cat"] * 3
    np.testing.assert_allclose(effects.groupby("term").estimate.sum(), 0, atol=1e-10)
    problem_of(api.client.get(f"{path_of(api.fit('perceptron', 'kind ~ a', data))}/effects"))
    assert api.get(f"{path_of(api.fit('ols', 'amount ~ 1', data))}/effects")["effects"] == []


@pytest.mark.parametrize(("family", "target"), [("poisson", "count"), ("softmax", "kind")])
@pytest.mark.parametrize("column", ["a", "g"])
def test_the_effect_plot_names_its_column(api, data, family, target, column):
    response = api.client.get(f"{path_of(api.fit(family, f'{target} ~ a * g', data))}/plots/effect.svg?column={column}")
    assert f"Effect of {column}" in response.text


def test_effects_take_a_filter_and_warn_of_weights_of_evidence(api, data):
    path = f"{path_of(api.fit('logistic', 'event ~ a + woe(g)', data))}/effects"
    expected = api.ok(path, data=data[data.a > 5])
    assert codes(expected) == ["learnt_from_target"]
    for found in (api.get(path, where="a > 5"), api.ok(path, data=api.upload(data), where="a > 5")):
        assert found["effects"] == [pytest.approx(effect) for effect in expected["effects"]]


def test_a_level_called_missing_has_an_effect_apart_from_that_of_missing_values(api, data):
    data["g"] = data.g.replace("top", "missing").mask(data.index < 40)
    model = api.fit("logistic", "event ~ woe(g)", data)
    effects = {row["term"]: row["estimate"] for row in api.get(f"{path_of(model)}/effects")["effects"]}
    low, named, absent = (row[1] for row in api.predict(model, {"g": ["low", "missing", None]})["probabilities"])
    assert (effects["g[missing]"], effects["g[(missing)]"]) == pytest.approx((named - low, absent - low))
