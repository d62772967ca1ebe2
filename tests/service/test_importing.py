import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import new_name, path_of, problem_of

IMPORT = "/v1/models/import"


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("poisson", "count")])
def test_a_coefficient_table_can_be_pasted_back(api, data, family, target):
    fitted = api.fit(family, f"{target} ~ poly(a, 2) + log(w) * g", data)
    coefficients = {row["term"]: row["estimate"] for row in fitted["coefficients"]}
    given = api.ok(
        IMPORT, name=new_name(), family=family, coefficients=coefficients, levels={"g": ["low", "mid", "top"]}
    )
    key = "probabilities" if fitted["classes"] else "predictions"
    assert_allclose(api.predict(given, data)[key], api.predict(fitted, data)[key])


def test_softmax_coefficients_by_class(api):
    by_class = {"b": {"Intercept": 1, "my x": 2}, "a": {}, "c": {"my x": -1}}
    model = api.ok(IMPORT, name=new_name(), family="softmax", coefficients=by_class)
    scores = np.exp([0, 2, -0.5])
    assert_allclose(api.predict(model, {"my x": [0.5]})["probabilities"], [scores / scores.sum()])


@pytest.mark.parametrize(
    "fields",
    [
        {"coefficients": {"g[b]": 1}},
        {"coefficients": {"g[b]": 1, "Intercept": 0}, "levels": {"g": list("abc")}},
        {"coefficients": {}},
    ],
)
def test_coefficients_that_leave_room_for_doubt_are_refused(api, fields):
    assert api.refused(IMPORT, name=new_name(), family="ols", **fields)["code"] == "invalid_model"


def test_a_pickle_is_never_read(api):
    problem_of(
        api.client.post(IMPORT, content=b"\x80\x04K\x01.", headers={"content-type": "application/octet-stream"}), 400
    )


def places(value, path=()):
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, item in items:
        yield from places(item, (*path, key))


@pytest.mark.parametrize("wrong", [None, [], "x", -1])
def test_a_spoilt_document_is_refused_or_still_works(api, data, wrong):
    model = api.fit("logistic", "event ~ scale(a) + g", data)
    document = api.get(f"{path_of(model)}/export")
    for *parents, last in list(places(document))[1:]:
        spoilt = holder = copy.deepcopy(document)
        for key in parents:
            holder = holder[key]
        holder[last] = wrong
        response = api.client.post(IMPORT, json=spoilt)
        assert response.status_code in (201, 422), (parents, last)
        if response.status_code == 201:
            scored = api.send(f"{path_of(response.json())}/predict", data=data[:2], interval="confidence")
            assert scored.status_code in (200, 422), (parents, last)
