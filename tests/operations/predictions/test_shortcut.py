"""The shortcut for a few plain rows answers exactly as the ordinary route does, or leaves the request to it."""

import json

import numpy as np
import pandas as pd
import pytest

from betaline.engine.formula.transforms import transforms
from betaline.operations.predictions.predict_plainly import predict_plainly
from tests.engine.conformance.formulas import EVENTS, formula_with, rows_with_gaps
from tests.support import path_of

ROW = {"x": 4.5, "z": 0.25, "g": "b", "h": "a", "text": "red and Blue", "date": "2023-06-15", "shift": 0.01, "years": 1}
TEXTS = ["NA", "na", "N/A", "null", "None", "nan", "-", "", " ", " red", "red\u00a0blue", "cafe\u0301", "red\x00", "a"]
SPELT_NUMBERS = ["1", "01", "1.0", "1.50", "1e3", "1,234", "5%", "$5", "inf", "true", "TRUE", "2023-06-15", "1/2/2023"]
OTHER_CELLS = [None, True, 0, 1, 5, 5.0, 1.5, -1, 10**20, 1e300, ["a"], {"a": 1}]
CELLS = [*TEXTS, *SPELT_NUMBERS, *OTHER_CELLS]


def shortcut_takes(api, model, data):
    """If it does, its answer is checked."""
    stored = api.client.app.state.runtime.services.load(f"{model['name']}@{model['version']}")
    answer = predict_plainly(stored, {"data": data})
    if answer is not None:
        general = api.send(f"{path_of(model)}/predict", data=data, on_invalid="error")
        assert json.loads(json.dumps(answer, default=vars)) == general.json(), data
    return answer is not None


@pytest.fixture(scope="module")
def rows():
    return pd.DataFrame(rows_with_gaps(EVENTS, 200))


@pytest.mark.parametrize("name", transforms())
def test_every_transform(api, rows, name):
    looks_back = name == "lag"
    table = rows.drop(columns="date") if looks_back else rows  # its dates are in no order, which a lag refuses
    model = api.fit("logistic", formula_with(name), table)
    assert shortcut_takes(api, model, [ROW, ROW | {"x": 7, "g": "a"}]) != looks_back
    for column in model["inputs"]:
        for cell in CELLS:
            shortcut_takes(api, model, [ROW | {column["name"]: cell}])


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
    assert shortcut_takes(api, model, [ROW])
    assert shortcut_takes(api, model, {name: [cell, cell] for name, cell in ROW.items()})
    for name in [column["name"] for column in model["inputs"]] + ["unused", "X", " z"]:
        for cell in CELLS:
            shortcut_takes(api, model, [ROW, ROW | {name: cell}])


@pytest.mark.parametrize("formula", ["y ~ words(label, 100)", "y ~ C(label)"])
def test_words_and_levels_that_look_like_something_else(api, formula):
    labels = [text for text in [*TEXTS, *SPELT_NUMBERS, "red"] if text.strip()] * 3
    y = np.random.default_rng(0).normal(size=len(labels)).tolist()
    model = api.fit("ridge", formula, {"label": labels, "y": y}, penalty=0.1)
    assert shortcut_takes(api, model, [{"label": "red"}])
    for cell in CELLS:
        for beside in ([], ["red"], ["1.50"], [1]):
            shortcut_takes(api, model, {"label": [*beside, cell]})
