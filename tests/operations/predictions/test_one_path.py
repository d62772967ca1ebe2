"""JSON that is read in one go, or answered before routing, gets what a table gets from the route."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import betaline
from betaline.api.routers import inference, predictions
from betaline.engine.formula.transforms import transforms
from betaline.errors import InvalidInputError
from betaline.operations.predictions.predict import plan_for
from betaline.schemas.predictions import PredictRequest
from betaline.tables.writing import encode_json
from tests.engine.conformance.formulas import EVENTS, formula_with, rows_with_gaps
from tests.support import path_of

ROW = {"x": 4.5, "z": 0.25, "g": "b", "h": "a", "text": "red and Blue", "date": "2023-06-15", "shift": 0.01, "years": 1}
TEXTS = [
    "NA",
    "na",
    "N/A",
    "null",
    "None",
    "nan",
    "-",
    "",
    " ",
    " red",
    "red\u00a0blue",
    "cafe\u0301",
    "red\x00",
    "a",
    "B",
    "é",
]
SPELT_NUMBERS = ["1", "01", "1.0", "1.50", "1e3", "1,234", "5%", "$5", "inf", "true", "TRUE", "2023-06-15", "1/2/2023"]
OTHER_CELLS = [None, True, 0, 1, 5, 5.0, 1.5, -1, 10**20, 1e300, 10**400, float("nan"), float("inf"), ["a"], {"a": 1}]
CELLS = [*TEXTS, *SPELT_NUMBERS, *OTHER_CELLS]


def outcome(score):
    try:
        return encode_json(score().document("m"))
    except InvalidInputError as error:
        return error.code, error.detail


def reader_takes(api, model, data, **fields):
    """If it does, its answer or its refusal is checked."""
    services = api.client.app.state.runtime.services
    ref = f"{model['name']}@{model['version']}"
    changes = services.store.database.change_count()
    stored = services.known(ref, changes) or services.load(ref, changes)
    plan = plan_for(services, stored, PredictRequest(data=None, **fields))
    if (rows := plan.reader.read(data)) is None:
        return False
    table = plan.reader.table(data)

    def as_table():
        scored = plan.score_table(table)
        scored.earlier = table.context.notices
        return scored

    assert outcome(lambda: plan.score_plain(rows)) == outcome(as_table), data
    return True


@pytest.fixture(scope="module")
def rows():
    return pd.DataFrame(rows_with_gaps(EVENTS, 200))


@pytest.mark.parametrize("name", transforms())
def test_every_transform(api, rows, name):
    looks_back = name == "lag"
    table = rows.drop(columns="date") if looks_back else rows  # its dates are in no order, which a lag refuses
    model = api.fit("logistic", formula_with(name), table)
    assert reader_takes(api, model, [ROW, ROW | {"x": 7, "g": "a"}]) != looks_back
    for column in model["inputs"]:
        for cell in CELLS:
            reader_takes(api, model, [ROW | {column["name"]: cell}])
        without = {name: cell for name, cell in ROW.items() if name != column["name"]}
        for data in (without, [without, ROW], [without | {column["name"].upper(): 1}], [{}]):
            reader_takes(api, model, data, on_invalid="null")


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("ols", "log(x) ~ scale(z) * g + I(z^2):h", {"offset": "shift", "weights": "copies"}),
        ("poisson", "copies ~ x:g - 1", {"exposure": "years", "na_values": ["-1", 5, "a"]}),
        ("lasso", "x ~ words(text, 5) + z", {"penalty": 0.01, "na_values": ["NA", "1"]}),
        ("softmax", "g ~ hinge(x, 3) + h", {}),
        ("perceptron", "C(sign) ~ z", {}),
    ],
)
def test_roles_missing_codes_and_other_predictors(api, rows, family, formula, fields):
    model = api.fit(family, formula, rows.assign(sign=np.sign(rows.z)), **fields)
    assert reader_takes(api, model, [ROW])
    assert reader_takes(api, model, {name: [cell, cell] for name, cell in ROW.items()})
    for name in [column["name"] for column in model["inputs"]] + ["unused", "X", " z"]:
        for cell in CELLS:
            reader_takes(api, model, [ROW, ROW | {name: cell}], on_invalid="null")


@pytest.mark.parametrize("formula", ["y ~ words(label, 100)", "y ~ C(label)"])
def test_words_and_levels_that_look_like_something_else(api, formula):
    labels = [text for text in [*TEXTS, *SPELT_NUMBERS, "red"] if text.strip()] * 3
    y = np.random.default_rng(0).normal(size=len(labels)).tolist()
    model = api.fit("ridge", formula, {"label": labels, "y": y}, penalty=0.1)
    assert reader_takes(api, model, [{"label": "red"}])
    for cell in CELLS:
        for beside in ([], ["red"], ["1.50"], [1]):
            reader_takes(api, model, {"label": [*beside, cell]})


@pytest.mark.parametrize("na_values", [None, ["a", -1]])
def test_identifiers_and_weights(api, rows, na_values):
    model = api.fit("ols", "x ~ z", rows, weights="copies", na_values=["5"])
    fields = {"id": "key", "interval": "prediction", "na_values": na_values}
    assert reader_takes(api, model, ROW | {"key": "k1", "copies": 2}, **fields)
    for cell in CELLS:
        reader_takes(api, model, [ROW | {"key": "k1", "copies": cell}], **fields)
        for beside in ("k1", 1, None):
            reader_takes(api, model, [ROW | {"key": key, "copies": 2} for key in (beside, cell)], **fields)


OPTIONS = [
    {},
    {"threshold": 0.2},
    {"threshold": 0.9},
    {"id": "date"},
    {"interval": "confidence", "confidence": 0.8},
    {"include": ["link", "odds", "contributions", "extrapolation", "mode", "reasons"]},
    {"points": {"base": 600, "odds": 50, "double": 20}},
]


def routed(api, path, body):
    """Only the route inflates a body."""
    return api.client.post(path, content=gzip.compress(body), headers={"content-encoding": "gzip"})


def test_options_and_warnings_are_answered_before_routing(api, rows, monkeypatch, quiet_registry):
    model = api.fit("logistic", "y ~ x + impute(z) + lump(g, 5) + h", rows)
    path = f"{path_of(model)}/predict"
    lacking = {name: cell for name, cell in ROW.items() if name != "z"}
    tables = [ROW, [ROW | {"x": 1e3}], [ROW | {"g": "new"}], [ROW, ROW | {"h": "new"}], [lacking]]
    requests = [(path, {"data": data, "on_invalid": "null", **options}) for data in tables for options in OPTIONS]
    requests += [(f"{path}?threshold={threshold}", [ROW]) for threshold in (0.2, 0.9)]
    expected = [routed(api, path, json.dumps(body).encode()) for path, body in requests]
    codes = {warning["code"] for answer in expected for warning in answer.json()["warnings"]}
    assert codes == {"extrapolation", "unseen_level", "invalid_rows", "input_absent"}
    monkeypatch.setattr(predictions, "predict", None)
    for _ in ("planned", "remembered"):
        assert [api.client.post(path, json=body).content for path, body in requests] == [e.content for e in expected]


def test_a_remembered_plan_lets_no_mistake_through(api, rows):
    path = f"{path_of(api.fit('logistic', 'y ~ x + h', rows))}/predict"
    api.client.post(path, json={"data": [ROW], "threshold": 1})
    assert api.client.post(path, json={"data": [ROW], "threshold": 1}).status_code == 200
    deep = json.loads("[" * 300 + "]" * 300)
    for change in (
        {"threshold": True},
        {"data": [ROW | {"h": "new"}]},
        {"data": [ROW, 1]},
        {"data": [ROW | {"u": deep}]},
    ):
        body = json.dumps({"data": [ROW], "threshold": 1} | change).encode()
        refusal = api.client.post(path, content=body)
        assert 400 <= refusal.status_code < 500
        assert refusal.content == routed(api, path, body).content


def test_tensors_are_answered_before_routing(api, rows, monkeypatch, quiet_registry):
    model = api.fit("logistic", "y ~ x + shift", rows)
    path = f"/v2/models/{model['name']}/versions/{model['version']}/infer"
    matrix = [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [1e3, 0.01]}]
    columns = [{"name": name, "shape": [1], "datatype": "FP32", "data": [ROW[name]]} for name in ("shift", "x")]
    bodies = [{"inputs": matrix}, {"inputs": columns, "parameters": {"threshold": 0.01}}]
    expected = [routed(api, path, json.dumps(body).encode()).json() for body in bodies]
    assert "extrapolation" in expected[0]["parameters"]["warnings"]
    monkeypatch.setattr(inference, "infer", None)
    assert [api.client.post(path, json=body).json() for body in bodies] == expected


@pytest.mark.filterwarnings("ignore::betaline.client.problems.ServiceWarning")
def test_a_loaded_model_answers_records_as_it_answers_a_frame(api, rows):
    model = api.fit("logistic", "y ~ x + impute(z) + h", rows)
    loaded = betaline.load(api.client.get(f"{path_of(model)}/export").content)
    short = ROW | {"x": np.float32(4.1)}
    for records in ([ROW], [short], [short, short], [ROW | {"z": np.nan}], [ROW, ROW | {"x": 1e3, "h": "new"}]):
        for options in OPTIONS:
            listed, framed = (
                loaded.predict(data, on_invalid="null", **options) for data in (records, pd.DataFrame(records))
            )
            assert listed.to_dict() == {name: framed.to_dict()[name] for name in framed if name != "reading"}
            pd.testing.assert_frame_equal(listed.to_pandas(), framed.to_pandas())
